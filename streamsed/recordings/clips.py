"""Cuts stretches out of a recording, as 24-bit WAV files with its own rate and channels."""

import wave
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamsed.audio.media import Block

FULL_SCALE = 2**23
MAX_WAV_BYTES = 2**32 - 64

# Is given the name of a clip, and gives a path to write it to.
ClipWriter = Callable[[str], AbstractContextManager[Path]]


class Cut(NamedTuple):
    """A clip to be made. Its times are on the blocks' clock."""

    start: float
    end: float
    name: str


class _Clip:
    def __init__(self, cut: Cut, written: ClipWriter, first: Block, files: ExitStack) -> None:
        self.start_seconds, self.end_seconds = cut.start, cut.end
        self.files = files.enter_context(ExitStack())
        partial = self.files.enter_context(written(cut.name))
        self._wav = self.files.enter_context(wave.Wave_write(str(partial)))
        self._wav.setparams((first.samples.shape[1], 3, first.sample_rate, 0, "NONE", ""))
        self._bytes = 0

    def add(self, block: Block) -> None:
        """A WAV file has one format, so sound in another is left out."""
        if (block.samples.shape[1], block.sample_rate) != (self._wav.getnchannels(), self._wav.getframerate()):
            return
        times = self.start_seconds, self.end_seconds
        start, end = (max(0, round((time - block.start_seconds) * block.sample_rate)) for time in times)
        samples = np.nan_to_num(block.samples[start:end], posinf=0, neginf=0).clip(-1, 1 - 1 / FULL_SCALE)
        whole = np.ascontiguousarray(np.rint(samples * FULL_SCALE), "<i4")
        self._bytes += 3 * whole.size
        if self._bytes <= MAX_WAV_BYTES:
            self._wav.writeframes(whole.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())


def write_clips(blocks: Iterable[Block], cuts: Sequence[Cut], written: ClipWriter) -> list[str]:
    """`cuts` are in order of start. Gives the names of those in which the blocks had any sound."""
    to_come, names = deque(cuts), []
    going_on: list[_Clip] = []
    with ExitStack() as files:

        def add(clip: _Clip, block: Block) -> None:
            clip.add(block)
            if clip.end_seconds <= block.end_seconds:
                clip.files.close()
            else:
                going_on.append(clip)

        for block in blocks:
            begun, going_on = going_on, []
            for clip in begun:
                add(clip, block)
            while to_come and to_come[0].start < block.end_seconds:
                if (cut := to_come.popleft()).end > block.start_seconds:
                    names.append(cut.name)
                    add(_Clip(cut, written, block, files), block)
            if not to_come and not going_on:
                break
    return names
