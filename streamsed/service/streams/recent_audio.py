"""The last seconds of a stream's audio, in memory only: for clips, and for teaching a sound that was just heard."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.audio.pcm import as_int16

CLIP_RATE = 16_000
TEACHING_SECONDS = 15.0


def cut(blocks: Iterable[Block], start: float, onset: float, end: float) -> list[Block]:
    """The unbroken audio around `onset`."""
    pieces: list[Block] = []
    for block in blocks:
        first, last = (max(0, round((edge - block.start_seconds) * block.sample_rate)) for edge in (start, end))
        if first < min(last, len(block.samples)):
            piece = Block(block.samples[first:last], block.sample_rate, max(start, block.start_seconds))
            if pieces and not piece.follows(pieces[-1]):
                if pieces[-1].end_seconds > onset:
                    break
                pieces.clear()
            pieces.append(piece)
    return pieces


def as_pcm(blocks: Sequence[Block]) -> bytes:
    """Mono, 16 bits, at CLIP_RATE."""
    import soxr

    from streamsed.audio.media import mix_down

    samples = np.nan_to_num(np.concatenate([block.samples for block in blocks], dtype=np.float32), posinf=0, neginf=0)
    return as_int16(soxr.resample(mix_down(samples), blocks[0].sample_rate, CLIP_RATE)).tobytes()


class RecentAudio:
    """One thread adds, and any may read."""

    def __init__(self) -> None:
        self.blocks: deque[Block] = deque()

    def add(self, block: Block, keep_seconds: float) -> None:
        self.blocks.append(block)
        while self.blocks[0].end_seconds < block.start_seconds - keep_seconds:
            self.blocks.popleft()

    def add_for_teaching(self, block: Block) -> None:
        """In half precision, which is enough for that, since every stream keeps these seconds all the time."""
        with np.errstate(over="ignore", invalid="ignore"):
            self.add(block._replace(samples=block.samples.astype(np.float16)), TEACHING_SECONDS)

    def last(self, seconds: float) -> list[Block]:
        blocks = self.blocks.copy()
        end = blocks[-1].end_seconds if blocks else 0.0
        return cut(blocks, end - seconds, end, end)
