"""Events and their seconds by local hour or day, for the diary and for the page's charts alike."""

from datetime import datetime, time, tzinfo
from typing import Literal, NamedTuple

import numpy as np

from streamsed.arrays import Doubles, Indices
from streamsed.errors import DataError

HOUR_SECONDS = 3600
MAX_HOURS = 200_000  # 22 years


class Counts(NamedTuple):
    """A value for each bin."""

    events: Indices
    seconds: Doubles


def local_edges(start: float, end: float, zone: tzinfo, by: Literal["hour", "day"]) -> Doubles:
    """The edges, in seconds since 1970, of the local hours or days that cover `start` up to `end`.

    When the clocks go back, the repeated hour is two bins and the day has 25 hours.
    """
    if not end - start <= MAX_HOURS * HOUR_SECONDS:
        raise DataError(f"the times span over {MAX_HOURS // (24 * 366)} years: choose a shorter period")
    day = datetime.fromtimestamp(start, zone).date()
    edges = [edge := datetime.combine(day, time(), zone).timestamp()]
    local = datetime.fromtimestamp(edge, zone)
    while edges[-1] < end or edges[-1] <= start:
        edge += HOUR_SECONDS - 60 * local.minute - local.second  # Lord Howe's clocks change by half an hour
        local = datetime.fromtimestamp(edge, zone)
        if by == "hour" or local.date() > day:
            day = local.date()
            if edge <= start:
                edges.clear()
            edges.append(edge)
    return np.array(edges)


def count_events(edges: Doubles, starts: Doubles, ends: Doubles) -> Counts:
    """An event counts in the bin where it began. Its seconds are split over the bins that it covers."""
    bins = np.searchsorted(edges, starts, "right")
    return Counts(np.bincount(bins, minlength=len(edges) + 1)[1:-1], covered_seconds(edges, starts, ends))


def covered_seconds(edges: Doubles, starts: Doubles, ends: Doubles) -> Doubles:
    """How many seconds of these spans lie in each bin. The spans may be in any order."""
    size, widths = len(edges) - 1, np.diff(edges)

    def seconds_after(times: Doubles) -> Doubles:
        """For each bin, how much of it lies after each of the times, added up."""
        times = times.clip(edges[0], edges[-1])
        bins = np.searchsorted(edges[1:-1], times, "right")
        counts = np.bincount(bins, minlength=size)
        seconds: Doubles = np.bincount(bins, edges[bins + 1] - times, size) + (counts.cumsum() - counts) * widths
        return seconds

    return (seconds_after(starts) - seconds_after(ends)).round(3) + 0.0  # which leaves no -0.0
