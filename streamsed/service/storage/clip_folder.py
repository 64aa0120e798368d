"""The folder of clips, under its size cap. Its methods wait for the disk."""

import re
import tempfile
import time
import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamsed.atomic import written_whole
from streamsed.audio.blocks import Block
from streamsed.audio.pcm import as_int16

SAMPLE_RATE = 16_000
WAV_HEADER_BYTES = 44


def _pcm(blocks: Sequence[Block]) -> bytes:
    import soxr

    from streamsed.audio.media import mix_down

    samples = np.nan_to_num(np.concatenate([block.samples for block in blocks]), posinf=0, neginf=0)
    mono = soxr.resample(mix_down(samples), blocks[0].sample_rate, SAMPLE_RATE)
    return as_int16(mono).tobytes()


class ClipFolder:
    """It only ever deletes files that are named as it names them."""

    def __init__(self, folder: Path, max_bytes: float, keep_days: float) -> None:
        self.path, self._max_bytes, self._keep_seconds = folder, max_bytes, keep_days * 86_400
        ours = [path for path in folder.glob("*.wav") if re.fullmatch("[0-9a-f]{32}", path.stem)]
        found = sorted((path.stat().st_mtime, path.stat().st_size, path.stem) for path in ours)
        self._clips = {event_id: (saved, size) for saved, size, event_id in found}  # oldest first
        self._bytes = sum(size for _, size in self._clips.values())

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._clips

    def prepare(self) -> None:
        """Makes the folder, and raises OSError if no file can be made in it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()

    def read(self, event_id: str) -> bytes:
        return self._path(event_id).read_bytes()

    def write(self, event_id: str, blocks: Sequence[Block]) -> bool:
        """False if this clip alone is over the cap."""
        data = _pcm(blocks)
        size = WAV_HEADER_BYTES + len(data)
        if size > self._max_bytes:
            return False
        self.prune(room_for=size)
        self.prepare()
        with written_whole(self._path(event_id)) as partial, partial.open("wb") as file, wave.open(file, "wb") as wav:
            partial.chmod(0o600)
            wav.setparams((1, 2, SAMPLE_RATE, len(data) // 2, "NONE", ""))
            wav.writeframes(data)
        self._clips[event_id] = time.time(), size
        self._bytes += size
        return True

    def prune(self, room_for: int = 0) -> None:
        while self._clips:
            event_id, (saved, size) = next(iter(self._clips.items()))
            if self._bytes + room_for <= self._max_bytes and time.time() - saved < self._keep_seconds:
                return
            self._path(event_id).unlink(missing_ok=True)
            del self._clips[event_id]
            self._bytes -= size

    def _path(self, event_id: str) -> Path:
        return self.path / f"{event_id}.wav"
