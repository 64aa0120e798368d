"""Writes the diary as one HTML page, which needs no other file and no script."""

import logging
import time
from collections import namedtuple
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, TextIO

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from streamsed.recordings.manifest import Method
from streamsed.reporting import wording
from streamsed.reporting.chapters import SHADE_MINUTES, make_chapter, take_highest
from streamsed.reporting.days import Calendar, Night
from streamsed.reporting.diary import BOUT, Diary, lengths
from streamsed.reporting.observations import Records, Scale

# A browser opens more only slowly, and nobody prints them.
MOST_LISTED_BOUTS, MOST_CHARTED_SERIES = 20_000, 12
log = logging.getLogger(__name__)
_Bout = namedtuple("_Bout", BOUT.names or ())  # type: ignore[misc]


class _Use(NamedTuple):
    """A method, and when it was used on a source."""

    source: str
    method: Method
    start: float
    end: float


def _list_uses(diary: Diary, calendar: Calendar) -> Iterator[_Use]:
    labels = {series.label for series in diary.series}
    for source, origins in diary.origins_by_source.items():
        uses: list[_Use] = []
        for origin in sorted((each for each in origins if each.spans), key=lambda each: each.spans[0]):
            start, end = max(origin.spans[0][0], calendar.start), min(origin.spans[-1][1], calendar.end)
            if origin.method and start < end:
                own = {
                    label: value for label, value in origin.method.thresholds.items() if label in (labels or [label])
                }
                method = replace(origin.method, thresholds=own)
                if uses and uses[-1].method == method:
                    uses[-1] = uses[-1]._replace(end=max(end, uses[-1].end))
                else:
                    uses.append(_Use(source, method, start, end))
        yield from uses


def _list_bouts(bouts: Records) -> list[Any]:
    return list(map(_Bout._make, bouts.tolist()))


def write_page(file: TextIO, diary: Diary, clip_by_number: Mapping[int, str], night: Night, title: str) -> None:
    """The clips' paths are relative to the page."""
    calendar, zone = Calendar(diary), diary.zone
    by_length = sorted(diary.series, key=lambda series: -lengths(series.bouts).sum())
    listed = np.sort(take_highest(diary.bouts, lengths(diary.bouts), MOST_LISTED_BOUTS), order="number")
    if len(listed) < len(diary.bouts):
        log.warning("The page lists only the %s longest bouts; a .csv lists them all.", f"{len(listed):,}")
    environment = Environment(
        loader=PackageLoader("streamsed.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "length_of_time": wording.format_length,
        "counted": wording.format_count,
        "level": wording.format_level,
        "date": wording.format_date,
        "local_date": lambda seconds: datetime.fromtimestamp(seconds, zone).date(),
        "local_hour": lambda seconds: datetime.fromtimestamp(seconds, zone).hour,
        "position": wording.format_position,
        "clock": partial(wording.format_clock, zone=zone),
        "moment": partial(wording.format_moment, zone=zone),
        "bouts": _list_bouts,
    }
    environment.get_template("diary.html").stream(
        title=title,
        diary=diary,
        calendar=calendar,
        night=night,
        night_hours=night.hours,
        left_out=[*wording.describe_left_out(diary.found.left_out), *diary.found.warnings],
        chapters=[
            make_chapter(diary, each, calendar, night, at < MOST_CHARTED_SERIES) for at, each in enumerate(by_length)
        ],
        listed=listed,
        uses=list(_list_uses(diary, calendar)),
        scales=[Scale(scale) for scale in np.unique(diary.bouts["scale"]) if scale],
        confirmed=int(diary.bouts["confirmed"].sum()),
        events=int(diary.bouts["events"].sum()),
        clips=clip_by_number,
        shade_minutes=SHADE_MINUTES,
        Scale=Scale,
        version=version("streamsed"),
        now=time.time(),
    ).dump(file)  # type: ignore[arg-type]
