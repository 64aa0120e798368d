"""The SQLite file that holds the history. One thread at a time may use it."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from streamsed.errors import SettingsError
from streamsed.service.messages import Message, encode, utc_text
from streamsed.service.storage.history_errors import explained, is_damage, primary_code
from streamsed.service.storage.retention import DAY_SECONDS

VERSION = 1
APPLICATION_ID = int.from_bytes(b"ssed")
SCHEMA = f"""
BEGIN;
CREATE TABLE messages (seq INTEGER PRIMARY KEY, id TEXT NOT NULL, type TEXT NOT NULL, time TEXT NOT NULL,
                       json TEXT NOT NULL);
CREATE INDEX messages_by_id ON messages (id, type);
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
-- An offset may refine its onset, so `began` is counted back from it.
CREATE VIEW events AS
  SELECT began.id, json_extract(began.json, '$.stream') AS stream, json_extract(began.json, '$.label') AS label,
         coalesce(strftime('%Y-%m-%dT%H:%M:%f+00:00', ended.time, printf('%.3f seconds',
             json_extract(ended.json, '$.onset') - json_extract(ended.json, '$.offset'))), began.time) AS began,
         ended.time AS ended, json_extract(coalesce(ended.json, began.json), '$.score') AS score,
         json_extract(ended.json, '$.reason') AS reason
  FROM messages AS began LEFT JOIN messages AS ended ON ended.id = began.id AND ended.type = 'offset'
  WHERE began.type = 'onset';
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class HistoryFile:
    """With no path it is in memory. Every method may raise sqlite3.Error."""

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        address = f"{path.resolve().as_uri()}{'?immutable=1' * read_only}" if path else ":memory:"
        self._database = sqlite3.connect(address, timeout=1, uri=True, check_same_thread=False)
        try:
            self._prepare(path, read_only)
        except Exception as error:
            self._database.close()
            if isinstance(error, sqlite3.Error) and primary_code(error) == sqlite3.SQLITE_NOTADB:
                raise SettingsError(f"{path} is no usable history ({error}); move it away to start anew") from None
            raise

    def _prepare(self, path: Path | None, read_only: bool) -> None:
        is_new = not self._value("SELECT count(*) FROM sqlite_master")
        if not is_new and self._value("PRAGMA application_id") != APPLICATION_ID:
            raise SettingsError(f"{path} is some other program's database; keep the history elsewhere")
        if self._value("PRAGMA user_version") > VERSION:
            raise SettingsError(f"{path} was written by a newer streamsed; upgrade, or keep the history elsewhere")
        if not read_only:
            # A commit then costs no sync, survives kill -9, and lets other programs read.
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + SCHEMA * is_new)

    def close(self) -> None:
        self._database.close()

    def facts(self) -> dict[str, float]:
        return dict(self._database.execute("SELECT name, value FROM facts"))

    def count_events(self) -> int:
        return self._value("SELECT count(*) FROM messages WHERE type = 'onset'")

    def save(self, messages: Sequence[Message], facts: dict[str, float]) -> None:
        rows = [(each["seq"], each["id"], each["type"], each["time"], encode(each)) for each in messages]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO messages VALUES (?, ?, ?, ?, ?)", rows)
            self._database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())

    def after(self, seq: int, limit: int) -> list[Message]:
        return self._messages("WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)

    def before(self, seq: int, limit: int) -> list[Message]:
        return self._messages("WHERE seq < ? ORDER BY seq DESC LIMIT ?", seq, limit)

    def left_open(self) -> list[Message]:
        closed = "SELECT 1 FROM messages AS other WHERE other.id = messages.id AND other.type = 'offset'"
        return self._messages(f"WHERE type = 'onset' AND NOT EXISTS ({closed}) ORDER BY seq")

    def prune(self, keep_days: float, max_events: int) -> tuple[int, int]:
        """Forgets whole events, oldest first. Returns how many, and the highest seq that went."""
        oldest_time = utc_text(max(0.0, time.time() - keep_days * DAY_SECONDS))
        first_kept = self._value("SELECT seq FROM messages WHERE time >= ? ORDER BY seq LIMIT 1", oldest_time)
        last_too_many = self._value(
            "SELECT seq FROM messages WHERE type = 'offset' ORDER BY seq DESC LIMIT 1 OFFSET ?", max_events
        )
        last_to_go = max(first_kept - 1 if first_kept else 2**62, last_too_many)
        ended = "FROM messages WHERE seq <= ? AND type = 'offset'"
        count, highest = self._database.execute(f"SELECT count(*), max(seq) {ended}", [last_to_go]).fetchone()
        if count:
            with self._database:
                self._database.execute(f"DELETE FROM messages WHERE id IN (SELECT id {ended})", [last_to_go])
                self.save([], {"pruned_through": max(highest, self.facts().get("pruned_through", 0))})
        return count, highest or 0

    def _messages(self, condition: str, *values: int) -> list[Message]:
        rows = self._database.execute(f"SELECT json FROM messages {condition}", values).fetchall()
        try:
            return [json.loads(text) for (text,) in rows]
        except (TypeError, ValueError):
            raise sqlite3.DatabaseError("a message is not JSON") from None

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
