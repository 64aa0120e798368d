"""A folder of outputs, in which a command replaces only what it wrote itself and nobody has edited since."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamsed.atomic import KeepExisting, is_device, written_whole
from streamsed.fingerprints import content_digest
from streamsed.recordings.inputs import note_path


class OutputFolder:
    """`wrote_unnoted` tells a file that has no note because it was written before there were notes."""

    def __init__(self, path: Path, wrote_unnoted: Callable[[Path], bool] = lambda _: False) -> None:
        self._path, self._wrote_unnoted = path, wrote_unnoted
        self.kept: list[str] = []  # the names of the files that were in the way

    @contextmanager
    def written(self, path: Path) -> Iterator[Path]:
        """As `written_whole`, for a file in this folder or below it."""
        with written_whole(path) as partial:
            partial.touch()
            yield partial
            if is_device(path):
                return
            name = path.relative_to(self._path).as_posix()
            note = note_path(self._path, name)
            new = content_digest(partial)
            present = content_digest(path) if path.is_file() else new
            if present != new and not (
                present.encode() in note.read_bytes() if note.exists() else self._wrote_unnoted(path)
            ):
                self.kept.append(name)
                raise KeepExisting
            note.parent.mkdir(exist_ok=True)
            note.write_text(f"{present} {new}\n", "ascii")  # both, in case the run ends before the file is replaced


def kept_warning(flag: str, name: str) -> str:
    return f"{name} in {flag} was edited or made elsewhere, so it is kept; delete it to get a new one"
