"""Writes a file so that a reader finds the old one or the whole new one, and so that it has one writer at a time."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from streamsed.errors import DataError

PARTIAL_SUFFIX = ".streamsed-partial"
LOCK_SUFFIX = ".streamsed-lock"


def is_device(path: Path) -> bool:
    """Whether it is a pipe, a terminal or the null device, which can be written but not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _keep_access(earlier: os.stat_result, partial: Path) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, but a member of a group may give it to that group.
        for user, group in (-1, earlier.st_gid), (earlier.st_uid, -1):
            with suppress(OSError):
                os.chown(partial, user, group)
    with suppress(OSError):  # FAT and some network drives have no modes
        partial.chmod(stat.S_IMODE(earlier.st_mode))


class KeepExisting(Exception):
    """Raised in the block of `written_whole`, it drops what was written there, and goes no further."""


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` if the block ends without an error. Makes missing folders.

    A file that is replaced keeps its mode, and its owner and group where this user may set them.
    """
    if is_device(path):
        yield path
        return
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        if earlier := path.stat() if path.is_file() else None:
            partial.touch(0o600)  # what is private is so while it is written too
        yield partial
        if earlier:
            _keep_access(earlier, partial)
        partial.replace(path)
    except KeepExisting:
        pass
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def open_text(path: Path) -> TextIO:
    """Opens a file for writing, with the same bytes on every system."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def text_written_whole(path: Path) -> Iterator[TextIO]:
    with written_whole(path) as partial, open_text(partial) as file:
        yield file


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Within the block, any other command that claims `path` is refused. Makes missing folders.

    Claim a file before looking at what it holds, and until it is written. A claim ends with its process.
    """
    if is_device(path):
        yield
        return
    from filelock import FileLock, Timeout  # slow to import

    target = path.resolve()
    lock_path = target.with_name(f".{target.name}{LOCK_SUFFIX}")
    lock = FileLock(lock_path, timeout=0)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise DataError(f"another command is writing {path}; wait for it to end, or choose another name") from None
    except OSError as error:
        raise DataError(f"{path} cannot be written ({error.strerror}); choose another place") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            lock_path.unlink()
        lock.release()
