"""Saves blocks as a 16-bit WAV or FLAC file, at their own rate and with all of their channels."""

from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self, cast

import av
import numpy as np

from streamsed.audio.blocks import Block
from streamsed.audio.pcm import as_int16
from streamsed.audio.reserved_file import ReservedFile
from streamsed.errors import AudioError, UsageError

CODECS = {"wav": "pcm_s16le", "flac": "flac"}
MAX_FLAC_CHANNELS = 8
# Room beyond the samples themselves: for the headers, and for the frame that FLAC's encoder holds back.
HEADER_BYTES = 2**14
HELD_BACK_SECONDS = 0.25


class RecordingWriter:
    """The file appears with the first sound, and can be played from then on, whatever ends this process.

    Its header gets the length at the end of the `with` statement.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path, path.suffix.lower().removeprefix(".")
        if self._kind not in CODECS:
            raise UsageError(f"{path}: a recording is saved as .wav or .flac; name it so")
        self._file = ReservedFile(path)
        self._files = ExitStack()
        self._track: av.AudioStream | None = None
        self._frames = 0
        self.seconds = 0.0
        self.peak = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """What was heard before an error or Ctrl-C is kept."""
        with self._files:
            if self._track:
                self._output.mux(self._track.encode(None))
        self._check_file()

    def add(self, block: Block) -> None:
        rate, channels = block.sample_rate, block.samples.shape[1]
        if self._kind == "flac" and channels > MAX_FLAC_CHANNELS:
            raise AudioError(f"FLAC cannot hold {channels} channels; save them as .wav")
        if self._track and (rate, channels) != (self._track.rate, self._track.layout.nb_channels):
            raise AudioError("the source changed its rate or channels; record again")
        samples = as_int16(block.samples)
        self._file.reserve(samples.nbytes + round(HELD_BACK_SECONDS * rate) * samples[0].nbytes + HEADER_BYTES)
        self._check_file()
        track = self._track = self._track or self._open(rate, channels)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", track.layout.name)
        frame.sample_rate, frame.pts = rate, self._frames
        self._output.mux(track.encode(frame))
        self._check_file()
        self._frames += len(samples)
        self.seconds = self._frames / rate
        self.peak = max(self.peak, float(np.abs(samples / 32_768).max()))

    def _check_file(self) -> None:
        if failure := self._file.failure:
            raise AudioError(f"cannot write to {self._path}: {failure.strerror}; make room, or choose another place")

    def _open(self, sample_rate: int, channels: int) -> av.AudioStream:
        self._files.callback(self._file.finish)
        # RF64 takes over where a WAV file would pass 4 GB.
        options = {"flush_packets": "1"} | ({"rf64": "auto"} if self._kind == "wav" else {})
        file = cast(IO[bytes], self._file)
        self._output = self._files.enter_context(av.open(file, "w", format=self._kind, options=options))
        layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
        return cast(
            av.AudioStream, self._output.add_stream(CODECS[self._kind], sample_rate, layout=layout, format="s16")
        )
