"""Writes frame scores in sed_scores_eval's format: `onset offset <class>...`, one row per frame, no gaps."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from streamsed.arrays import Doubles, Floats


class ScoreTableWriter:
    def __init__(self, file: TextIO, labels: Sequence[str]) -> None:
        self._file = file
        self._row = "\t".join(["%.6f"] * 2 + ["%.6g"] * len(labels)) + "\n"
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(["onset", "offset", *labels])

    def write(self, edges: Doubles, scores: Floats) -> None:
        """Adds frames, of which the first begins where the last call's ended."""
        table = np.column_stack([edges[:-1], edges[1:], scores])
        self._file.write(self._row * len(table) % tuple(table.ravel().tolist()))
