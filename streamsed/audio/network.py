"""Cameras and other streams on the network: RTSP, HTTP, Icecast."""

import errno
import ssl
import time
from collections.abc import Generator
from contextlib import suppress

import av

from streamsed.audio.blocks import Block
from streamsed.audio.local import QUICK_START_OPTIONS, READ_SECONDS, in_real_time
from streamsed.audio.media import Media, MediaError, NoSoundError
from streamsed.audio.sources import DEFAULT_TIMEOUT_SECONDS, Source
from streamsed.audio.urls import HOW_TO_WRITE_A_PASSWORD, SecretUrl
from streamsed.errors import AudioError

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp")

# FFmpeg reads 64 kB of a WAV stream before it believes the header, which at 8 kHz and 8 bits takes over 8 s.
PROBE_SECONDS = 9.5
_TIMED_OUT = "timed out; check that it is switched on and that the network reaches it"
_CAUSES: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    ConnectionRefusedError: "connection refused; check the port, and that the server is running",
    (av.HTTPUnauthorizedError, av.HTTPForbiddenError): f"wrong login; check it ({HOW_TO_WRITE_A_PASSWORD})",
    av.HTTPNotFoundError: "wrong path; the server has no such stream, or nothing is being published to it",
    (av.ExitError, TimeoutError): _TIMED_OUT,
}


def _audio_decoders() -> str:
    codecs = []
    for name in av.codecs_available:
        try:
            codecs.append(av.Codec(name, "r"))
        except ValueError:  # it only encodes
            continue
    return ",".join(codec.name for codec in codecs if codec.type == "audio")


# FFmpeg decodes the first frames of every track to learn about it, unless its decoder is not on this list.
_AUDIO_DECODERS = _audio_decoders()


class NetworkSource(Source):
    def __init__(
        self,
        url: SecretUrl,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        transport: str = "tcp",
        verify_tls: bool = True,
    ) -> None:
        self.name, self.shown = url.host, str(url)
        self._url, self._timeout_seconds = url, timeout_seconds
        self._open_seconds = timeout_seconds if url.scheme.startswith("rtsp") else max(timeout_seconds, PROBE_SECONDS)
        self._options = {
            **QUICK_START_OPTIONS,
            "codec_whitelist": _AUDIO_DECODERS,
            "rtsp_transport": transport,
            "tls_verify": str(int(verify_tls)),
            "user_agent": "streamsed",
        }
        # PyAV's own build of FFmpeg does not know where this system keeps its certificates.
        if certificates := ssl.get_default_verify_paths().cafile:
            self._options["ca_file"] = certificates

    def blocks(self) -> Generator[Block, None, None]:
        with self._open_audio() as media:
            is_recording = media.container.size and media.duration_seconds
            yield from in_real_time(media.blocks(READ_SECONDS)) if is_recording else media.blocks(0)

    def _open_audio(self) -> Media:
        try:
            if self._url.scheme.startswith("rtsp"):
                # Some cameras refuse to send their audio without their video, each in a way of its own.
                with suppress(MediaError):
                    return self._open({"allowed_media_types": "audio"})
            return self._open({})
        except NoSoundError:
            raise AudioError(f"{self.shown}: no audio track; switch audio on in the camera's settings") from None
        except MediaError as error:
            raise AudioError(f"{self.shown}: {self._other_cause(error)}") from None

    def _open(self, options: dict[str, str]) -> Media:
        """A fault with a known cause, which asking in another way would not mend, is raised as a plain AudioError."""
        options, began = {**self._options, **options}, time.monotonic()
        try:
            return Media(
                self._url.revealed(),
                name=self.shown,
                options=options,
                timeout=(self._open_seconds, self._timeout_seconds),
            )
        except MediaError as error:
            causes = [cause for kind, cause in _CAUSES.items() if isinstance(error.__context__, kind)]
            # An answer that never came is reported by FFmpeg as invalid data.
            causes += [_TIMED_OUT] * (time.monotonic() - began >= self._open_seconds)
            if causes:
                raise AudioError(f"{self.shown}: {causes[0]}") from None
            raise

    def _other_cause(self, error: MediaError) -> str:
        if getattr(error.__context__, "errno", None) != errno.EIO:
            return f"{error.cause}; check that a media player can play the URL"
        # FFmpeg has this one error for a name that is not found and for every fault of TLS.
        tls = ", and its certificate (for a self-signed one, set `verify_tls: false`)" * self._url.scheme.endswith("s")
        return f"no connection; check the host's name{tls}"
