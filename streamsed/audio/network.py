"""Cameras and other streams on the network: RTSP, HTTP, Icecast, HLS."""

import errno
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager

import av
from av.container import InputContainer

from streamsed.audio import hls
from streamsed.audio.blocks import Block
from streamsed.audio.byte_streams import MAX_HEADER_BYTES, QUICK_START_OPTIONS, READ_BYTES, ByteStream
from streamsed.audio.certificates import CertificateFile
from streamsed.audio.local import READ_SECONDS, in_real_time
from streamsed.audio.media import (
    Media,
    MediaError,
    NoDecoderError,
    NoSoundError,
    Opener,
    open_container,
    reading_failed,
)
from streamsed.audio.rtsp import MuteError, RtspCamera, UnreachableError
from streamsed.audio.sources import DEFAULT_TIMEOUT_SECONDS, Source
from streamsed.audio.urls import HOW_TO_WRITE_A_PASSWORD, SecretUrl
from streamsed.errors import AudioError

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp")
BYTE_SCHEMES = ("http", "https", "tcp")
PLAIN_SCHEMES = ("rtsp", "rtmp", "tcp")  # http may be redirected to https
# For FFmpeg to pass a connection's bytes on as they come, and then for it to decode them.
AS_BYTES_OPTIONS = {"raw_packet_size": str(READ_BYTES), "probesize": "32"}
OF_BYTES_OPTIONS = {
    "formatprobesize": "8192",  # or an MP3 or AAC stream that is joined in the middle of a frame takes 100 or more
    "protocol_whitelist": "none",  # what a server sends must open nothing on this machine
}
_TIMED_OUT = "timed out; check that it is switched on and that the network reaches it"
_REFUSED = "connection refused; check the port, and that the server is running"
_CAUSES: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    ConnectionRefusedError: _REFUSED,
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
        self._playlist = hls.LivePlaylist()
        self._options = {
            **QUICK_START_OPTIONS,
            "codec_whitelist": _AUDIO_DECODERS,
            "rtsp_transport": transport,
            "tls_verify": str(int(verify_tls)),
            "user_agent": "streamsed",
        }
        self._certificates = CertificateFile() if verify_tls and url.scheme not in PLAIN_SCHEMES else None
        self._camera = RtspCamera(url, self._open, timeout_seconds, verify_tls)

    def blocks(self) -> Generator[Block, None, None]:
        has_begun = False
        if self._certificates and (certificates := self._certificates.path()):
            self._options["ca_file"] = certificates
        try:
            with closing(self._any_blocks()) as blocks:
                for block in blocks:
                    has_begun = True
                    yield block
        except NoSoundError:
            raise AudioError(f"{self.shown}: no audio track; switch audio on in the camera's settings") from None
        except NoDecoderError as error:
            codec = f"its audio codec, {error.codec}," if error.codec else "its audio codec"
            raise AudioError(
                f"{self.shown}: {codec} cannot be decoded; set the camera's audio encoding to AAC or G.711"
            ) from None
        except MediaError as error:
            raise AudioError(f"{self.shown}: {error.cause if has_begun else self._other_cause(error)}") from None
        finally:
            self.close()

    def close(self) -> None:
        if self._certificates:
            self._certificates.close()

    def _any_blocks(self) -> Generator[Block, None, None]:
        if self._url.scheme.startswith("rtsp"):
            return self._camera.blocks()
        return self._byte_blocks() if self._url.scheme in BYTE_SCHEMES else self._media_blocks()

    def _byte_blocks(self) -> Generator[Block, None, None]:
        """Looks at the first bytes without letting go, since a live sender may take only one connection."""
        with self._opening():
            url, options = self._url.revealed(), {**self._options, **AS_BYTES_OPTIONS}
            container = open_container(url, self.shown, "data", options, self._timeout_seconds)
        with container:
            stream, has_length = ByteStream(self._chunks(container)), (container.size or 0) > 0
            is_playlist = stream.peek(len(hls.PLAYLIST_SIGNATURE)) == hls.PLAYLIST_SIGNATURE
            playlist = stream.peek(MAX_HEADER_BYTES) if is_playlist else b""
            self.pause_seconds = hls.longest_pause_seconds(playlist) if is_playlist else 0.0
            if not is_playlist and (stream.is_wav or not has_length):
                blocks = stream.blocks(self.shown, {**self._options, **OF_BYTES_OPTIONS})
                yield from in_real_time(blocks) if has_length else blocks
                return
        yield from self._media_blocks(playlist)  # FFmpeg has to fetch the segments, or to seek

    def _chunks(self, container: InputContainer) -> Iterator[bytes]:
        try:
            yield from map(bytes, container.demux())
        except av.FFmpegError as error:
            raise reading_failed(self.shown, error) from None

    def _open_part(self, url: str, _: int, options: dict[str, str]) -> ByteStream:
        """A playlist, segment or key. One that cannot be had is empty."""
        options = {**options, **self._options, **AS_BYTES_OPTIONS, **hls.PART_OPTIONS}

        def chunks() -> Iterator[bytes]:
            with open_container(url, self.shown, "data", options, self._timeout_seconds) as container:
                yield from self._chunks(container)

        return ByteStream(chunks())

    def _media_blocks(self, playlist: bytes = b"") -> Generator[Block, None, None]:
        if playlist and (self._url.scheme == "https" or b"https://" in playlist):
            media = self._open(self._url, hls.OPTIONS | hls.OPENED_FOR_IT, self._open_part)
        else:
            media = self._open(self._url, hls.OPTIONS if playlist else {})
        with media:
            is_recording = media.container.size and media.duration_seconds
            if playlist and (self._playlist.was_heard or not is_recording):
                yield from self._playlist.new_blocks(media, self.pause_seconds)
            else:
                yield from in_real_time(media.blocks(READ_SECONDS)) if is_recording else media.blocks(0)

    def _open(self, url: SecretUrl, options: Mapping[str, str], opener: Opener | None = None) -> Media:
        with self._opening():
            timeout = self._timeout_seconds + self.pause_seconds
            options = {**self._options, **options}
            return Media(url.revealed(), name=self.shown, options=options, timeout=timeout, opener=opener)

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """A fault with a known cause is raised as an AudioError that is no MediaError."""
        began = time.monotonic()
        try:
            yield
        except (NoSoundError, NoDecoderError):
            raise  # the server did answer, however long it took
        except MediaError as error:
            causes = [cause for kind, cause in _CAUSES.items() if isinstance(error.__context__, kind)]
            # An answer that never came is reported by FFmpeg as invalid data.
            causes += [_TIMED_OUT] * (time.monotonic() - began >= self._timeout_seconds)
            if causes:
                family = UnreachableError if causes[0] == _REFUSED else AudioError
                raise family(f"{self.shown}: {causes[0]}") from None
            raise

    def _other_cause(self, error: MediaError) -> str:
        if isinstance(error, MuteError):
            return error.cause
        if getattr(error.__context__, "errno", None) != errno.EIO:
            return f"{error.cause}; check that a media player can play the URL"
        # FFmpeg has this one error for a name that is not found and for every fault of TLS.
        tls = ", and its certificate (for a self-signed one, set `verify_tls: false`)"
        return f"no connection; check the host's name{tls if self._url.scheme.endswith('s') else ''}"
