"""Writes frame scores in sed_scores_eval's format: `onset offset <class>...`, one row per frame, no gaps."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from streamsed.arrays import Doubles, Floats

_ROW = re.compile(rb"(\d+\.\d{6})\t(\d+\.\d{6})(\t[\d.e-]+)+\n")


class ScoreTableWriter:
    def __init__(self, file: TextIO, labels: Sequence[str]) -> None:
        self._file = file
        self._row = "\t".join(["%.6f"] * 2 + ["%.6g"] * len(labels)) + "\n"
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(["onset", "offset", *labels])

    def write(self, edges: Doubles, scores: Floats) -> None:
        """Adds frames, of which the first begins where the last call's ended."""
        table = np.column_stack([edges[:-1], edges[1:], scores])
        self._file.write(self._row * len(table) % tuple(table.ravel().tolist()))


def is_as_written(path: Path) -> bool:
    """Whether each row is as `ScoreTableWriter` spells it, which a spreadsheet or pandas would not have kept."""
    with path.open("rb") as file:
        if not file.readline(2**20).startswith(b"onset\toffset\t"):
            return False
        reached = start = b"0.000000"
        for line in file:
            if not (row := _ROW.fullmatch(line)) or row[1] != reached:
                return False
            reached = row[2]
    return reached != start
