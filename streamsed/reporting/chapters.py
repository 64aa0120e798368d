"""What the diary says of one label and source: its totals, its days, its chart and its outstanding bouts."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np

from streamsed.reporting.days import HOURS, Calendar, Hours, Night, merge_spans, spans_of
from streamsed.reporting.diary import Diary, Series, lengths
from streamsed.reporting.observations import Records, Scale

OUTSTANDING_BOUTS = 5
SKIPPED_HOUR = "\N{EN DASH}"  # marks the one that the clocks jump over
SHADE_MINUTES = 1, 5, 15, 30  # an hour with this much of bouts gets the next darker shade
FEWEST_FOLDED_DAYS = 4  # days running with no recording, which then share a row
# Recorders take a few seconds to begin the next file.
WHOLE_HOUR_SHARE = 0.98
SPAN_TOLERANCE_SECONDS = 60


class Cell(NamedTuple):
    """An hour of the chart."""

    hour: int
    shade: int  # 0 if there was no bout
    text: str
    missing: float  # the share of it that was not recorded


class Totals(NamedTuple):
    recorded_seconds: float
    bouts: float
    bout_seconds: float
    night_bouts: float
    night_seconds: float
    events: float
    sounding_seconds: float


class Day(NamedTuple):
    """A day, or several running that were not recorded."""

    first: date
    last: date
    hours: float  # 24, unless the clocks changed
    totals: Totals
    cells: list[Cell]


@dataclass(frozen=True)
class Chapter:
    series: Series
    totals: Totals
    knows_quiet_hours: bool  # or else more may have been recorded than the input tells
    scale: Scale  # the best that its bouts have
    longest: Records
    loudest: Records
    days: list[Day]


def _add_up(hours: Hours, days: slice, night: Night) -> Totals:
    bouts, seconds = hours.bouts[days], hours.bout_seconds[days]
    parts = (
        *(hours.recorded_seconds[days], bouts, seconds, bouts[:, night.hours], seconds[:, night.hours]),
        *(hours.events[days], hours.sounding_seconds[days]),
    )
    return Totals(*(float(part.sum()) for part in parts))


def _list_cells(calendar: Calendar, hours: Hours, day: int) -> Iterator[Cell]:
    columns = calendar.seconds[day], hours.bouts[day], hours.bout_seconds[day], hours.recorded_seconds[day]
    for hour, (length, bouts, seconds, recorded) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        missing = 0 if recorded >= WHOLE_HOUR_SHARE * length else 1 - recorded / length
        if bouts or seconds:
            minutes = round(seconds / 60) if seconds >= 60 else 0
            yield Cell(hour, 1 + bisect_right(SHADE_MINUTES, minutes), str(minutes or "<1"), missing)
        else:
            yield Cell(hour, 0, "" if length else SKIPPED_HOUR, missing)


def _list_days(calendar: Calendar, hours: Hours, night: Night) -> Iterator[Day]:
    is_blank = (hours.recorded_seconds + hours.bouts + hours.bout_seconds).sum(axis=1) == 0
    for blank, run in groupby(range(len(calendar.dates)), is_blank.__getitem__):
        days = list(run)
        if blank and len(days) >= FEWEST_FOLDED_DAYS:
            cells = [Cell(hour, 0, "", 1) for hour in range(HOURS)]
            yield Day(calendar.dates[days[0]], calendar.dates[days[-1]], HOURS, _add_up(hours, slice(0), night), cells)
            continue
        for day in days:
            when, totals = calendar.dates[day], _add_up(hours, slice(day, day + 1), night)
            yield Day(when, when, calendar.seconds[day].sum() / 3600, totals, list(_list_cells(calendar, hours, day)))


def _knows_quiet_hours(diary: Diary, series: Series) -> bool:
    """Whether the input has a record of listening, and one that accounts for every bout."""
    origins = diary.origins_by_source[series.source]
    spans = spans_of(origins, series.label)
    if not len(spans) or any(origin.spans and not origin.method for origin in origins):
        return False
    starts, ends = merge_spans(spans + np.array([-SPAN_TOLERANCE_SECONDS, SPAN_TOLERANCE_SECONDS]))
    times = series.bouts["start"]
    return bool((np.searchsorted(starts, times, "right") > np.searchsorted(ends, times)).all())


def take_highest(bouts: Records, values: np.ndarray, count: int) -> Records:
    return bouts[np.argsort(-values, kind="stable")[:count]]


def make_chapter(diary: Diary, series: Series, calendar: Calendar, night: Night, with_days: bool) -> Chapter:
    hours, bouts = calendar.count(series), series.bouts
    scale = Scale(bouts["scale"].max(initial=0))
    comparable = bouts.compress((bouts["scale"] == scale) & ~np.isnan(bouts["level"]))
    return Chapter(
        series=series,
        totals=_add_up(hours, slice(None), night),
        knows_quiet_hours=_knows_quiet_hours(diary, series),
        scale=scale,
        longest=take_highest(bouts, lengths(bouts), OUTSTANDING_BOUTS),
        loudest=take_highest(comparable, comparable["level"], OUTSTANDING_BOUTS),
        days=list(_list_days(calendar, hours, night)) if with_days else [],
    )
