"""What tuning aims for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Aims:
    precision: float = 0.88  # over all classes, where any overlap counts
    delay_cost: float = 1.0  # what a second's delay of an onset costs, as a share of finding it
    median_lengths: tuple[int, ...] = (3, 5, 7, 11, 15, 21, 31)  # to choose from, in score frames
    longest_gap_seconds: float = 0.8
