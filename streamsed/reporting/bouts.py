"""The rule that joins events into bouts, for the diary and for MQTT's sensors alike."""

from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Doubles, Indices

DEFAULT_GAP_SECONDS = 10.0
# These sounds have long pauses that should not count as the end.
LONG_GAP_SECONDS = dict.fromkeys(("alarm", "baby_cry", "siren", "smoke_alarm"), 30.0)
ROUNDING_SECONDS = 1e-6  # a float holds seconds since 1970 no better than this


def default_gap_seconds(label: str) -> float:
    return LONG_GAP_SECONDS.get(label, DEFAULT_GAP_SECONDS)


@overload
def continues(last_end: float, start: float, gap_seconds: float) -> bool: ...
@overload
def continues(last_end: Doubles, start: Doubles, gap_seconds: float) -> NDArray[np.bool_]: ...
def continues(last_end: Any, start: Any, gap_seconds: float) -> Any:
    """Whether an event at `start` belongs to the bout of its label and source that has sounded until `last_end`."""
    return start - last_end <= gap_seconds + ROUNDING_SECONDS


def sounded_until(ends: Doubles) -> Doubles:
    """For each of some spans in order of start, the latest end among those before it."""
    return np.concatenate([[-np.inf], np.maximum.accumulate(ends)])[:-1]


def find_bout_starts(groups: Indices, starts: Doubles, ends: Doubles, gap_seconds: Doubles) -> Indices:
    """The place of each bout's first event.

    The events are in order of group, and then of start. A group is one label of one source, with a gap of its own.
    """
    bounds = [*np.flatnonzero(np.diff(groups, prepend=-1)), len(groups)]
    joined = np.zeros(len(groups), bool)
    for first, stop in pairwise(bounds):
        own = slice(first, stop)
        joined[own] = continues(sounded_until(ends[own]), starts[own], gap_seconds[groups[first]])
    return np.flatnonzero(~joined)
