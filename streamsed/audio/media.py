"""Reads the sound of anything that PyAV opens: a file, a URL or a file object."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Self, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from streamsed.arrays import Floats
from streamsed.audio import amr
from streamsed.audio.blocks import Block
from streamsed.audio.frames import gather_blocks
from streamsed.audio.wav_header import WavLength, check_wav_length, wav_options
from streamsed.errors import AudioError

__all__ = ["Block", "Media", "MediaError", "NoDecoderError", "NoSoundError", "read_audio"]

Timeout = float | tuple[float | None, float | None] | None
# Opens, in FFmpeg's place, a URL that the source names: (url, flags, options).
Opener = Callable[[str, int, dict[str, str]], Any]


class MediaError(AudioError):
    """`cause` is the message without the name of the source."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


class NoSoundError(MediaError):
    """The source opens, but has no sound track."""


class NoDecoderError(MediaError):
    """`codec` is empty where FFmpeg does not know its name."""

    def __init__(self, name: str, codec: str = "") -> None:
        super().__init__(name, "FFmpeg has no decoder for its sound; export it as WAV, FLAC or AAC")
        self.args, self.codec = (name, codec), codec


class Media:
    """An open source of sound. Use it in a `with` statement.

    A Path is always a local file, whatever its name looks like; a str is a URL. Errors call the source `name`, and
    never show a URL. `options` are FFmpeg's. `timeout` is in seconds: one number, or (open, read).
    """

    def __init__(
        self,
        source: Path | str | IO[bytes],
        *,
        name: str | None = None,
        options: Mapping[str, str] | None = None,
        timeout: Timeout = None,
        opener: Opener | None = None,
    ) -> None:
        self.name = name or (str(source) if isinstance(source, Path) else "the stream")
        self.damaged_packets = 0
        self.first_timestamp: float | None = None  # in seconds, once a block has been read
        self._is_file = isinstance(source, Path)
        self.wav_length: WavLength | None = None
        try:
            if isinstance(source, Path) and source.is_file():  # a pipe can be read only once
                self.wav_length = check_wav_length(source)
                if self.wav_length is not None:
                    options = {**wav_options(source, self.wav_length), **(options or {})}
        except OSError as error:
            raise MediaError(self.name, _why_unopened(source, error)) from None
        self.container = open_container(source, self.name, None, options or {}, timeout, opener)
        try:
            self.track = self._choose_track()
        except MediaError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.container.close()

    @property
    def duration_seconds(self) -> float | None:
        """What the header claims, or FFmpeg estimates."""
        duration = self.container.duration
        return duration / av.time_base if duration and duration > 0 else None

    def blocks(self, seconds: float = 30.0, patience_seconds: float | None = None) -> Iterator[Block]:
        """The sound, in blocks of at most `seconds`; with 0, each packet's as soon as it arrives.

        Time is that of a player: 0 is the start of the file's earliest track, or a stream's first sample. See
        `Block.follows` for gaps and changes of format. Packets that cannot be decoded are passed over and counted.
        If reading fails, all that came before is yielded, and then MediaError is raised. It also fails when
        only other tracks, or packets that cannot be decoded, have come for `patience_seconds`.
        """
        self._failure: MediaError | None = None
        start = self.container.start_time
        zero_seconds = start / av.time_base if self._is_file and start is not None else None
        # Generous, since an estimated duration may be well short of the truth.
        latest_seconds = 2 * self.duration_seconds + 60 if self.duration_seconds else math.inf
        yield from gather_blocks(self._frames(patience_seconds), seconds, zero_seconds, latest_seconds)
        if self._failure is not None:
            raise self._failure

    def _frames(self, patience_seconds: float | None) -> Iterator[av.AudioFrame]:
        decode = self.track.codec_context.decode
        frame = None
        packets = self._packets_within(patience_seconds) if patience_seconds else self.container.demux(self.track)
        try:
            for number, packet in enumerate(packets):
                try:
                    for frame in decode(packet):
                        if self.first_timestamp is None:
                            self.first_timestamp = frame.time
                        yield frame
                except av.FFmpegError:
                    if amr.is_pause(self.track, packet):
                        yield amr.comfort_noise(self.track.codec_context.sample_rate, frame, seed=number)
                    else:
                        self.damaged_packets += 1
        except av.FFmpegError as error:
            self._failure = reading_failed(self.name, error)

    def _packets_within(self, patience_seconds: float) -> Iterator["av.Packet[av.AudioStream]"]:
        """PyAV's own timeout starts anew with every packet of any track."""
        heard_at = time.monotonic()
        for packet in self.container.demux():
            if packet.stream_index == self.track.index:
                damaged_before = self.damaged_packets
                yield cast("av.Packet[av.AudioStream]", packet)
                if self.damaged_packets == damaged_before:
                    heard_at = time.monotonic()
            if time.monotonic() - heard_at > patience_seconds:
                self._failure = MediaError(self.name, "its audio has stopped")
                return

    def _choose_track(self) -> av.AudioStream:
        if not self.container.streams.audio:
            raise NoSoundError(self.name, "it has no sound track; record or export it with audio switched on")
        # Phones add tracks of spatial audio that FFmpeg has no decoder for.
        tracks = [track for track in self.container.streams.audio if track.codec_context is not None]
        if not tracks:
            raise NoDecoderError(self.name)
        chosen = max(tracks, key=lambda track: bool(track.disposition & Disposition.default))
        for stream in self.container.streams:
            if stream.index != chosen.index:
                stream.discard = Discard.all
        return chosen


def open_container(
    source: Path | str | IO[bytes],
    name: str,
    format: str | None,
    options: Mapping[str, str],
    timeout: Timeout,
    opener: Opener | None = None,
) -> InputContainer:
    try:
        target = f"file:{source}" if isinstance(source, Path) else source
        return av.open(target, "r", format=format, options=dict(options), timeout=timeout, io_open=opener)
    except (av.FFmpegError, OSError) as error:
        raise MediaError(name, _why_unopened(source, error)) from None


def reading_failed(name: str, error: av.FFmpegError) -> MediaError:
    return MediaError(name, f"reading failed: {_describe(error)}")


def _describe(error: av.FFmpegError | OSError) -> str:
    """FFmpeg's own text for the error, which unlike str(error) holds no URL."""
    return "timed out" if isinstance(error, av.ExitError) else str(error.strerror)


def _why_unopened(source: object, error: av.FFmpegError | OSError) -> str:
    if not isinstance(source, Path) or isinstance(error, InterruptedError):
        return _describe(error)
    if isinstance(error, FileNotFoundError):
        return "no such file; check the path"
    if isinstance(error, PermissionError):
        return "permission denied; give this user the right to read it"
    if source.is_dir():
        return "it is a folder; name a file in it"
    if source.is_file() and source.stat().st_size == 0:
        return "the file is empty; copy or record it again"
    return f"not audio, or damaged beyond reading ({_describe(error)}); check that a media player can play it"


def mix_down(samples: Floats) -> Floats:
    """The mean of the channels, with those of opposite polarity turned over so that they do not cancel.

    Samples that are NaN or infinite count as silence.
    """
    if not np.isfinite(samples).all():
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    if samples.shape[1] == 1:
        return samples[:, 0]
    centred = samples - samples.mean(axis=0)
    products = centred.T @ centred
    signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1).astype(np.float32)
    mono: Floats = samples @ (signs / np.float32(len(signs)))
    return mono


def read_audio(path: Path | str, sample_rate: int) -> Floats:
    """A whole file as mono at `sample_rate`, with silence in its gaps and in place of NaN samples."""
    import soxr

    runs: list[list[Block]] = []
    with Media(Path(path)) as media:
        for block in media.blocks():
            if not runs or not block.follows(runs[-1][-1]):
                runs.append([])
            runs[-1].append(block)
    if not runs:
        raise MediaError(media.name, "it holds no samples; copy or record it again")
    pieces: list[Floats] = []
    length = 0
    for run in runs:
        samples = np.concatenate([block.samples for block in run])
        silence = np.zeros(max(0, round(run[0].start_seconds * sample_rate) - length), np.float32)
        pieces += [silence, soxr.resample(mix_down(samples), run[0].sample_rate, sample_rate)]
        length += len(silence) + len(pieces[-1])
    return np.concatenate(pieces)
