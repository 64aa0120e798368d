"""A stream's clock: from score frames to seconds."""

import math
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Doubles

DIGITS = 6


def frames_in(seconds: float, frame_seconds: float) -> int:
    """A sliver at the end of a sound lengthens its last frame, and makes none of its own."""
    return max(1, math.floor(seconds / frame_seconds + 0.6)) if seconds else 0


@dataclass
class Clock:
    frame_seconds: float
    start_seconds: float = 0.0
    duration_seconds: float | None = None  # known once the stream has ended

    def at(self, frame: int) -> float:
        ended = self.duration_seconds is not None and frame >= frames_in(self.duration_seconds, self.frame_seconds)
        return round(
            self.start_seconds + ((self.duration_seconds or 0) if ended else frame * self.frame_seconds), DIGITS
        )

    def edges(self, first: int, count: int) -> Doubles:
        edges = (np.arange(first, first + count + 1) * self.frame_seconds + self.start_seconds).round(DIGITS)
        edges[0], edges[-1] = self.at(first), self.at(first + count)
        return edges
