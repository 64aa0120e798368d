"""Reads a history file: for the page's searches and charts, and for `report`. It never changes the file."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamsed.arrays import Doubles
from streamsed.errors import DataError, SettingsError
from streamsed.reporting.counts import Counts, covered_seconds
from streamsed.service.messages import Message
from streamsed.service.storage.history_errors import explained
from streamsed.service.storage.schema import APPLICATION_ID, CROSSES_A_QUARTER_HOUR, EVENTS_OF_MESSAGES, VERSION

SQLITE_MAGIC = b"SQLite format 3\0"
NO_VERDICT = "none"


class EventRow(NamedTuple):
    """An event of the history. Times are in seconds since 1970."""

    id: str
    stream: str
    label: str
    start: float
    stop: float | None  # None while it lasts
    score: float
    level_dbfs: float | None
    laeq: float | None
    lafmax: float | None
    la90: float | None
    level_unit: str | None
    verdict: str | None  # "right" or "wrong"
    held_back: str | None  # the reason
    clip_lead_in: float | None  # the seconds of its clip before `start`, if one was saved


class Listening(NamedTuple):
    """A time during which a stream's audio went through one model, with one set of thresholds."""

    stream: str
    start: float
    stop: float
    model: str
    thresholds: dict[str, float]


@dataclass(frozen=True)
class EventFilter:
    """None lets everything through. `start` and `stop` bound the time at which an event began."""

    streams: Collection[str] | None = None
    labels: Collection[str] | None = None
    start: float | None = None
    stop: float | None = None
    verdicts: Collection[str] | None = None  # of "right", "wrong" and NO_VERDICT
    held_back: bool | None = None
    id: str | None = None
    counted: bool = False  # only the events that are taken as true: called right, or neither wrong nor held back

    def as_sql(self, with_times: bool = True) -> tuple[str, list[object]]:
        terms, values = ["1"], list[object]()
        by_column = {"stream": self.streams, "label": self.labels, f"ifnull(verdict, '{NO_VERDICT}')": self.verdicts}
        for column, chosen in by_column.items():
            if chosen is not None:
                terms.append(f"{column} IN ({', '.join('?' * len(chosen))})")
                values += chosen
        bounds = {"start >= ?": self.start, "start < ?": self.stop} if with_times else {}
        for term, value in {**bounds, f"seq = {SEQ_OF_ID}": self.id}.items():
            if value is not None:
                terms.append(term)
                values.append(value)
        if self.held_back is not None:
            terms.append("held_back NOT NULL" if self.held_back else "held_back IS NULL")
        if self.counted:
            terms.append("(verdict IS NULL AND held_back IS NULL OR verdict = 'right')")
        return " AND ".join(terms), values


SEQ_OF_ID = "(SELECT own.seq FROM messages AS own WHERE own.id = ? AND own.type = 'onset')"
EVERYTHING = EventFilter()


def parse_message(text: str) -> Message:
    try:
        message: Message = json.loads(text)
    except (TypeError, ValueError):
        raise sqlite3.DatabaseError("a message is not JSON") from None
    return message


def version_of(database: sqlite3.Connection, path: Path | None) -> int:
    """0 for an empty file. Raises SettingsError for one that this streamsed must leave alone."""
    (tables,), (owner,), (version,) = (
        database.execute(query).fetchone()
        for query in ("SELECT count(*) FROM sqlite_master", "PRAGMA application_id", "PRAGMA user_version")
    )
    if tables and owner != APPLICATION_ID:
        raise SettingsError(f"{path} is some other program's database; keep the history elsewhere")
    if version > VERSION:
        raise SettingsError(f"{path} was written by a newer streamsed; upgrade, or keep the history elsewhere")
    return int(version) if tables else 0


class HistoryReader:
    """Queries on an open history. One thread at a time may use it, and every method may raise sqlite3.Error."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def events(self, chosen: EventFilter = EVERYTHING) -> Iterator[Any]:
        """In order of start, as plain tuples with the fields of EventRow: a million named ones take seconds."""
        where, values = chosen.as_sql()
        columns = ", ".join(EventRow._fields)
        return self._database.execute(f"SELECT {columns} FROM event_rows WHERE {where} ORDER BY start", values)

    def listening(self) -> list[Listening]:
        """They begin no earlier than the events that are kept, or pruned hours would pass for quiet ones."""
        forgotten = "ifnull((SELECT value FROM facts WHERE name = 'forgotten_until'), 0)"
        query = f"SELECT stream, max(start, {forgotten}), stop, model, thresholds FROM listening ORDER BY start"
        rows = self._database.execute(query)
        parsed: dict[str, dict[str, float]] = {}
        return [
            Listening._make([*span, parsed.get(text) or parsed.setdefault(text, parse_message(text))])
            for *span, text in rows
        ]

    def clips_folder(self) -> Path | None:
        """Where the last run with clips kept them."""
        row = self._database.execute("SELECT value FROM facts WHERE name = 'clips_folder'").fetchone()
        return Path(row[0]) if row else None

    def messages(self, chosen: EventFilter, before: int, limit: int) -> list[Message]:
        """Onsets and offsets below that seq, newest first, each with its event's verdict if it has one."""
        where, values = chosen.as_sql()
        found: list[tuple[int, str | None]] = []
        for column, index in (("seq", "NOT INDEXED"), ("offset_seq", "INDEXED BY events_by_offset")):
            source = f"event_rows {'' if chosen.id else index}"
            query = f"SELECT {column}, verdict FROM {source} WHERE {column} < ? AND {where} ORDER BY 1 DESC LIMIT ?"
            found += self._database.execute(query, [before, *values, limit])
        return self._with_verdicts(sorted(found, reverse=True)[:limit])

    def latest_messages(self, chosen: EventFilter, before: int | None, limit: int) -> list[Message]:
        """One for each event: its offset, or its onset while it lasts. They come by start, newest first.

        Each has its `onset_seq`, which `before` takes to go on from there.
        """
        where, values = chosen.as_sql()
        if before:
            (start,) = self._database.execute("SELECT max(start) FROM event_rows WHERE seq = ?", [before]).fetchone()
            where, values = f"(start, seq) < (?, ?) AND {where}", [start, before, *values]
        columns = "ifnull(offset_seq, seq), verdict, seq"
        query = f"SELECT {columns} FROM event_rows WHERE {where} ORDER BY start DESC, seq DESC LIMIT ?"
        rows = self._database.execute(query, [*values, limit]).fetchall()
        messages = self._with_verdicts([row[:2] for row in rows])
        return [{**message, "onset_seq": row[2]} for message, row in zip(messages, rows, strict=True)]

    def counts(self, chosen: EventFilter, edges: Doubles) -> Counts:
        """What `count_events` gives for these events, but added up by SQLite, which is ten times as quick."""
        where, values = chosen.as_sql(with_times=False)
        bounds = edges.clip(chosen.start or -np.inf, chosen.stop or np.inf).tolist()
        within = f"FROM event_rows {{}} WHERE start >= ? AND start < ? AND {where}"
        query = f"SELECT count(*), total(stop - start) {within.format('')}"
        sums = np.array([self._database.execute(query, [*span, *values]).fetchone() for span in pairwise(bounds)])
        query = f"SELECT start, stop {within.format('INDEXED BY events_across_bins')} AND {CROSSES_A_QUARTER_HOUR}"
        crossing = self._database.execute(query, [bounds[0], bounds[-1], *values]).fetchall()
        starts, stops = np.reshape(crossing, (-1, 2)).T
        in_first_bin = np.bincount(np.searchsorted(edges, starts, "right") - 1, stops - starts, len(sums))
        seconds = sums[:, 1] - in_first_bin + covered_seconds(edges, starts, stops)
        return Counts(sums[:, 0].astype(np.intp), seconds.round(3) + 0.0)

    def count_by_threshold(self, chosen: EventFilter, threshold: float) -> dict[str, int]:
        """How many events there are, how many peaked no higher than `threshold`, and how many of those were right."""
        where, values = chosen.as_sql()
        columns = "count(*), total(score <= ?), total(score <= ? AND verdict = 'right')"
        row = self._database.execute(f"SELECT {columns} FROM event_rows WHERE {where}", [threshold, threshold, *values])
        return dict(zip(("events", "dropped", "dropped_right"), map(int, row.fetchone()), strict=True))

    def _with_verdicts(self, rows: list[tuple[int, str | None]]) -> list[Message]:
        messages = []
        for seq, verdict in rows:
            text = self._database.execute("SELECT json FROM messages WHERE seq = ?", [seq]).fetchone()
            message = parse_message(text and text[0])
            messages.append({**message, "verdict": verdict} if verdict else message)
        return messages


def is_history(path: Path) -> bool:
    """Whether it is an SQLite file at all."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def connect_read_only(path: Path) -> sqlite3.Connection:
    # With no log beside it, nobody is writing. Saying so spares SQLite the files that a read-only folder would refuse.
    is_in_use = path.with_name(f"{path.name}-wal").exists()
    return sqlite3.connect(f"{path.resolve().as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}", uri=True)


@contextmanager
def open_history(path: Path) -> Iterator[HistoryReader]:
    """One moment of the file, however long the reading takes. `events` and `listening` work on version 1 too."""
    try:
        with closing(connect_read_only(path)) as database:
            if not (version := version_of(database, path)):
                raise DataError(f"{path} holds no history yet")
            if version == 1:
                database.execute(f"CREATE TEMP VIEW event_rows AS {EVENTS_OF_MESSAGES}")
                database.execute("CREATE TEMP TABLE listening (stream, start, stop, model, thresholds)")
            database.execute("BEGIN")
            yield HistoryReader(database)
    except sqlite3.Error as error:
        raise DataError(explained(error, path)) from None
