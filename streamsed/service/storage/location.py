"""Where the history is kept, and the lock that keeps a second process out of it."""

import errno
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from streamsed.errors import SettingsError
from streamsed.service.inputs import located
from streamsed.service.settings import Settings
from streamsed.service.storage.history_file import check_history

log = logging.getLogger(__name__)


class Location(NamedTuple):
    path: Path | None  # None is memory
    is_fallback: bool = False  # memory stands in for a file, whose numbering is not known


def try_folder(folder: Path) -> None:
    """Raises OSError unless files could be made in it, once it was made. Leaves nothing behind."""
    folder = folder.absolute()
    tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if os.path.lexists(each))).close()


def _unusable(path: Path, cause: str | None) -> SettingsError:
    return SettingsError(f"cannot keep the history in {path}: {cause}; choose another place")


def try_history(settings: Settings, settings_file: Path | None) -> None:
    """Raises what starting would raise of a named file, but for its lock, which a running service may hold."""
    if settings.history.path and not settings.history.in_memory:
        path = located(settings.history.path, settings_file)
        try:
            try_folder(path.parent)
            if path.exists():
                path.open("r+b").close()
                check_history(path)
        except OSError as error:
            raise _unusable(path, error.strerror) from None


def state_folder() -> Path:
    from platformdirs import user_state_path  # slow to import

    return user_state_path("streamsed", appauthor=False)


@contextmanager
def claim_history(settings: Settings, settings_file: Path | None) -> Iterator[Location]:
    """Unless one was named, a file is kept only where a client could come back for it."""
    named, server = settings.history.path, settings.server
    if settings.history.in_memory or not (named or settings.mqtt or (server.enabled and server.port)):
        yield Location(None)
        return
    from filelock import FileLock, Timeout

    default = state_folder() / f"history-{server.port}.sqlite3"
    path = located(named, settings_file) if named else default
    lock = FileLock(f"{path}.lock", timeout=0)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        lock.acquire()
    except OSError as error:
        cause = "another streamsed is using it" if isinstance(error, Timeout) else error.strerror
        if named and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise _unusable(path, cause) from None
        log.warning("history: cannot use %s: %s. Events are kept in memory only", path, cause)
    try:
        yield Location(path) if lock.is_locked else Location(None, is_fallback=True)
    finally:
        lock.release()
