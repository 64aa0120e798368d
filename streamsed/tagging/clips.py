"""Cuts events out of a recording, as 24-bit WAV files with its own rate and channels."""

import wave
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np

from streamsed.audio.media import Block
from streamsed.detection.events import Event
from streamsed.label_names import as_file_name

FULL_SCALE = 2**23
MAX_WAV_BYTES = 2**32 - 64

# Is given the name of a clip, and gives a path to write it to.
ClipWriter = Callable[[str], AbstractContextManager[Path]]


class _Clip:
    def __init__(
        self, event: Event, written: ClipWriter, margin_seconds: float, first: Block, files: ExitStack
    ) -> None:
        assert event.offset is not None
        self.start_seconds, self.end_seconds = event.onset - margin_seconds, event.offset + margin_seconds
        self.files = files.enter_context(ExitStack())
        partial = self.files.enter_context(written(f"{event.onset:09.3f}_{as_file_name(event.label)}.wav"))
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


def write_clips(blocks: Iterable[Block], events: Sequence[Event], written: ClipWriter, margin_seconds: float) -> None:
    """`events` are in order of onset."""
    to_come = deque(events)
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
            while to_come and to_come[0].onset - margin_seconds < block.end_seconds:
                add(_Clip(to_come.popleft(), written, margin_seconds, block, files), block)
            if not to_come and not going_on:
                break
