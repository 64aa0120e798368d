"""Adds the tables that `tag` wrote, and their manifests, to the observations."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

import numpy as np

from streamsed.arrays import Doubles
from streamsed.detection.loudness import CALIBRATED, UNCALIBRATED
from streamsed.evaluation.timeline import MAX_DAYS, MAX_SECONDS
from streamsed.local_time import EARLIEST, LATEST, parse_clock_time, unix_seconds
from streamsed.recordings.manifest import Manifest
from streamsed.reporting.columns import NO_VALUE, Columns, read_columns
from streamsed.reporting.observations import EVENT, Numbering, Observations, Origin, Records, Verdict, set_levels
from streamsed.spreadsheets import unguard_file_name, unguard_text

# The starts that two rows give one recording may differ by this much, once a spreadsheet has rounded them.
START_TOLERANCE_SECONDS = 61
VERDICT_BY_WORD = {
    **dict.fromkeys(NO_VALUE, Verdict.NONE),
    **dict.fromkeys(("right", "yes", "y", "true"), Verdict.RIGHT),
    **dict.fromkeys(("wrong", "no", "n", "false"), Verdict.WRONG),
}


def _check_filled(text: str) -> str:
    if not text:
        raise ValueError("fill it in, or delete the row")
    return text


def _parse_label(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("take out its tab, line break or other control character")
    return unguard_text(_check_filled(text))


def _parse_verdict(text: str) -> Verdict:
    if text.lower() not in VERDICT_BY_WORD:
        raise ValueError("write right or wrong, or leave it empty")
    return VERDICT_BY_WORD[text.lower()]


def _is_calibrated(unit: str) -> bool:
    if unit.lower() not in (CALIBRATED.lower(), UNCALIBRATED.lower(), *NO_VALUE):
        raise ValueError(f"write {CALIBRATED} or {UNCALIBRATED}")
    return unit.lower() == CALIBRATED.lower()


def _read_starts(columns: Columns, zone: tzinfo | None, offsets: set[timedelta]) -> Doubles:
    """NaN for an event with no time. Notes the `offsets` from UTC that the times have."""
    try:  # as `tag` writes them
        clocks = list(map(datetime.fromisoformat, columns.cells["time"]))
        if None not in (zones := {clock.tzinfo for clock in clocks}):
            starts = np.fromiter(map(datetime.timestamp, clocks), np.float64, len(clocks))
            if starts.min() >= EARLIEST and starts.max() <= LATEST:
                offsets.update(own.utcoffset(None) or timedelta() for own in zones if own)
                return starts
    except (ValueError, TypeError):
        pass

    def parse(text: str) -> float:
        if text.lower() in NO_VALUE:
            return math.nan
        clock = parse_clock_time(text)
        offsets.add(clock.utcoffset() or timedelta())
        return unix_seconds(clock, zone)

    return np.array(columns.texts("time", parse))


def _read_events(
    columns: Columns, files: Numbering, zone: tzinfo | None, found: Observations
) -> tuple[Records, Doubles]:
    """The events, with `origin` as a number among `files`, and when each one's recording began."""
    events = np.zeros(len(columns), EVENT)
    onsets, offsets = columns.numbers("onset"), columns.numbers("offset")
    if (is_missing := np.isnan(onsets + offsets)).any():
        raise columns.error(int(is_missing.argmax()), "it has no onset or no offset; fill that in, or delete the row")
    if not (is_right := (onsets >= 0) & (onsets <= offsets) & (offsets - onsets <= MAX_SECONDS)).all():
        cause = f"the onset and offset must be seconds from 0, in that order, and at most {MAX_DAYS} days apart"
        raise columns.error(int(is_right.argmin()), cause)
    events["origin"] = columns.texts("file", lambda name: files[unguard_file_name(_check_filled(name))])
    events["label"] = columns.texts("label", lambda label: found.labels[_parse_label(label)])
    events["start"] = starts = _read_starts(columns, zone, found.utc_offsets)
    events["end"], events["clip"] = starts + (offsets - onsets).round(6), -1
    for field in "score", "laeq", "la90":
        events[field] = columns.numbers(field)
    is_calibrated = np.array(columns.texts("level_unit", _is_calibrated))
    set_levels(events, columns.numbers("lafmax"), columns.numbers("level_dbfs"), is_calibrated)
    events["verdict"] = np.where(np.isnan(starts), Verdict.UNTIMED, columns.texts("verdict", _parse_verdict))
    return events, starts - onsets


def add_tables(
    found: Observations, name: Path, tables: Sequence[Path], manifest: Manifest | None, zone: tzinfo | None
) -> None:
    """Adds one run of `tag`: a table, or a folder of them. `zone` is for times that have no offset."""
    files, first_origin = Numbering(), len(found.origins)
    read = [_read_events(columns, files, zone, found) for table in tables for columns in read_columns(table)]
    listed = {entry.file: entry for entry in manifest.entries} if manifest else {}
    files.numbers(list(listed))
    counts, (starts, ends) = np.zeros(len(files), int), np.full((2, len(files)), np.nan)
    for events, recording_starts in read:
        np.add.at(counts, events["origin"], 1)
        np.fmax.at(starts, events["origin"], recording_starts)
        np.fmax.at(ends, events["origin"], events["end"])
        events["origin"] += first_origin
        found.parts.append(events)
    missing_rows = added_rows = 0
    for file, count, start, end in zip(files, counts.tolist(), starts.tolist(), ends.tolist(), strict=True):
        origin, entry = Origin(file, table=name), listed.get(file)
        if entry and entry.start is not None and not abs(entry.start - start) > START_TOLERANCE_SECONDS:
            origin.start, origin.spans, origin.method, origin.path = entry.start, entry.spans, entry.method, entry.path
            missing_rows, added_rows = (
                missing_rows + max(0, entry.events - count),
                added_rows + max(0, count - entry.events),
            )
        elif not math.isnan(start):  # it was recorded at least up to its last event
            origin.start, origin.spans, origin.path = start, [(start, end)], entry.path if entry else None
        found.origins.append(origin)
    if manifest and manifest.zone_name:
        found.zone_names.add(manifest.zone_name)
    if missing_rows or added_rows:
        found.warnings.append(
            f"{name.name} has been edited since the model's results were written to it "
            f"(rows taken out: {missing_rows:,}; rows added: {added_rows:,})."
        )
