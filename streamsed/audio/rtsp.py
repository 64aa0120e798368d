"""Finds the way in which an RTSP camera will send its microphone's audio, and keeps to it."""

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress

from streamsed.audio.blocks import Block
from streamsed.audio.media import Media, MediaError, NoDecoderError, NoSoundError
from streamsed.audio.sdp import Description, read_description
from streamsed.audio.urls import SecretUrl
from streamsed.errors import AudioError

AUDIO_ALONE = {"allowed_media_types": "audio"}
DESCRIPTION_ALONE = {"allowed_media_types": "subtitle", "initial_pause": "1"}
# A session with less audio than this counts as refused, and the camera is asked in the other way at once.
BURST_SECONDS = 2.0
# After two sessions in a row of audio alone that were shorter than this, all tracks are asked for first.
SHORT_SESSION_SECONDS = 120.0


class UnreachableError(AudioError):
    """The connection is refused, so asking in another way is of no use."""


class MuteError(MediaError):
    """The camera accepted the session, and sent no audio."""


class RtspCamera:
    """`open_media` takes FFmpeg's options. It raises MediaError, or a plain AudioError where it knows the cause."""

    def __init__(
        self,
        url: SecretUrl,
        open_media: Callable[[SecretUrl, Mapping[str, str]], Media],
        timeout_seconds: float,
        verify_tls: bool,
    ) -> None:
        self._url, self._open_media = url, open_media
        self._timeout_seconds, self._verify_tls = timeout_seconds, verify_tls
        self._description: Description | None = None  # read only once there is trouble
        self._prefers_all_tracks = False
        self._short_sessions = 0
        self._first_heard: float | None = None  # by the monotonic clock, in this call of `blocks`
        self._heard_until = 0.0

    def blocks(self) -> Generator[Block, None, None]:
        self._first_heard = None
        try:
            yield from self._with_second_round()
        except AudioError as failure:
            if self._first_heard is not None or not self._description or isinstance(failure, UnreachableError):
                raise
            if not self._description.has_microphone:
                raise NoSoundError(str(self._url), "no audio track") from None
            if isinstance(failure, NoDecoderError):
                raise NoDecoderError(failure.name, ", ".join(self._description.codecs)) from None
            raise

    def _with_second_round(self) -> Generator[Block, None, None]:
        """After a failure the description is read, and the camera is asked again if that gives cause to."""
        try:
            yield from self._each_way()
        except AudioError as failure:
            if self._first_heard is not None or isinstance(failure, (UnreachableError, NoSoundError)):
                raise
            had_talk_back, was_described = self._has_talk_back, self._description is not None
            self._describe()
            # With a description the server, login and path are right, so a track was refused or never answered for.
            track_refused = self._description and not was_described and not isinstance(failure, MediaError)
            if self._has_talk_back == had_talk_back and not track_refused:
                raise
            yield from self._each_way()

    @property
    def _has_talk_back(self) -> bool:
        return self._description is not None and self._description.has_talk_back

    def _each_way(self) -> Generator[Block, None, None]:
        """Audio alone spares the network, but some cameras refuse it, stay mute or hang up."""
        failures: dict[bool, AudioError] = {}
        for all_tracks in self._prefers_all_tracks, not self._prefers_all_tracks:
            seconds = 0.0
            try:
                with closing(self._session(all_tracks)) as blocks:
                    for block in blocks:
                        seconds += block.seconds
                        yield block
            except AudioError as failure:
                is_final = not isinstance(failure, MediaError) and self._description is None
                if is_final or isinstance(failure, (UnreachableError, NoDecoderError)):
                    raise
                failures[all_tracks] = failure
            if seconds >= BURST_SECONDS:
                self._short_sessions = (self._short_sessions + 1) * (not all_tracks and seconds < SHORT_SESSION_SECONDS)
                self._prefers_all_tracks = all_tracks or self._short_sessions >= 2
                if all_tracks in failures:
                    raise failures[all_tracks]
                return
        if failures:
            raise failures.get(True) or failures[False]

    def _session(self, all_tracks: bool) -> Generator[Block, None, None]:
        """Its times go on from those of the session before it, over the gap between them."""
        offset = None
        with self._open({} if all_tracks else AUDIO_ALONE) as media:
            try:
                for block in media.blocks(0, self._timeout_seconds):
                    if offset is None:
                        now = time.monotonic()
                        offset = 0.0 if self._first_heard is None else max(now - self._first_heard, self._heard_until)
                        self._first_heard = self._first_heard or now
                    block = block._replace(start_seconds=offset + block.start_seconds)
                    self._heard_until = block.end_seconds
                    yield block
            except MediaError:
                if offset is not None:
                    raise
            if offset is None and media.damaged_packets:
                raise NoDecoderError(media.name, media.track.codec_context.name)
        if offset is None:
            raise MuteError(media.name, "it sends no audio; switch audio on in the camera's settings")

    def _open(self, options: Mapping[str, str]) -> Media:
        if not self._has_talk_back:
            media = self._open_media(self._url, options)
            if self._description or len(media.container.streams.audio) == 1:
                return media
            media.close()  # FFmpeg does not tell a loudspeaker's track from a microphone's
            self._describe()
        return self._open_relayed(options) if self._has_talk_back else self._open_media(self._url, options)

    def _describe(self) -> None:
        self._description = None
        with suppress(AudioError):
            self._open_relayed(DESCRIPTION_ALONE).close()

    def _open_relayed(self, options: Mapping[str, str]) -> Media:
        from streamsed.audio.rtsp_relay import start_relay

        def edit(sdp: bytes) -> bytes:
            self._description = read_description(sdp)
            return self._description.without_talk_back

        url = start_relay(self._url, edit, self._timeout_seconds, self._verify_tls)
        return self._open_media(url, {**options, "rtsp_transport": "tcp"})
