"""What the diary's inputs say: the events, and when and how they were listened for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Indices
from streamsed.recordings.manifest import Method

Records = NDArray[np.void]
# Times are seconds since 1970, and what was not measured is NaN. `origin`, `label` and `clip` are places in the
# lists of `Observations`; a `clip` of -1 is none. `level` is LAFmax, or the unweighted level where there is no other.
EVENT = np.dtype(
    [
        *[(name, "i4") for name in ("origin", "label", "clip")],
        *[(name, "f8") for name in ("start", "end")],
        *[(name, "f4") for name in ("score", "level", "laeq", "la90")],
        ("scale", "i1"),
        ("verdict", "i1"),
    ]
)
ROWS_AT_ONCE = 1000  # more would leave the processor's cache, and keep the garbage collector busy


class Scale(IntEnum):
    """What a level is measured in, from the least telling to the most. Levels on two scales cannot be compared."""

    NONE = 0
    UNWEIGHTED = 1
    UNCALIBRATED = 2
    CALIBRATED = 3

    @property
    def unit(self) -> str:
        return ("", "dBFS unweighted", "dBFS", "dB(A)")[self]


class Verdict(IntEnum):
    NONE = 0
    RIGHT = 1
    WRONG = 2
    HELD_BACK = 3  # by a rule or a correction of `listen`
    UNTIMED = 4
    REPEATED = 5


class Numbering(dict[str, int]):
    """Gives each new name the next number."""

    def __missing__(self, name: str) -> int:
        self[name] = number = len(self)
        return number

    def numbers(self, names: Sequence[str]) -> Indices:
        return np.fromiter(map(self.__getitem__, names), np.intp, len(names))


class EventClip(NamedTuple):
    """The sound that a history keeps of one event."""

    path: Path
    start: float


@dataclass(slots=True)
class Origin:
    """A recording, or a stream."""

    name: str
    source: str = ""  # the microphone that it came from
    spans: list[tuple[float, float]] = field(default_factory=list)  # in which it is known to have been heard
    method: Method | None = None  # None: the input does not say, and it may have been heard beyond its spans
    table: Path | None = None  # that lists this recording; None for a stream
    path: Path | None = None
    start: float | None = None  # of a recording


@dataclass
class Observations:
    parts: list[Records] = field(default_factory=list)  # of the events
    origins: list[Origin] = field(default_factory=list)
    labels: Numbering = field(default_factory=Numbering)
    clips: list[EventClip] = field(default_factory=list)
    zone_names: set[str] = field(default_factory=set)  # that `tag` was given
    utc_offsets: set[timedelta] = field(default_factory=set)  # of the tables' times
    left_out: Counter[Verdict] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)  # for the user, and for the diary's reader


def set_levels(
    events: Records, lafmax: NDArray[np.floating], unweighted: NDArray[np.floating], is_calibrated: NDArray[np.bool_]
) -> None:
    """Gives each event the best level that it has, and that level's scale."""
    is_weighted = ~np.isnan(lafmax)
    events["level"] = np.where(is_weighted, lafmax, unweighted)
    events["scale"] = np.select(
        [is_weighted & is_calibrated, is_weighted, ~np.isnan(unweighted)],
        [Scale.CALIBRATED, Scale.UNCALIBRATED, Scale.UNWEIGHTED],
    )
