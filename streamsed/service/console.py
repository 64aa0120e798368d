"""Standard output and the log, each written by a thread, so that a reader who stops reading stops nothing."""

import asyncio
import errno
import logging
import os
import queue
import stat
import sys
import threading
from collections.abc import Callable
from datetime import datetime
from typing import TextIO

from streamsed.pipes import is_closed_pipe
from streamsed.service.hub import ReportProblem
from streamsed.service.messages import EVENT_TYPES, Message, encode

BACKLOG_LINES = 10_000
REDRAW_SECONDS = 0.16
POLL_SECONDS, GRACE_SECONDS = 0.01, 0.5
ERASE_BELOW, CURSOR_UP = "\x1b[J", "\x1b[A"


def _takes_escape_codes() -> bool:
    return "WT_SESSION" in os.environ if sys.platform == "win32" else os.environ.get("TERM") != "dumb"


class Printer:
    """On a terminal, the lines that `footer` gives stay below all others. `changed` is called when `failure` has."""

    def __init__(self, file: TextIO, footer: Callable[[], list[str]] | None, changed: Callable[[], None]) -> None:
        self.failure: OSError | None = None
        self.finished = threading.Event()
        # A file object of its own: were this thread blocked inside sys.stdout, so would be every other user of it.
        self._file = open(file.fileno(), "w", encoding=file.encoding, errors="replace", closefd=False)  # noqa: SIM115
        self._footer, self._changed = footer, changed
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="printer", daemon=True).start()

    def print(self, line: str) -> bool:
        """False if the line was dropped."""
        has_room = self._lines.qsize() < BACKLOG_LINES
        if has_room:
            self._lines.put(line + "\n")
        return has_room

    def close(self) -> None:
        self._lines.put(None)

    def _run(self) -> None:
        erase = ERASE_BELOW if self._footer else ""
        while (line := self._next_line()) is not None:
            footer = self._footer() if self._footer else []
            # The cursor rests above the footer, so that whatever comes next overwrites it.
            self._write(erase + line + "".join(f"{each}\n" for each in footer) + CURSOR_UP * len(footer))
        self._write(erase)
        self.finished.set()

    def _write(self, text: str) -> None:
        failure = None
        try:
            self._file.write(text)
            self._file.flush()
        except OSError as error:
            failure = error
        if text and bool(failure) != bool(self.failure):
            self.failure = failure
            self._changed()

    def _next_line(self) -> str | None:
        try:
            return self._lines.get(timeout=REDRAW_SECONDS if self._footer else None)
        except queue.Empty:
            return ""


class _LogHandler(logging.Handler):
    def __init__(self, printer: Printer) -> None:
        super().__init__()
        self._printer = printer
        self.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        self._printer.print(self.format(record))


class Console:
    """`stop` is called if the reader of standard output leaves, as `head` does."""

    def __init__(
        self,
        as_json: bool,
        name_width: int,
        meter: Callable[[], list[str]],
        report: ReportProblem,
        stop: Callable[[], None],
    ) -> None:
        self._as_json, self._name_width, self._report, self._stop = as_json, name_width, report, stop
        self._is_dropping = False
        self._is_terminal = sys.stdout.isatty()
        on_terminal = sys.stderr.isatty() and _takes_escape_codes()
        shares_terminal = on_terminal and self._is_terminal
        # What a pipeline prints would land in the middle of the meter.
        is_piped = stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
        self.log = Printer(sys.stderr, meter if on_terminal and not is_piped else None, lambda: None)
        self.output = self.log if shares_terminal else Printer(sys.stdout, None, self._output_changed)
        logging.getLogger().handlers = [_LogHandler(self.log)]

    @property
    def has_failed(self) -> bool:
        """Whether output was lost that somebody wanted. Nobody waits for that of a terminal which was closed."""
        failure = self.output.failure
        return failure is not None and not (self._is_terminal and failure.errno == errno.EIO)

    def add(self, messages: list[Message]) -> None:
        for message in messages:
            if "held_back" not in message and (self._as_json or message["type"] in EVENT_TYPES):
                printed = self.output.print(encode(message) if self._as_json else self._row(message))
                if printed == self._is_dropping:
                    self._is_dropping = not printed
                    self._report("stdout", None if printed else "nothing reads it, so lines are being dropped")

    async def close(self, failure: str | None, stopping: asyncio.Event) -> None:
        """Waits for a slow reader to take every line, but hardly at all once told to stop."""
        if failure:
            self.log.print(f"streamsed: {failure}")
        self.output.close()
        self.log.close()
        grace = GRACE_SECONDS
        while grace > 0 and not (self.output.finished.is_set() and self.log.finished.is_set()):
            await asyncio.sleep(POLL_SECONDS)
            grace -= POLL_SECONDS if stopping.is_set() else 0

    def _output_changed(self) -> None:
        if (error := self.output.failure) and is_closed_pipe(error, sys.stdout):
            self._stop()
        else:  # such as a full disk, which must not end detection
            self._report("stdout", f"cannot write to it ({error.strerror}). Detection goes on" if error else None)

    def _row(self, event: Message) -> str:
        clock = datetime.fromisoformat(event["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
        if event["type"] == "onset":
            what = f"began at {event['onset']:.2f} s"
        else:
            cut_short = "" if event["reason"] == "ended" else f" ({event['reason'].replace('_', ' ')})"
            what = f"ended after {event['offset'] - event['onset']:.2f} s{cut_short}"
        return f"{clock}  {event['stream']:<{self._name_width}}  {event['label']:<14}  {event['score']:.2f}  {what}"
