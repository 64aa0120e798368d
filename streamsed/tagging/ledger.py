"""The list of a run's inputs and their outcomes. It lives in SQLite, so that memory stays flat and a run can resume."""

import json
import os
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from streamsed.errors import DataError
from streamsed.fingerprints import content_digest
from streamsed.recordings.inputs import Recording
from streamsed.recordings.manifest import Method, read_method
from streamsed.tagging.job import Job, Outcome, Status

FORMAT_VERSION = 3
_COLUMNS = "path, name, size, stamp, named, skipped, error"
_SCHEMA = f"""
    PRAGMA locking_mode = EXCLUSIVE;  -- keeps a second run out, and lets the journal work on a network drive
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS outcomes (path BLOB PRIMARY KEY, valid_for TEXT, outcome TEXT);  -- as last read
    CREATE TABLE IF NOT EXISTS listed (path BLOB, place INTEGER PRIMARY KEY);  -- the recordings of the --output file
    CREATE TABLE IF NOT EXISTS written (name BLOB PRIMARY KEY, digest BLOB);  -- version 1's tables in a folder
    CREATE TABLE IF NOT EXISTS methods (key TEXT PRIMARY KEY, method TEXT);  -- that outcomes were found by
    CREATE TEMP TABLE unread (path BLOB PRIMARY KEY, outcome TEXT);
    CREATE TEMP TABLE found ({_COLUMNS}, argument, stem_key, UNIQUE (path));
    CREATE INDEX temp.by_stem ON found (stem_key);
    CREATE TEMP TABLE inputs ({_COLUMNS}, stem, stem_key UNIQUE, place INTEGER PRIMARY KEY);
    CREATE INDEX temp.by_path ON inputs (path);
"""
# Version 1 kept failures among the outcomes, and did not note which recordings its table held.
_FROM_VERSION_1 = f"""
    DELETE FROM outcomes WHERE json_extract(outcome, '$.status') IN ('{Status.FAILED}', '{Status.SKIPPED}');
    INSERT INTO listed (path) SELECT path FROM outcomes ORDER BY replace(path, '/', char(1));
"""
_WAS_READ = "skipped = '' AND error = '' AND unread.path IS NULL"
_PAGE_ROWS = 256


class Absentee(NamedTuple):
    after: int  # the place of the input that it followed in the table, or its own
    path: Path
    is_input: bool


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _key(stem: str) -> str:
    """Alike for names that Windows or macOS would take for the same."""
    return unicodedata.normalize("NFC", stem).casefold()


def ledger_error(path: Path | None, error: sqlite3.Error) -> DataError:
    elsewhere = "choose an --output in a folder that this user can write to"
    remedies = {
        sqlite3.SQLITE_BUSY: "another run is writing to the same --output",
        sqlite3.SQLITE_CANTOPEN: elsewhere,
        sqlite3.SQLITE_READONLY: elsewhere,
        sqlite3.SQLITE_FULL: "free some disk space",
        sqlite3.SQLITE_IOERR: "check the disk, and that it has room",
    }
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    remedy = remedies.get(primary_code, "delete it to start afresh")
    return DataError(f"{path or 'the list of results'}: {error}; {remedy}")


class Ledger:
    """Outcomes are kept in `path` for later runs; with None they last as long as this object."""

    def __init__(self, path: Path | None, job: Job) -> None:
        self._job = job
        self._fingerprint = job.fingerprint() if path else None
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path or "", timeout=0)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise DataError(f"{path} is from a newer streamsed; upgrade, or delete it to start afresh")
            upgrade = _FROM_VERSION_1 if version == 1 else ""
            self._db.executescript(f"{_SCHEMA} {upgrade} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        except sqlite3.Error as error:
            raise ledger_error(path, error) from None

    def close(self) -> None:
        self._db.close()

    def note_method(self, method: Method) -> None:
        """It is that of the outcomes that are saved from now on."""
        with self._db:
            self._db.execute(
                "INSERT OR REPLACE INTO methods VALUES (?, ?)", (self._fingerprint, json.dumps(asdict(method)))
            )

    def methods(self) -> dict[str, Method]:
        """By an outcome's `method_key`."""
        return {key: read_method(json.loads(text)) for key, text in self._db.execute("SELECT key, method FROM methods")}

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
                path = os.fsencode(recording.path)
                if not outcome.was_read:
                    self._db.execute("INSERT OR REPLACE INTO unread VALUES (?, ?)", (path, outcome.to_json()))
                    continue
                # A file that gave trouble is tried again next time: the fault may have been the disk's or a worker's.
                valid_for = self._valid_for(recording) if self._fingerprint and not outcome.is_bad else None
                text = replace(outcome, method_key=self._fingerprint or "").to_json()
                self._db.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", (path, valid_for, text))

    def results(self, start: int = 1, stop: float = float("inf")) -> Iterator[tuple[Recording, Outcome]]:
        """What became of the inputs in this run."""
        for _, recording in self.recordings(start, stop):
            yield recording, self._failure(recording) or self.last_read(recording.path)

    def _failure(self, recording: Recording) -> Outcome | None:
        if recording.skipped or recording.error:
            return Outcome(Status.SKIPPED if recording.skipped else Status.FAILED, recording.skipped or recording.error)
        row = self._db.execute("SELECT outcome FROM unread WHERE path = ?", (os.fsencode(recording.path),)).fetchone()
        return Outcome.from_json(row[0]) if row else None

    def last_read(self, path: Path) -> Outcome:
        query = "SELECT outcome FROM outcomes WHERE path = ?"
        return Outcome.from_json(self._db.execute(query, (os.fsencode(path),)).fetchone()[0])

    def absentees(self) -> list[Absentee]:
        """The recordings of the last table that this run could not read, and that are gone or were tried in vain."""
        query = f"""
            SELECT listed.path, inputs.place, {_WAS_READ}
            FROM listed LEFT JOIN inputs USING (path) LEFT JOIN unread USING (path) ORDER BY listed.place
        """
        absentees, after = [], 0
        for encoded, place, was_read in self._db.execute(query):
            after = place or after
            # One that is there but was not named is left out on purpose.
            if not was_read and (place or not os.path.exists(encoded)):  # noqa: PTH110
                absentees.append(Absentee(after, Path(os.fsdecode(encoded)), is_input=bool(place)))
        moved = self._moved([it.path for it in absentees]) if absentees else set()
        return sorted((it for it in absentees if it.path not in moved), key=lambda it: it.after)

    def _moved(self, paths: Sequence[Path]) -> set[Path]:
        """Those for which a new input has the same size, time of modification and events."""

        def identity(path: Path) -> tuple[object, ...]:
            query = "SELECT ifnull(valid_for, '') FROM outcomes WHERE path = ?"
            (valid_for,) = self._db.execute(query, (os.fsencode(path),)).fetchone()
            events = ((it.label, round(it.onset, 3)) for it in self.last_read(path).events)
            return *valid_for.split()[1:3], hash(tuple(events))

        query = """
            SELECT path FROM inputs JOIN outcomes USING (path)
            WHERE valid_for NOT NULL AND path NOT IN (SELECT path FROM listed UNION SELECT path FROM unread)
        """
        new = Counter(identity(Path(os.fsdecode(path))) for (path,) in self._db.execute(query))
        moved = set()
        for path in paths if new else ():
            if new[key := identity(path)]:
                new[key] -= 1
                moved.add(path)
        return moved

    def note_listed(self, absentees: Sequence[Absentee]) -> None:
        """Notes that the table now holds the recordings that were read, and these."""
        with self._db:
            self._db.execute("CREATE TEMP TABLE kept (path, after)")
            self._db.executemany(
                "INSERT INTO kept VALUES (?, ?)", ((os.fsencode(it.path), it.after) for it in absentees)
            )
            self._db.execute("DELETE FROM listed")
            self._db.execute(f"""
                INSERT INTO listed (path) SELECT path FROM (
                    SELECT path, place, 0 AS rank FROM inputs LEFT JOIN unread USING (path) WHERE {_WAS_READ}
                    UNION ALL SELECT path, after, rowid FROM kept
                ) ORDER BY place, rank
            """)

    def wrote_table(self, name: str, path: Path) -> bool:
        """Whether the file holds what version 1 last put in the table of that name."""
        row = os.fsencode(name), bytes.fromhex(content_digest(path))
        return self._db.execute("SELECT 1 FROM written WHERE name = ? AND digest = ?", row).fetchone() is not None

    def _valid_for(self, recording: Recording) -> str:
        job = self._job
        outputs = (
            job.scores_path(recording),
            job.embeddings_path(recording),
            job.plot_path(recording),
            job.clips_folder(recording),
        )
        written = [path.exists() and path.stat().st_mtime_ns for path in outputs if path]
        return f"{self._fingerprint} {recording.stamp} {written}"
