"""The formats that events and the report are written in."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import ClassVar, TextIO

from streamsed.detection.events import Event
from streamsed.recordings.inputs import Recording
from streamsed.tagging.job import Outcome

FIELDS = ("file", "onset", "offset", "label", "score", "time", "level_dbfs")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"\s*[=+\-@\t\r]")
# A spreadsheet may be set to split at semicolons or tabs too.
_NEEDS_QUOTES = {",": re.compile(r'[",;\t\r\n]'), "\t": re.compile(r'["\t\r\n]')}


def printable(text: str) -> str:
    """Spells out the characters that would break a line or a column, or command a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _row(cells: Iterable[str], separator: str) -> str:
    needs_quotes = _NEEDS_QUOTES[separator].search
    return separator.join('"' + it.replace('"', '""') + '"' if needs_quotes(it) else it for it in cells) + "\n"


def _no_formula(text: str, guard: str = "'") -> str:
    return guard + text if _FORMULA.match(text) else text


def _file_cell(recording: Recording) -> str:
    return _no_formula(recording.name, "./")  # which leaves it the same path


def _time(outcome: Outcome, event: Event) -> str | None:
    if outcome.start_time is None:
        return None
    moment = _EPOCH + timedelta(milliseconds=round(1000 * (outcome.start_time + event.onset)))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class TableLayout:
    """What a table needs to know of the run."""

    name_width: int
    label_width: int
    model_rate: int
    channel: int | None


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

    def _header(self) -> str:
        return ""

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        raise NotImplementedError


class Plain(TableWriter):
    def add(self, recording: Recording, outcome: Outcome) -> None:
        if outcome.events:
            super().add(recording, outcome)

    def _columns(self, name: str, onset: str, offset: str, label: str, score: str, time: str = "") -> str:
        name_width, label_width = max(4, min(self._layout.name_width, 60)), max(5, self._layout.label_width)
        return f"{name:{name_width}} {onset:>9} {offset:>9}  {label:{label_width}}  {score:>5}  {time}".rstrip() + "\n"

    def _header(self) -> str:
        return self._columns(*FIELDS[:5])

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        times = f"{event.onset:.2f}", f"{event.offset:.2f}"
        rest = printable(event.label), f"{event.score:.2f}", _time(outcome, event) or ""
        return self._columns(printable(recording.name), *times, *rest)


class Dcase(TableWriter):
    suffix = ".tsv"

    def _header(self) -> str:
        return "filename\tonset\toffset\tevent_label\n"

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        return _row((recording.name, f"{event.onset:.3f}", f"{event.offset:.3f}", event.label), "\t")


class Csv(TableWriter):
    suffix = ".csv"

    def _header(self) -> str:
        return _row(FIELDS, ",")

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        where = _file_cell(recording), f"{event.onset:.3f}", f"{event.offset:.3f}"
        what = _no_formula(event.label), f"{event.score:.3f}", _time(outcome, event) or "", f"{event.level_dbfs:.1f}"
        return _row((*where, *what), ",")


class JsonLines(TableWriter):
    suffix = ".jsonl"

    def _line(self, recording: Recording, outcome: Outcome, event: Event) -> str:
        where = recording.name, round(event.onset, 3), round(event.offset or event.onset, 3)
        what = event.label, round(event.score, 3), _time(outcome, event), round(event.level_dbfs, 1)
        return json.dumps(dict(zip(FIELDS, (*where, *what), strict=True))) + "\n"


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
    file.write(_row(("file", "status", "duration", "events", "detail"), separator))
    for recording, outcome in results:
        read: Sequence[str] = f"{outcome.duration_seconds:.3f}", str(len(outcome.events))
        cells = _file_cell(recording), outcome.status, *(read if outcome.was_read else ("", ""))
        file.write(_row((*cells, _no_formula(outcome.detail)), separator))
