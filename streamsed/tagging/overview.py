"""Frames of any number, thinned to what a picture can show."""

import numpy as np

from streamsed.arrays import Doubles, Floats

COLUMNS = 1500


class Overview:
    """Keeps the peak of frames that fall in one column, so that a short sound stays visible in a long recording."""

    def __init__(self, rows: int) -> None:
        self.edges: Doubles = np.zeros(1)
        self.values: Floats = np.zeros((0, rows), np.float32)

    def add(self, edges: Doubles, values: Floats) -> None:
        """The first of the frames begins where the last call's ended."""
        self.edges = np.concatenate([self.edges, edges[1:]])
        self.values = np.concatenate([self.values, values])
        if len(self.values) > 3 * COLUMNS:
            self.thin()

    def thin(self) -> None:
        if len(self.values) > COLUMNS:
            # Widths that double keep the old columns' borders, so all columns stay equally wide.
            width = 2 ** np.ceil(np.log2(self.edges[-1] / (2 * COLUMNS)))
            _, firsts = np.unique(self.edges[:-1] // width, return_index=True)
            self.values = np.maximum.reduceat(self.values, firsts)
            self.edges = np.append(self.edges[firsts], self.edges[-1])
