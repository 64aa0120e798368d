"""A stream's clock: from score frames to seconds."""

import math
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Doubles

DIGITS = 6
SLIVER = 0.4  # of a frame


@dataclass
class Clock:
    frame_seconds: float
    start_seconds: float = 0.0
    duration_seconds: float | None = None  # known once the stream has ended

    def length(self, frame_seconds: float) -> int | None:
        """In frames, once it is known. A sliver at the end lengthens the last frame, and makes none of its own."""
        if not self.duration_seconds:
            return None if self.duration_seconds is None else 0
        return max(1, math.floor(self.duration_seconds / frame_seconds + 1 - SLIVER))

    def at(self, frame: int) -> float:
        length = self.length(self.frame_seconds)
        seconds = frame * self.frame_seconds if length is None or frame < length else self.duration_seconds or 0.0
        return round(self.start_seconds + seconds, DIGITS)

    def edges(self, first: int, count: int) -> Doubles:
        edges = (np.arange(first, first + count + 1) * self.frame_seconds + self.start_seconds).round(DIGITS)
        edges[0], edges[-1] = self.at(first), self.at(first + count)
        return edges
