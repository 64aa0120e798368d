"""The formats that events and the report are written in."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import ClassVar, TextIO

from streamsed.detection.events import Event
from streamsed.local_time import iso_time
from streamsed.recordings.inputs import Recording
from streamsed.spreadsheets import format_row, guard_file_name, guard_text
from streamsed.tagging.job import Outcome

FIELDS = ("file", "onset", "offset", "label", "score", "time", "level_dbfs")
LEVEL_FIELDS = ("laeq", "lafmax", "la90", "level_unit")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spells out the characters that would break a line or a column, or command a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@dataclass(frozen=True)
class TableLayout:
    """What a table needs to know of the run."""

    name_width: int
    label_width: int
    model_rate: int
    channel: int | None
    zone: tzinfo | None = None  # None: UTC
    is_calibrated: bool = False


class TableWriter:
    """Writes its header with the first recording, so that a run that reads nothing prints nothing."""

    suffix: ClassVar[str] = ".txt"

    def __init__(self, file: TextIO, layout: TableLayout) -> None:
        self._file, self._layout = file, layout
        self._begun = False

    def add(self, recording: Recording, outcome: Outcome) -> None:
        if not self._begun:
            self._file.write(self._header())
            self._begun = True
        self._file.writelines(self._line(recording, outcome, event) for event in outcome.events)

    def _time(self, outcome: Outcome, event: Event) -> str | None:
        if outcome.start_time is None:
            return None
        text = iso_time(outcome.start_time + event.onset, zone := self._layout.zone or UTC)
        return text.replace("+00:00", "Z") if zone == UTC else text

    def _header(self) -> str:
        return ""

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        raise NotImplementedError


class Plain(TableWriter):
    def add(self, recording: Recording, outcome: Outcome) -> None:
        if outcome.events:
            super().add(recording, outcome)

    def _columns(self, name: str, onset: str, offset: str, label: str, score: str, level: str, time: str = "") -> str:
        name_width, label_width = max(4, min(self._layout.name_width, 60)), max(5, self._layout.label_width)
        rest = f"{level:>11}  {time}" if self._layout.is_calibrated else time
        return f"{name:{name_width}} {onset:>9} {offset:>9}  {label:{label_width}}  {score:>5}  {rest}".rstrip() + "\n"

    def _header(self) -> str:
        return self._columns("file", "onset", "offset", "label", "score", "LAFmax")

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        times = f"{event.onset:.2f}", f"{event.offset:.2f}"
        level = "" if event.lafmax is None else f"{event.lafmax:.1f} {event.level_unit}"
        rest = printable(event.label), f"{event.score:.2f}", level, self._time(outcome, event) or ""
        return self._columns(printable(recording.name), *times, *rest)


class Dcase(TableWriter):
    suffix = ".tsv"

    def _header(self) -> str:
        return "filename\tonset\toffset\tevent_label\n"

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        return format_row((recording.name, f"{event.onset:.3f}", f"{event.offset:.3f}", event.label), "\t")


class Csv(TableWriter):
    suffix = ".csv"

    def _header(self) -> str:
        return format_row((*FIELDS, *LEVEL_FIELDS))

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        where = guard_file_name(recording.name), f"{event.onset:.3f}", f"{event.offset:.3f}"
        what = (
            guard_text(event.label),
            f"{event.score:.3f}",
            self._time(outcome, event) or "",
            f"{event.level_dbfs:.1f}",
        )
        levels = ("" if value is None else str(value) for value in event.level_fields().values())
        return format_row((*where, *what, *levels))


class JsonLines(TableWriter):
    suffix = ".jsonl"

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        where = recording.name, round(event.onset, 3), round(event.offset or event.onset, 3)
        what = event.label, round(event.score, 3), self._time(outcome, event), round(event.level_dbfs, 1)
        fields = dict(zip(FIELDS, (*where, *what), strict=True))
        return json.dumps({**fields, **event.level_fields(), "early_only": event.early_only}) + "\n"


class Audacity(TableWriter):
    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        return f"{event.onset:.6f}\t{event.offset:.6f}\t{printable(event.label)}\n"


class Raven(TableWriter):
    """Raven lays the files of a sequence end to end, so times go on counting from one to the next."""

    suffix = ".Table.1.selections.txt"
    _selections = 0
    _elapsed_seconds = 0.0

    def add(self, recording: Recording, outcome: Outcome) -> None:
        super().add(recording, outcome)
        self._elapsed_seconds += outcome.duration_seconds

    def _header(self) -> str:
        return (
            "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
            "\tBegin Path\tFile Offset (s)\tScore\tAnnotation\n"
        )

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        self._selections += 1
        begin, end = self._elapsed_seconds + event.onset, self._elapsed_seconds + (event.offset or event.onset)
        high_hz = min(outcome.sample_rate, self._layout.model_rate) / 2
        return (
            f"{self._selections}\tSpectrogram 1\t{self._layout.channel or 1}\t{begin:.6f}\t{end:.6f}"
            f"\t0.0\t{high_hz:.1f}\t{printable(str(recording.path))}\t{event.onset:.6f}"
            f"\t{event.score:.3f}\t{printable(event.label)}\n"
        )


TABLES: dict[str, type[TableWriter]] = {
    "table": Plain,
    "tsv": Dcase,
    "csv": Csv,
    "jsonl": JsonLines,
    "audacity": Audacity,
    "raven": Raven,
}


def write_report(file: TextIO, results: Iterable[tuple[Recording, Outcome]], separator: str) -> None:
    file.write(format_row(("file", "status", "duration", "events", "detail"), separator))
    for recording, outcome in results:
        read: Sequence[str] = f"{outcome.duration_seconds:.3f}", str(len(outcome.events))
        cells = guard_file_name(recording.name), outcome.status, *(read if outcome.was_read else ("", ""))
        file.write(format_row((*cells, guard_text(outcome.detail)), separator))
