"""Lays files one after another on a clock of whole microseconds, so that a data set is scored in one pass.

Whole numbers make every comparison exact: an overlap of just 70 % does not fail by a rounding error.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsed.arrays import Doubles
from streamsed.errors import DataError

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

SECONDS_PER_HOUR = 3600
TICKS_PER_SECOND = 1_000_000
MAX_DAYS = 30
MAX_SECONDS = MAX_DAYS * 86_400
TICKS_PER_FILE = (MAX_SECONDS + 86_400) * TICKS_PER_SECOND


class Sound(Protocol):
    """A true label or a detected event."""

    @property
    def label(self) -> str: ...
    @property
    def onset(self) -> float: ...
    @property
    def offset(self) -> float | None: ...


SoundsByFile = Mapping[str, Sequence[Sound]]


def to_ticks(seconds: ArrayLike, files: ArrayLike) -> Ints:
    times = np.asarray(seconds, np.float64)
    if not np.all((times >= 0) & (times <= MAX_SECONDS)):
        raise DataError(f"a time is not between 0 and {MAX_DAYS} days: give seconds from the start of each file")
    return np.rint(times * TICKS_PER_SECOND).astype(np.int64) + np.asarray(files, np.int64) * TICKS_PER_FILE


@dataclass(frozen=True)
class Spans:
    """Stretches of time, in ticks. Methods that take `others` need these, but not the others, to be `merged`."""

    onsets: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.onsets)

    def __getitem__(self, chosen: Ints | Flags) -> "Spans":
        return Spans(self.onsets[chosen], self.offsets[chosen])

    @property
    def lengths(self) -> Ints:
        return self.offsets - self.onsets

    @property
    def files(self) -> Ints:
        return self.onsets // TICKS_PER_FILE

    def merged(self) -> "Spans":
        """These spans in order, with those that overlap or touch made one."""
        if not len(self):
            return self
        ordered = self[np.argsort(self.onsets)]
        reach = np.maximum.accumulate(ordered.offsets)
        apart = ordered.onsets[1:] > reach[:-1]
        return Spans(ordered.onsets[np.r_[True, apart]], reach[np.r_[apart, True]])

    def overlapping(self, others: "Spans") -> tuple[Ints, Ints]:
        """For each of the others, the range (first, stop) of these spans that overlap it."""
        return np.searchsorted(self.offsets, others.onsets, "right"), np.searchsorted(self.onsets, others.offsets)

    def overlap(self, others: "Spans") -> Ints:
        """How many ticks of each of the others these spans cover."""
        # What is covered before a time: all spans that have begun, less what remains of the last of them.
        totals, ends = np.r_[0, np.cumsum(self.lengths)], np.r_[0, self.offsets]

        def covered_before(times: Ints) -> Ints:
            begun = np.searchsorted(self.onsets, times)
            covered: Ints = totals[begun] - np.maximum(ends[begun] - times, 0)
            return covered

        return covered_before(others.offsets) - covered_before(others.onsets)

    def share(self, fraction: float) -> Ints:
        """The ticks that make up a fraction of each span: at least one, so that 0 asks for any overlap."""
        ticks: Ints = np.rint(fraction * self.lengths).astype(np.int64)
        return np.maximum(ticks, 1)

    def covers(self, others: "Spans", fraction: float) -> Flags:
        return self.overlap(others) >= others.share(fraction)

    def sum_by_file(self, file_count: int, amounts: Ints | Flags | None = None) -> Doubles:
        """The sum of each span's amount, or else the count of spans."""
        return np.bincount(self.files, amounts, file_count).astype(np.float64)


def pairs_in_ranges(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with first[i] <= j < stop[i]."""
    sizes = np.maximum(stop - first, 0)
    owners = np.repeat(np.arange(len(first)), sizes)
    return owners, np.arange(len(owners)) + (first + sizes - np.cumsum(sizes))[owners]


def spans_by_label(sounds: SoundsByFile, files: Iterable[str]) -> defaultdict[str, Spans]:
    """The closed sounds of those files, merged within each label. A label that never occurs has no spans."""
    rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
    for number, file in enumerate(files):
        for sound in sounds.get(file, ()):
            if sound.offset is not None:
                rows[sound.label].extend((sound.onset, sound.offset, number))
    spans = defaultdict(lambda: Spans(np.zeros(0, np.int64), np.zeros(0, np.int64)))
    for label, found in rows.items():
        onsets, offsets, numbers = np.frombuffer(found).reshape(-1, 3).T
        every = Spans(to_ticks(onsets, numbers), to_ticks(offsets, numbers))
        spans[label] = every[every.lengths > 0].merged()
    return spans
