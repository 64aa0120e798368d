"""The certificates that Python trusts, as the one file that FFmpeg takes. PyAV's build knows of none by itself."""

import re
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path

_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.\d+")  # the only files that OpenSSL looks at in a folder
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def _certificates_in(path: Path) -> set[bytes]:
    try:
        return set(_CERTIFICATE.findall(path.read_bytes()))
    except OSError:  # a link to one that was removed
        return set()


class CertificateFile:
    """Python may have a folder of them, beside its file or in place of it. Then they are gathered in a new file."""

    def __init__(self) -> None:
        self._gathered: Path | None = None

    def path(self) -> str | None:
        """Good until `close`."""
        paths = ssl.get_default_verify_paths()
        in_file = _certificates_in(Path(paths.cafile)) if paths.cafile else set()
        hashed = (
            [path for path in Path(paths.capath).glob("*") if _HASHED_NAME.fullmatch(path.name)] if paths.capath else []
        )
        trusted = in_file.union(*map(_certificates_in, hashed))
        if trusted != in_file:
            with (
                suppress(OSError),
                tempfile.NamedTemporaryFile(prefix="streamsed-", suffix=".pem", delete=False) as file,
            ):
                self._gathered = Path(file.name)
                file.write(b"\n".join([*sorted(trusted), b""]))
                return file.name
        return paths.cafile

    def close(self) -> None:
        if self._gathered:
            with suppress(OSError):
                self._gathered.unlink()
