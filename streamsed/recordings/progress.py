"""Shows on stderr how far a run is: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamsed.recordings.inputs import Recording

if TYPE_CHECKING:
    import rich.progress

FIRST_BAR_SECONDS, BAR_SECONDS = 0.7, 0.15
FIRST_LINE_SECONDS, LINE_SECONDS = 5.0, 30.0

log = logging.getLogger(__name__)


def format_duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


class Progress:
    """Work is measured in bytes, which are known without opening a file."""

    def __init__(self, files: int, size: int) -> None:
        self.resumed = 0
        self._files, self._size = files, size
        self._done_files = self._done_bytes = 0
        self._bytes_by_batch: dict[int, int] = {}
        self._on_terminal = sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = self._started + (FIRST_BAR_SECONDS if self._on_terminal else FIRST_LINE_SECONDS)
        self._bar: rich.progress.Progress | None = None
        self._thread = threading.current_thread()

    def pass_over(self, recording: Recording) -> None:
        self.resumed += not recording.error
        self._done_files += 1
        self._size -= recording.size

    def advance(self, batch: int, done_bytes: int) -> None:
        self._bytes_by_batch[batch] = done_bytes
        if threading.current_thread() is self._thread:
            self.show()

    def finish(self, batch: int, recordings: Sequence[Recording]) -> None:
        self._bytes_by_batch.pop(batch, None)
        self._done_files += len(recordings)
        self._done_bytes += sum(recording.size for recording in recordings)

    def show(self) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + (BAR_SECONDS if self._on_terminal else LINE_SECONDS)
        fraction = min(1.0, (self._done_bytes + sum(list(self._bytes_by_batch.values()))) / max(1, self._size))
        text = f"{fraction:.0%}, {self._done_files:,} of {self._files:,} files"
        if fraction:
            text += f", {format_duration((now - self._started) * (1 - fraction) / fraction)} left"
        if not self._on_terminal:
            log.info("%s", text)
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn
            from rich.progress import Progress as Bar

            columns = BarColumn(), "{task.description}"
            console = Console(stderr=True)
            self._bar = Bar(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._bar.add_task("", total=1)
        self._bar.update(self._bar.task_ids[0], completed=fraction, description=text)
        self._bar.start()
        self._bar.refresh()

    def hide(self) -> None:
        """Clears the bar until the next `show`, to make way for other output."""
        if self._bar is not None and self._bar.live.is_started:
            self._bar.stop()
