"""Tells whether a file is still the one that something was made from."""

import hashlib
import os
from pathlib import Path


def content_digest(path: Path) -> str:
    """The SHA-256 of its bytes: the same for every copy of the file, wherever it lies."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def change_stamp(status: os.stat_result) -> str:
    """A file's size and times, for files too many to read. A copy may keep its time of modification, not of change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
