"""Saves blocks as a 16-bit WAV or FLAC file, at their own rate and with all of their channels."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self, cast

import av
import numpy as np

from streamsed.atomic import written_whole
from streamsed.audio.blocks import Block
from streamsed.audio.pcm import as_int16
from streamsed.errors import AudioError, UsageError

CODECS = {"wav": "pcm_s16le", "flac": "flac"}
MAX_FLAC_CHANNELS = 8


class Recording:
    """The file appears at the end of the `with` statement, if any sound was added."""

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path, path.suffix.lower().removeprefix(".")
        if self._kind not in CODECS:
            raise UsageError(f"{path}: a recording is saved as .wav or .flac; name it so")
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

    def add(self, block: Block) -> None:
        channels = block.samples.shape[1]
        track = self._track = self._track or self._open(block.sample_rate, channels)
        if (block.sample_rate, channels) != (track.rate, track.layout.nb_channels):
            raise AudioError("the source changed its rate or channels; record again")
        samples = as_int16(block.samples)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", track.layout.name)
        frame.sample_rate, frame.pts = block.sample_rate, self._frames
        self._output.mux(track.encode(frame))
        self._frames += len(samples)
        self.seconds = self._frames / block.sample_rate
        self.peak = max(self.peak, float(np.abs(samples / 32_768).max()))

    def _open(self, sample_rate: int, channels: int) -> av.AudioStream:
        if self._kind == "flac" and channels > MAX_FLAC_CHANNELS:
            raise AudioError(f"FLAC cannot hold {channels} channels; save them as .wav")
        file = self._files.enter_context(self._files.enter_context(written_whole(self._path)).open("wb"))
        # RF64 takes over where a WAV file would pass 4 GB.
        options = {"rf64": "auto"} if self._kind == "wav" else {}
        self._output = self._files.enter_context(av.open(file, "w", format=self._kind, options=options))
        layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
        return cast(
            av.AudioStream, self._output.add_stream(CODECS[self._kind], sample_rate, layout=layout, format="s16")
        )
