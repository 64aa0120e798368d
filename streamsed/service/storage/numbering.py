"""Keeps `seq` unique across restarts, even of runs that could save nothing."""

import time
from contextlib import suppress
from pathlib import Path

# After a crash, numbers may have been sent that were never saved. Leaping past them keeps each unique.
SEQ_LEAP = 100_000


def seq_by_clock() -> int:
    """For when the disk cannot say which numbers were used. Microseconds outrun events, and stay exact in JSON."""
    return time.time_ns() // 1000


class UnsavedMark:
    """A file beside the history while that is behind what was sent. It is empty, so a full disk still takes it."""

    def __init__(self, history: Path | None) -> None:
        self._path = history and history.with_name(f"{history.name}.unsaved")
        self.is_set = bool(self._path and self._path.exists())

    def set(self, is_behind: bool) -> None:
        if self._path and is_behind != self.is_set:
            with suppress(OSError):
                if is_behind:
                    self._path.touch(mode=0o600)
                else:
                    self._path.unlink(missing_ok=True)
                self.is_set = is_behind
