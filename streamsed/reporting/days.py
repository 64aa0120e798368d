"""A series of bouts by local day and hour, beside the time for which it was listened for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Doubles
from streamsed.reporting.bouts import continues, sounded_until
from streamsed.reporting.counts import count_events, covered_seconds, local_edges
from streamsed.reporting.diary import Diary, Series
from streamsed.reporting.observations import Origin

HOURS = 24


class Night(NamedTuple):
    """From one whole hour of the clock to another."""

    start: int = 23
    end: int = 7

    @property
    def hours(self) -> list[int]:
        return [(self.start + step) % HOURS for step in range((self.end - self.start) % HOURS)]

    def __str__(self) -> str:
        return f"{self.start:02}:00\N{EN DASH}{self.end:02}:00"


@dataclass(frozen=True)
class Hours:
    """Each is (days, 24), by the hour on the clock. An hour that the clocks repeat holds both."""

    bouts: Doubles
    bout_seconds: Doubles
    events: Doubles
    sounding_seconds: Doubles
    recorded_seconds: Doubles


def merge_spans(spans: Doubles) -> tuple[Doubles, Doubles]:
    """The starts and ends of the time that (n, 2) spans cover, with no overlaps."""
    starts, ends = spans[np.argsort(spans[:, 0])].T
    firsts = np.flatnonzero(~continues(sounded_until(ends), starts, 0))
    return starts[firsts], np.maximum.reduceat(ends, firsts)


def spans_of(origins: Sequence[Origin], label: str | None = None) -> Doubles:
    """(n, 2): when these were listened to, or listened to for `label`."""
    own = (each for each in origins if label is None or each.method is None or label in each.method.thresholds)
    return np.array([span for each in own for span in each.spans]).reshape(-1, 2)


class Calendar:
    """The whole local days that a diary covers."""

    def __init__(self, diary: Diary) -> None:
        self._diary, selection = diary, diary.selection
        spans = spans_of([origin for own in diary.origins_by_source.values() for origin in own])
        times = np.concatenate([spans.ravel(), diary.bouts["start"], diary.bouts["end"]])
        self.start = float(times.min() if selection.start is None else selection.start)
        self.end = float(times.max() if selection.end is None else selection.end)
        # With only one of --from and --to, and nothing on its side, the other end is not past it.
        if self.end < self.start:
            self.start = self.end = self.end - 1 if selection.start is None else self.start
        days = local_edges(self.start, self.end, diary.zone, "day")
        edges = local_edges(days[0], days[-1], diary.zone, "hour")
        clocks = [datetime.fromtimestamp(edge, diary.zone) for edge in edges[:-1]]
        first = clocks[0].date()
        self.dates: list[date] = [first + timedelta(day) for day in range((clocks[-1].date() - first).days + 1)]
        self._cells = np.array([(clock.date() - first).days * HOURS + clock.hour for clock in clocks])
        self.seconds = self._by_hour(np.diff(edges))  # 0 for an hour that the clocks skip
        self._edges = edges

    def _by_hour(self, values: np.ndarray) -> Doubles:
        return np.bincount(self._cells, values, len(self.dates) * HOURS).reshape(-1, HOURS).astype(np.float64)

    def recorded(self, series: Series) -> tuple[Doubles, Doubles]:
        """When it was listened for in the chosen period. A bout is proof of that, where there is no other."""
        spans = spans_of(self._diary.origins_by_source[series.source], series.label)
        spans = np.concatenate([spans, np.stack([series.bouts["start"], series.bouts["end"]], axis=1)])
        return merge_spans(spans.clip(self.start, self.end))

    def count(self, series: Series) -> Hours:
        bouts = count_events(self._edges, series.bouts["start"], series.bouts["end"])
        events = count_events(self._edges, series.events["start"], series.events["end"])
        recorded = covered_seconds(self._edges, *self.recorded(series))
        return Hours(*map(self._by_hour, (*bouts, *events, recorded)))
