"""Writes the SQLite file that holds the history. One thread at a time may use it."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from streamsed.errors import SettingsError
from streamsed.service.messages import Message, encode, utc_text
from streamsed.service.storage.history_errors import explained, is_damage, primary_code
from streamsed.service.storage.reading import SEQ_OF_ID, HistoryReader, parse_message, version_of
from streamsed.service.storage.retention import DAY_SECONDS
from streamsed.service.storage.schema import EVENTS_OF_MESSAGES, VERSION, migration_script

_AT_THE_OFFSET = "offset_seq, start, stop, score, level_dbfs, laeq, lafmax, la90, level_unit, reason"
_NEW_VALUES = ", ".join(f"excluded.{column}" for column in _AT_THE_OFFSET.split(", "))
_SAVE_EVENT = f"""
INSERT INTO event_rows {EVENTS_OF_MESSAGES} AND began.id = ?
ON CONFLICT (seq) DO UPDATE SET ({_AT_THE_OFFSET}) = ({_NEW_VALUES})
"""
_ONSET_SEQ = "SELECT seq FROM messages WHERE id = :id AND type = 'onset'"
# What is stored of each kind of record: the internal messages that say more of an event or a stream.
_SAVE_RECORD = {
    "embedding": (
        f"INSERT OR REPLACE INTO embeddings SELECT seq, :space, :vectors FROM ({_ONSET_SEQ})",
        "UPDATE verdicts SET space = :space, vectors = :vectors WHERE id = :id",
    ),
    "clip": (f"UPDATE event_rows SET clip_lead_in = :lead_in WHERE seq = ({_ONSET_SEQ})",),
    "listening": ("INSERT OR REPLACE INTO listening VALUES (:stream, :start, :stop, :model, :thresholds)",),
}
RECORD_TYPES = tuple(_SAVE_RECORD)
log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    """What a user said of an event, with the event's embedding if it has one."""

    id: str
    stream: str
    label: str
    start: float
    verdict: str | None  # None once it is undone
    space: str | None
    vectors: bytes | None


class HistoryFile:
    """With no path it is in memory. Every method may raise sqlite3.Error."""

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        address = f"{path.resolve().as_uri()}?immutable={int(read_only)}" if path else ":memory:"
        self._database = sqlite3.connect(address, timeout=1, uri=True, check_same_thread=False)
        self.reader = HistoryReader(self._database)
        try:
            self._prepare(path, read_only)
        except Exception as error:
            self._database.close()
            if isinstance(error, sqlite3.Error) and primary_code(error) == sqlite3.SQLITE_NOTADB:
                raise SettingsError(f"{path} is no usable history ({error}); move it away to start anew") from None
            raise

    def _prepare(self, path: Path | None, read_only: bool) -> None:
        version = version_of(self._database, path)
        if read_only:
            return
        # A commit then costs no sync, survives kill -9, and lets other programs read.
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if version < VERSION:
            if version:
                log.info("history: bringing %s from version %d to %d", path, version, VERSION)
            self._database.executescript(migration_script(version))

    def close(self) -> None:
        self._database.close()

    def facts(self) -> dict[str, Any]:
        return dict(self._database.execute("SELECT name, value FROM facts"))

    def count_events(self) -> int:
        return self._value("SELECT count(*) FROM event_rows")

    def save(self, messages: Sequence[Message], facts: Mapping[str, object], records: Iterable[Message] = ()) -> None:
        rows = [(each["seq"], each["id"], each["type"], each["time"], encode(each)) for each in messages]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO messages VALUES (?, ?, ?, ?, ?)", rows)
            self._database.executemany(_SAVE_EVENT, dict.fromkeys((each["id"],) for each in messages))
            for record in records:
                for statement in _SAVE_RECORD[record["type"]]:
                    self._database.execute(statement, record)
            self._database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())

    def save_verdict(self, event_id: str, verdict: str | None) -> Verdict | None:
        """None if there is neither such an event nor a verdict that has outlived it."""
        of_event = f"""SELECT id, stream, label, start, verdict, space, vectors
                       FROM event_rows LEFT JOIN embeddings USING (seq) WHERE seq = {SEQ_OF_ID}"""
        query = f"SELECT * FROM verdicts WHERE id = ? UNION ALL {of_event}"
        if not (row := self._database.execute(query, [event_id, event_id]).fetchone()):
            return None
        given = Verdict._make(row)._replace(verdict=verdict)
        with self._database:
            self._database.execute(f"UPDATE event_rows SET verdict = ? WHERE seq = {SEQ_OF_ID}", [verdict, event_id])
            self._database.execute("DELETE FROM verdicts WHERE id = ?", [event_id])
            if verdict:
                self._database.execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?)", given)
        return given

    def verdicts(self) -> list[Verdict]:
        return list(map(Verdict._make, self._database.execute("SELECT * FROM verdicts ORDER BY start")))

    def after(self, seq: int, limit: int) -> list[Message]:
        return self._messages("WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)

    def left_open(self) -> list[Message]:
        closed = "SELECT 1 FROM messages AS other WHERE other.id = messages.id AND other.type = 'offset'"
        return self._messages(f"WHERE type = 'onset' AND NOT EXISTS ({closed}) ORDER BY seq")

    def prune(self, keep_days: float, max_events: int) -> tuple[int, int]:
        """Forgets whole events, oldest first. Returns how many, and the highest seq that went."""
        oldest = max(0.0, time.time() - keep_days * DAY_SECONDS)
        first_kept = self._value("SELECT seq FROM messages WHERE time >= ? ORDER BY seq LIMIT 1", utc_text(oldest))
        last_too_many = self._value("SELECT offset_seq FROM event_rows ORDER BY 1 DESC LIMIT 1 OFFSET ?", max_events)
        last_to_go = [max(first_kept - 1 if first_kept else 2**62, last_too_many)]
        ended = "FROM event_rows WHERE offset_seq <= ?"
        query = f"SELECT count(*), max(offset_seq), max(stop) {ended}"
        count, highest, last_stop = self._database.execute(query, last_to_go).fetchone()
        with self._database:
            forgotten = max(oldest, last_stop or 0, self.facts().get("forgotten_until", 0))
            self._database.execute("DELETE FROM listening WHERE stop <= ?", [forgotten])
            if count:
                self._database.execute(f"DELETE FROM messages WHERE id IN (SELECT id {ended})", last_to_go)
                self._database.execute(f"DELETE FROM embeddings WHERE seq IN (SELECT seq {ended})", last_to_go)
                self._database.execute(f"DELETE {ended}", last_to_go)
            pruned_through = max(highest or 0, self.facts().get("pruned_through", 0))
            self.save([], {"pruned_through": pruned_through, "forgotten_until": forgotten})
        return count, highest or 0

    def _messages(self, condition: str, *values: int) -> list[Message]:
        rows = self._database.execute(f"SELECT json FROM messages {condition}", values).fetchall()
        return [parse_message(text) for (text,) in rows]

    def _value(self, query: str, *values: object) -> int:
        row = self._database.execute(query, values).fetchone()
        return int(row[0] or 0) if row else 0


def check_history(path: Path) -> None:
    """Raises SettingsError if it is no history that can be opened. Changes nothing."""
    try:
        with closing(HistoryFile(path, read_only=True)):
            pass
    except sqlite3.Error as error:
        if is_damage(error):
            raise SettingsError(explained(error, path)) from None
