"""The targets and choices with which a new model is tuned: a recipe's `tuning` section."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Targets:
    precision: float = 0.88  # over all classes, where any overlap counts
    # In place of `precision`: what one false alarm an hour costs a class, where finding all of its events is worth 1.
    false_alarm_cost: float | None = None
    least_recall: float = 0.0  # that each class must have, whatever its false alarms then cost
    delay_cost: float = 0.85  # the share of an event's worth that a streaming network loses by a late onset
    median_lengths: tuple[int, ...] = (3, 5, 7, 11, 15, 21, 31)  # to choose from, in score frames
    hold_odds: tuple[float, ...] = (2, 3, 5, 8)  # to choose from, for a streaming network
    release_odds: float = 3.0
    steady: tuple[str, ...] = ()  # classes that go on unchanged for minutes
    lasting_release: float = 0.015  # the score under which a steady sound that has lasted is over
    gap_share: float = 0.2  # the longest dip within an event, as a share of how long its class's shorter events last
    longest_gap_seconds: float = 0.8
    timing: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # a class's least time and longest dip, by hand
    lowest_threshold: float = 0.35  # a few recordings, all told apart with ease, would otherwise get a very low one
