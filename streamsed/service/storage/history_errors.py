"""Says what an error of SQLite means for the user, and what to do about it."""

import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

FULL_BYTES = 2**20
_FULL = "the disk is full; free some space"
_LOCKED = "another program has locked it; close that program"
_DENIED = "it or its folder is read-only, or gone; check them and their permissions"
_DAMAGED = "it is damaged; stop streamsed, and move it away or mend it with sqlite3's `.recover`"
_CAUSES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_LOCKED: _LOCKED,
    sqlite3.SQLITE_PROTOCOL: _LOCKED,
    sqlite3.SQLITE_READONLY: _DENIED,
    sqlite3.SQLITE_CANTOPEN: _DENIED,
    sqlite3.SQLITE_PERM: _DENIED,
    sqlite3.SQLITE_IOERR: "the disk refuses; check it, and any quota or limit on the size of files",
}


def primary_code(error: sqlite3.Error) -> int:
    """An error that Python raises by itself, over text that it cannot decode, has no code."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def is_damage(error: sqlite3.Error) -> bool:
    return primary_code(error) not in _CAUSES


def explained(error: sqlite3.Error, path: Path | None) -> str:
    cause = _CAUSES.get(primary_code(error), _DAMAGED)
    # SQLite has these codes too for a full disk, when it cannot make the files beside the database.
    if path and primary_code(error) in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
        with suppress(OSError):
            cause = _FULL if shutil.disk_usage(path.parent).free < FULL_BYTES else cause
    return f"cannot use {path} ({' '.join(str(error).split())[:60]}): {cause}"
