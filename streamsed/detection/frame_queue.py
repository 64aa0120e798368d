"""Holds rows by their frame numbers until all who need them are done, and reads them on the model's frames."""

import math

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats, Indices

TIE = 1e-4  # a frame's centre on the edge between two of a member's goes to the later, whatever the rounding


def covering(centres: NDArray[np.floating], pace: float, length: int) -> Indices:
    """The frame of a member that holds each centre of the model's frames."""
    frames: Indices = np.minimum((centres * pace + TIE).astype(np.intp), length - 1)
    return frames


class FrameQueue:
    """`pace` is how many of its rows there are to a frame of the model: 1, or less for a coarser member."""

    __slots__ = ("_first", "_pace", "_rows", "ready")

    def __init__(self, rows: Floats, pace: float = 1.0) -> None:
        self._rows, self._pace, self._first = rows, pace, 0
        self.ready = len(rows)  # the model's frames that can be read

    def add(self, rows: Floats) -> None:
        if len(rows):
            self._rows = np.concatenate([self._rows, rows]) if len(self._rows) else rows
            stop = self._first + len(self._rows)
            self.ready = stop if self._pace == 1 else math.ceil((stop - TIE) / self._pace - 0.5)

    def read(self, start: int, stop: int) -> Floats:
        """At a stream's end, a coarser member's last row stands for all the frames that are left."""
        if self._pace == 1:
            return self._rows[start - self._first : stop - self._first]
        centres = np.arange(start, stop) + 0.5
        return self._rows[covering(centres, self._pace, self._first + len(self._rows)) - self._first]

    def drop_before(self, frame: int) -> None:
        stop = self._first + len(self._rows)
        first = min(frame, stop) if self._pace == 1 else max(self._first, min(int(frame * self._pace), stop) - 1)
        self._rows, self._first = self._rows[first - self._first :], first

    def take(self, start: int, stop: int) -> Floats:
        """Reads them and drops them, for a queue at the model's own pace."""
        rows = self._rows[start - self._first : stop - self._first]
        self._rows, self._first = self._rows[stop - self._first :], stop
        return rows
