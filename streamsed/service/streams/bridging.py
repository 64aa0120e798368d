"""Fills a short gap in a stream, so that a lost packet or two does not cut an event in two."""

from collections import deque

import numpy as np

from streamsed.audio.blocks import Block

MAX_BRIDGED_SECONDS = 0.5
FADE_SECONDS = 0.01


class Bridging:
    """A gap gets the audio before it, backwards and once.

    Silence has edges that pass for a knock, and anything repeated is a buzz that passes for an alarm.
    """

    def __init__(self) -> None:
        self._recent: deque[Block] = deque()  # unbroken

    def bridged(self, block: Block, skipped_seconds: float) -> Block:
        """`block` with the gap before it filled, if that is short and as much was heard before it."""
        if 0 < skipped_seconds <= MAX_BRIDGED_SECONDS:
            block = self._filled(block, skipped_seconds)
        if self._recent and not block.follows(self._recent[-1]):
            self._recent.clear()
        self._recent.append(block)
        while self._recent[0].end_seconds < block.start_seconds - MAX_BRIDGED_SECONDS:
            self._recent.popleft()
        return block

    def _filled(self, block: Block, seconds: float) -> Block:
        moved, length = block._replace(start_seconds=block.start_seconds - seconds), round(seconds * block.sample_rate)
        if not self._recent or not moved.follows(self._recent[-1]):
            return block
        filling = np.concatenate([each.samples for each in self._recent])[::-1][:length]
        if len(filling) < length:
            return block
        # It ends as the mirror of what follows, so that neither join is a click.
        fade = min(round(FADE_SECONDS * block.sample_rate), length, len(block.samples))
        share = np.linspace(0, 1, fade, dtype=np.float32)[:, None]
        with np.errstate(invalid="ignore"):
            filling[length - fade :] = (1 - share) * filling[length - fade :] + share * block.samples[:fade][::-1]
        return moved._replace(samples=np.concatenate([filling, block.samples]))
