"""Reads true labels, detected events and durations. docs/reference/labels.md describes the forms."""

import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamsed.errors import DataError
from streamsed.evaluation.cells import quote
from streamsed.evaluation.label_columns import duration_header, duration_layout, label_header, label_layout
from streamsed.evaluation.tables import Table
from streamsed.label_names import spelling

LABEL_SUFFIXES = (".tsv", ".csv", ".txt", ".ann", ".jsonl")
MAX_CLASSES = 10_000

_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_RAVEN_ENDING = re.compile(r"(\.table\.\d+)?\.selections$|(\.birdnet)?\.selection\.table$", re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@])")  # what keeps a spreadsheet from running a cell
_EXPECTED = "give it the header filename, onset, offset, event_label, with times in seconds"

log = logging.getLogger(__name__)


class Label(NamedTuple):
    onset: float
    offset: float
    label: str


class ReportedEvent(NamedTuple):
    """A detection, with the times on its file's clock at which its onset and its offset were made known."""

    onset: float
    offset: float
    label: str
    onset_reported: float
    offset_reported: float


def find_tables(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise DataError(f"{folder} holds no {' or '.join(suffixes)} file: check the path")
    return found


def recording_named_by(table: Path) -> str:
    """The recording that a table without a column of file names is about."""
    return _RAVEN_ENDING.sub("", table.with_suffix("").as_posix())


def read_labels(path: Path | str, label_column: str | None = None) -> dict[str, list[Label]]:
    """The true events of each recording, by its name as written. A recording without events has an empty list.

    `path` is a table, or a folder of them. Spellings of a label that differ only in case become the commonest one.
    """
    events = read_events(path, label_column)
    if not events:
        raise DataError(f"{path} lists no recording: add a row for each event")
    return {file: [_as_label(event) for event in each] for file, each in events.items()}


def _as_label(event: Label | ReportedEvent) -> Label:
    return event if isinstance(event, Label) else Label(*event[:3])


def read_events(path: Path | str, label_column: str | None = None) -> dict[str, list[Label | ReportedEvent]]:
    """As `read_labels`, but keeps the times at which events were reported, and may find nothing."""
    path = Path(path)
    events: dict[str, list[Label | ReportedEvent]] = {}
    folder, tables = (path, find_tables(path, LABEL_SUFFIXES)) if path.is_dir() else (path.parent, [path])
    for each in tables:
        if each.suffix.lower() in (".tsv", ".csv") and each.is_file() and not each.stat().st_size:
            log.warning("%s is empty, without even a header, and is read as holding no events", each)
        table = Table(each, partial(label_header, label_column=label_column), label_layout, _EXPECTED)
        own_recording = recording_named_by(each.relative_to(folder))
        if "file" not in table.columns:
            events.setdefault(own_recording, [])
        for file, event in _read_rows(table, own_recording):
            events.setdefault(file, []).extend([event] if event else [])
    counts = Counter(event.label for each in events.values() for event in each)
    if len(counts) > MAX_CLASSES:
        raise DataError(f"{path} has over {MAX_CLASSES:,} different labels: name the right column with --label-column")
    commonest = {spelling(label): label for label, _ in reversed(counts.most_common())}
    if len(commonest) == len(counts):
        return events
    respelt = {label: commonest[spelling(label)] for label in counts}
    for own in events.values():
        for number, event in enumerate(own):  # in place, since there may be millions
            own[number] = event._replace(label=respelt[event.label])
    return events


def _read_rows(table: Table, own_recording: str) -> Iterator[tuple[str, Label | ReportedEvent | None]]:
    selections, sequence, points = set(), set(), []
    for row in table:
        if row.get("onset") == "\\":  # Audacity: the frequencies of the label above
            continue
        file = row.get("file", own_recording)
        if not file:
            raise table.error("it has no file name; write the name on every row")
        event = _read_event(table, row)
        if event and event.onset == event.offset:
            points.append(table.row_number)
            event = None
        if event and "selection" in row:
            sequence.add(file)
            if len(sequence) > 1 and "file_offset" not in row:
                raise table.error("Raven's times run on from file to file; add its File Offset (s) measurement")
            selection = (row["selection"], file, event.onset, event.offset, spelling(event.label))
            if selection in selections:  # Raven lists it once per view and channel
                continue
            selections.add(selection)
        yield file, event
    if points:
        log.warning("%s: labels of no length are left out: %d, the first on row %d", table.path, len(points), points[0])


def _read_event(table: Table, row: Mapping[str, str]) -> Label | ReportedEvent | None:
    end = "offset" if "offset" in row else "duration"
    if all(row[field].casefold() in _NO_VALUE for field in ("onset", end, "label")):
        return None
    onset, offset = table.seconds(row["onset"], "onset"), table.seconds(row[end], end)
    if end == "duration":
        offset = round(onset + offset, 9)
    if offset < onset:
        raise table.error(f"the offset {row['offset']} comes before the onset {row['onset']}; correct one of them")
    if "file_offset" in row:  # Raven's other times count from the start of a whole sequence of files
        start = table.seconds(row["file_offset"], "file offset")
        onset, offset = start, round(start + (offset - onset), 9)
    label = sys.intern(_FORMULA_GUARD.sub("", row["label"]))
    if not label and onset < offset:
        raise table.error("it has times but no label; name the sound, or delete the row")
    if "onset_reported" in row and "offset_reported" in row:
        reported = [table.seconds(row[field], field) for field in ("onset_reported", "offset_reported")]
        return ReportedEvent(onset, offset, label, *reported)
    return Label(onset, offset, label)


def read_durations(path: Path | str) -> dict[str, float]:
    """Each recording's seconds, from a table of `filename` and `duration`."""
    table = Table(Path(path), duration_header, duration_layout, "give it the header filename, duration")
    durations: dict[str, float] = {}
    for row in table:
        if not row["duration"]:  # as in `tag --report`, for a file that was not read
            continue
        file, seconds = row["file"], table.seconds(row["duration"], "duration")
        if not file or not seconds:
            raise table.error("it needs a file name and a duration above 0")
        if durations.setdefault(file, seconds) != seconds:
            raise table.error(f"{quote(file)} has another duration further up; keep one")
    return durations
