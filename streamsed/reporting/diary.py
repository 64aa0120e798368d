"""The diary's content: the chosen events, joined into bouts, for each label and source."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Doubles, Indices
from streamsed.detection.loudness import check_calibration
from streamsed.errors import DataError, UsageError
from streamsed.label_names import spelling, suggestion
from streamsed.reporting.bouts import default_gap_seconds, find_bout_starts
from streamsed.reporting.observations import EVENT, Numbering, Observations, Origin, Records, Scale, Verdict

# `number` counts from 1, by start. `origin` is where it began.
# `level`, `laeq` and `la90` are on its `scale`: the highest, the mean while it sounded, and the background before it.
BOUT = np.dtype(
    [
        *[(name, "i4") for name in ("number", "series", "origin", "events", "confirmed")],
        *[(name, "f8") for name in ("start", "end", "sounding_seconds")],
        *[(name, "f4") for name in ("score", "level", "laeq", "la90")],
        ("scale", "i1"),
    ]
)


@dataclass(frozen=True)
class Selection:
    """What the diary is about. None is everything, or the default."""

    labels: Sequence[str] | None = None
    sources: Sequence[str] | None = None
    start: float | None = None  # seconds since 1970
    end: float | None = None
    gap_seconds: float | None = None
    calibration_db: float | None = None  # for levels that were measured without one


@dataclass(frozen=True)
class Series:
    """One label from one source."""

    label: str
    source: str
    gap_seconds: float
    events: Records  # by start
    bouts: Records


@dataclass(frozen=True)
class Diary:
    found: Observations
    selection: Selection
    zone: tzinfo
    series: list[Series]
    bouts: Records  # of all the series, by start
    origins_by_source: dict[str, list[Origin]]  # of the chosen sources


def _choose(kind: str, wanted: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    if wanted is None:
        return list(known)
    for name in wanted:
        if spelling(name) not in map(spelling, known):
            remedy = suggestion(name, known) if known else "it is empty"
            raise UsageError(f"the input has no {kind} {name!r}: {remedy}")
    return [name for name in known if spelling(name) in map(spelling, wanted)]


def _select_events(
    found: Observations, labels: NDArray[np.bool_], origins: NDArray[np.bool_], selection: Selection
) -> Records:
    """Takes the events out of `found`, part by part, so that they are never in memory twice."""
    start = -math.inf if selection.start is None else selection.start
    end = math.inf if selection.end is None else selection.end
    kept = [np.zeros(0, EVENT)]
    while found.parts:
        events = found.parts.pop(0)
        is_outside = (events["start"] < start) | (events["start"] >= end)
        is_chosen = labels[events["label"]] & origins[events["origin"]] & ~is_outside
        for verdict, count in enumerate(np.bincount(events["verdict"][is_chosen]).tolist()):
            if count and verdict > Verdict.RIGHT:
                found.left_out[Verdict(verdict)] += count
        kept.append(events.compress(is_chosen & (events["verdict"] <= Verdict.RIGHT)))
    return np.concatenate(kept)


def _calibrate(events: Records, calibration_db: float) -> None:
    check_calibration(calibration_db)
    own = events["scale"] == Scale.UNCALIBRATED
    if len(events) and not own.any():
        raise UsageError("--calibration is for A-weighted levels in dBFS, and the input has none; leave it out")
    for field in "level", "laeq", "la90":
        events[field][own] += calibration_db
    events["scale"][own] = Scale.CALIBRATED


def _summarise(events: Records, firsts: Indices) -> Records:
    """The bouts that begin at these events."""
    bouts = np.zeros(len(firsts), BOUT)
    if not len(firsts):
        return bouts
    bouts["events"] = counts = np.diff(firsts, append=len(events))
    bouts["confirmed"] = np.add.reduceat(events["verdict"] == Verdict.RIGHT, firsts, dtype=int)
    for field in "origin", "start":
        bouts[field] = events[field][firsts]
    for field in "end", "score", "scale":
        bouts[field] = np.fmax.reduceat(events[field], firsts)
    seconds = events["end"] - events["start"]
    bouts["sounding_seconds"] = np.add.reduceat(seconds, firsts)
    on_scale = events["scale"] == bouts["scale"].repeat(counts)
    bouts["level"] = np.fmax.reduceat(np.where(on_scale, events["level"], np.nan), firsts)
    bouts["la90"] = np.where(on_scale[firsts], events["la90"][firsts], np.nan)
    weights = np.where(on_scale & ~np.isnan(events["laeq"]), seconds.clip(1e-3), 0)
    with np.errstate(all="ignore"):  # NaN for a bout with no LAeq
        energies = np.add.reduceat(weights * 10 ** (np.nan_to_num(events["laeq"]) / 10), firsts)
        bouts["laeq"] = 10 * np.log10(energies / np.add.reduceat(weights, firsts))
    return bouts


def make_diary(found: Observations, selection: Selection, zone: tzinfo) -> Diary:
    sources = Numbering()
    source_numbers = sources.numbers([origin.source for origin in found.origins])
    labels = _choose("label", selection.labels, list(found.labels))
    chosen_sources = _choose("source", selection.sources, [name for name in sources if name])
    is_label = np.isin(np.arange(len(found.labels)), found.labels.numbers(labels))
    # Recordings that have no time have no source either, and must be counted among what is left out.
    is_origin = np.array([origin.source in (*chosen_sources, "") for origin in found.origins], bool)
    events = _select_events(found, is_label, is_origin, selection)
    if found.left_out[Verdict.UNTIMED] and not any(origin.spans for origin in found.origins):
        raise DataError(
            "no event has a time of day: run `streamsed tag` again with --timezone, "
            "and with --start or --time-format if it finds no time in the recordings' names"
        )
    if selection.calibration_db is not None:
        _calibrate(events, selection.calibration_db)

    names = [(label, source) for label in found.labels for source in sources]
    groups = events["label"] * len(sources) + source_numbers[events["origin"]]
    order = np.lexsort((-events["verdict"], events["start"], groups))
    is_new = np.diff(groups[order], prepend=-1).astype(bool)
    is_new |= (np.diff(events["start"][order], prepend=0) != 0) | (np.diff(events["end"][order], prepend=0) != 0)
    if repeats := int((~is_new).sum()):
        found.left_out[Verdict.REPEATED] += repeats
    events, groups = events.take(order[is_new]), groups[order[is_new]]
    gaps = np.array([_gap_seconds(label, selection) for label, _ in names])
    firsts = find_bout_starts(groups, events["start"], events["end"], gaps)
    bouts = _summarise(events, firsts)
    by_start = np.argsort(bouts["start"], kind="stable")
    bouts["number"][by_start] = np.arange(1, len(bouts) + 1)

    series: list[Series] = []
    event_edges = np.searchsorted(groups, np.arange(len(names) + 1))
    for (label, source), (first, stop) in zip(names, pairwise(event_edges.tolist()), strict=True):
        # That a label which was asked for was never heard is worth a page too.
        if stop > first or (selection.labels and label in labels and source in chosen_sources):
            own = bouts[slice(*np.searchsorted(firsts, [first, stop]))]
            own["series"] = len(series)
            series.append(Series(label, source, _gap_seconds(label, selection), events[first:stop], own))
    origins: dict[str, list[Origin]] = {source: [] for source in chosen_sources}
    for origin in found.origins:
        origins.get(origin.source, []).append(origin)
    return Diary(found, selection, zone, series, bouts.take(by_start), origins)


def _gap_seconds(label: str, selection: Selection) -> float:
    return default_gap_seconds(label) if selection.gap_seconds is None else selection.gap_seconds


def lengths(bouts: Records) -> Doubles:
    seconds: Doubles = bouts["end"] - bouts["start"]
    return seconds
