"""Frame scores of one file."""

from typing import NamedTuple

from streamsed.arrays import Doubles, Floats


class FrameScores(NamedTuple):
    edges: Doubles  # (frames + 1,) seconds
    scores: Floats | Doubles  # (frames, classes)
