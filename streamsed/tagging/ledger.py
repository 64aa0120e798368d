"""The list of a run's inputs and their outcomes. It lives in SQLite, so that memory stays flat and a run can resume."""

import hashlib
import os
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

from streamsed.errors import DataError
from streamsed.tagging.inputs import Recording
from streamsed.tagging.job import Job, Outcome, Status

FORMAT_VERSION = 1
_COLUMNS = "path, name, size, stamp, named, skipped, error"
_SCHEMA = f"""
    PRAGMA locking_mode = EXCLUSIVE;  -- keeps a second run out, and lets the journal work on a network drive
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS outcomes (path BLOB PRIMARY KEY, valid_for TEXT, outcome TEXT);
    CREATE TABLE IF NOT EXISTS written (name BLOB PRIMARY KEY, digest BLOB);
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TEMP TABLE found ({_COLUMNS}, argument, stem_key, UNIQUE (path));
    CREATE INDEX temp.by_stem ON found (stem_key);
    CREATE TEMP TABLE inputs ({_COLUMNS}, stem, stem_key UNIQUE, place INTEGER PRIMARY KEY);
"""
_PAGE_ROWS = 256


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _key(stem: str) -> str:
    """Alike for names that Windows or macOS would take for the same."""
    return unicodedata.normalize("NFC", stem).casefold()


class Ledger:
    """Outcomes are kept in `path` for later runs; with None they last as long as this object."""

    def __init__(self, path: Path | None, job: Job) -> None:
        self._job = job
        self._fingerprint = job.fingerprint() if path else None
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path or "", timeout=0)
            if self._db.execute("PRAGMA user_version").fetchone()[0] not in (0, FORMAT_VERSION):
                raise DataError(f"{path} is from another version of streamsed; delete it to start afresh")
            self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            remedies = {
                sqlite3.SQLITE_BUSY: "another run is writing to the same --output",
                sqlite3.SQLITE_CANTOPEN: "choose an --output in a folder that this user can write to",
            }
            remedy = remedies.get(error.sqlite_errorcode, "delete it to start afresh")
            raise DataError(f"{path}: {error}; {remedy}") from None

    def close(self) -> None:
        self._db.close()

    def list_inputs(self, inputs: Iterable[tuple[int, Recording]]) -> None:
        """Puts them in order, drops repeats, and gives each a stem that no other has."""
        self._db.executemany(
            "INSERT OR IGNORE INTO found VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    *(os.fsencode(it.path), it.name, it.size, it.stamp, it.named, it.skipped, it.error),
                    *(argument, None if it.skipped or it.error else _key(_stem(it.name))),
                )
                for argument, it in inputs
            ),
        )
        in_order = self._db.execute(
            f"SELECT {_COLUMNS}, (SELECT count(*) FROM found AS other WHERE other.stem_key = found.stem_key)"
            " FROM found ORDER BY argument, replace(name, '/', char(1))"
        )
        insert = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
        for *row, sharing_stem in in_order:
            wanted = row[1] if sharing_stem > 1 else _stem(row[1])
            for attempt in count(1):
                stem = wanted if attempt == 1 else f"{wanted}-{attempt}"
                if self._db.execute(insert, (*row, stem, _key(stem) if sharing_stem else None)).rowcount:
                    break
        self._db.commit()

    def totals(self) -> tuple[int, int, int]:
        """The number of recordings, their bytes and the length of their longest name."""
        query = "SELECT count(*), total(size), ifnull(max(length(name)), 0) FROM inputs WHERE skipped = ''"
        recordings, size, width = self._db.execute(query).fetchone()
        return recordings, int(size), width

    def holds(self, path: Path) -> bool:
        query = "SELECT 1 FROM found WHERE path = ? AND skipped = ''"
        return self._db.execute(query, (os.fsencode(path),)).fetchone() is not None

    def recordings(self, start: int = 1, stop: float = float("inf")) -> Iterator[tuple[int, Recording]]:
        """The inputs with their places, which count from 1."""
        query = f"SELECT place, {_COLUMNS}, stem FROM inputs WHERE place >= ? AND place < ? LIMIT {_PAGE_ROWS}"
        while rows := self._db.execute(query, (start, stop)).fetchall():
            for place, path, *rest in rows:
                yield place, Recording(Path(os.fsdecode(path)), *rest)
            start = rows[-1][0] + 1

    def is_done(self, recording: Recording) -> bool:
        """Whether an earlier run read this very file with the same settings, and its outputs are still there."""
        if self._fingerprint is None:
            return False
        query = "SELECT 1 FROM outcomes WHERE path = ? AND valid_for = ?"
        row = self._db.execute(query, (os.fsencode(recording.path), self._valid_for(recording))).fetchone()
        return row is not None

    def save(self, recordings: Sequence[Recording], outcomes: Sequence[Outcome]) -> None:
        with self._db:
            for recording, outcome in zip(recordings, outcomes, strict=True):
                # A file that gave trouble is tried again next time: the fault may have been the disk's or a worker's.
                keep = self._fingerprint and outcome.was_read and not outcome.is_bad
                row = os.fsencode(recording.path), self._valid_for(recording) if keep else None, outcome.to_json()
                self._db.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", row)

    def results(self, start: int = 1, stop: float = float("inf")) -> Iterator[tuple[Recording, Outcome]]:
        for _, recording in self.recordings(start, stop):
            if recording.skipped:
                yield recording, Outcome(Status.SKIPPED, recording.skipped)
            elif recording.error:
                yield recording, Outcome(Status.FAILED, recording.error)
            else:
                query = "SELECT outcome FROM outcomes WHERE path = ?"
                yield (
                    recording,
                    Outcome.from_json(self._db.execute(query, (os.fsencode(recording.path),)).fetchone()[0]),
                )

    def note_table(self, name: str, content: bytes) -> None:
        row = os.fsencode(name), hashlib.sha256(content).digest()
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO written VALUES (?, ?)", row)

    def wrote_table(self, name: str, content: bytes) -> bool:
        """Whether this is what a run last put in the table of that name."""
        row = os.fsencode(name), hashlib.sha256(content).digest()
        return self._db.execute("SELECT 1 FROM written WHERE name = ? AND digest = ?", row).fetchone() is not None

    def _valid_for(self, recording: Recording) -> str:
        job = self._job
        outputs = job.scores_path(recording), job.plot_path(recording), job.clips_folder(recording)
        written = [path.exists() and path.stat().st_mtime_ns for path in outputs if path]
        return f"{self._fingerprint} {recording.stamp} {written}"
