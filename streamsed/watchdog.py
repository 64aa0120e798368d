"""A timer for a child process that may hang."""

import threading
from collections.abc import Callable


class Watchdog:
    """Calls `on_timeout`, from a thread of its own, unless it is reset or cancelled in time.

    It counts ticks and reads no clock, so the time that a laptop sleeps does not count.
    """

    def __init__(self, seconds: float, on_timeout: Callable[[], None], tick_seconds: float) -> None:
        self.timed_out = False
        self.cancelled = threading.Event()
        self._seconds_left = seconds
        threading.Thread(target=self._watch, args=(on_timeout, tick_seconds), name="watchdog", daemon=True).start()

    def reset(self, seconds: float) -> None:
        self._seconds_left = seconds

    def _watch(self, on_timeout: Callable[[], None], tick_seconds: float) -> None:
        while not self.cancelled.wait(tick_seconds):
            self._seconds_left -= tick_seconds
            if self._seconds_left < 0:
                self.timed_out = True
                self.cancelled.set()
                on_timeout()
