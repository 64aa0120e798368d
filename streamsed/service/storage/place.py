"""Where the history is kept, and the lock that keeps a second process out of it."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamsed.errors import SettingsError
from streamsed.service.inputs import located
from streamsed.service.settings import Settings

log = logging.getLogger(__name__)


@contextmanager
def history_path(settings: Settings, settings_file: Path | None) -> Iterator[Path | None]:
    """None is memory. Unless one was named, a file is kept only where a client could come back for it."""
    named, server = settings.history.path, settings.server
    if settings.history.in_memory or not (named or settings.mqtt or (server.enabled and server.port)):
        yield None
        return
    from filelock import FileLock, Timeout
    from platformdirs import user_state_path

    default = user_state_path("streamsed", appauthor=False) / f"history-{server.port}.sqlite3"
    path = located(named, settings_file) if named else default
    lock = FileLock(f"{path}.lock", timeout=0)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        lock.acquire()
    except OSError as error:
        cause = "another streamsed is using it" if isinstance(error, Timeout) else error.strerror
        if named and error.errno != errno.ENOSPC:
            raise SettingsError(f"cannot keep the history in {path}: {cause}; choose another place") from None
        log.warning("history: cannot use %s: %s. Events are kept in memory only", path, cause)
    try:
        yield path if lock.is_locked else None
    finally:
        lock.release()
