"""Keeps events across restarts. A slow or full disk is reported, and holds up nothing."""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from pathlib import Path

from streamsed.errors import SettingsError
from streamsed.service.hub import ReportProblem
from streamsed.service.messages import EVENT_TYPES, Message, crash_offset
from streamsed.service.settings import HistorySettings
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.worker import Worker

# Messages that wait in memory for a disk, and events in a history that has none.
BACKLOG = 10_000
# After a crash, numbers may have been sent that were never saved. Leaping past them keeps each unique.
SEQ_LEAP = 100_000
# Clients hear of an event after it is saved, so that kill -9 cannot leave it open, unless saving takes this long.
SAVE_WAIT_SECONDS = 0.005
UPKEEP_SECONDS, PRUNE_SECONDS, HUNG_SECONDS = 2.0, 600.0, 10.0


class History:
    def __init__(self, path: Path | None, settings: HistorySettings, report: ReportProblem) -> None:
        self.path, self._settings, self._report = path, settings, report
        self.last_seq = 0
        self.pruned_through = 0  # messages up to this seq may be missing
        self.left_open: list[Message] = []  # offsets for the events that a crash left open
        self._file: HistoryFile | None = None
        self._unsaved: deque[Message] = deque()
        self._lock = threading.Lock()  # guards _unsaved
        self._worker = Worker("history", backlog=1000)
        self._saving: Future[None] = self._worker.submit(lambda: None)
        self._saving_since = time.monotonic()
        self._next_prune = 0.0
        self._is_failing = False
        self._recover()
        self._save()

    def add(self, messages: list[Message]) -> None:
        events = [message for message in messages if message["type"] in EVENT_TYPES]
        if not events:
            return
        with self._lock:
            self._unsaved.extend(events)
            self.last_seq = events[-1]["seq"]
            while len(self._unsaved) > BACKLOG:
                self.pruned_through = self._unsaved.popleft()["seq"]
        if self._start_saving():
            wait([self._saving], SAVE_WAIT_SECONDS)

    async def keep_up(self, active: dict[str, Message]) -> None:
        """Tries again after a failure, prunes, and notes how long open events are known to have lasted."""
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            if not self._saving.done() and time.monotonic() - self._saving_since > HUNG_SECONDS:
                self._report("history", f"the disk under {self.path} does not answer")
            elif active or self._unsaved or self._is_failing or time.monotonic() >= self._next_prune:
                self._start_saving()

    async def page(self, seq: int, limit: int, backwards: bool = False) -> list[Message]:
        """The messages next after `seq`, or next before it."""
        return await asyncio.wrap_future(self._worker.submit(lambda: self._page(seq, limit, backwards)))

    def close(self) -> Future[None]:
        return self._worker.submit(lambda: self._save(last=True))

    def _recover(self) -> None:
        try:
            try:
                self._file = HistoryFile(self.path)
                self._resume_from(self._file)
            except sqlite3.OperationalError:
                # On a full disk even opening fails, but the numbering can still be read.
                with suppress(sqlite3.OperationalError), closing(HistoryFile(self.path, read_only=True)) as file:
                    self._resume_from(file)
        except sqlite3.DatabaseError as error:
            raise SettingsError(f"{self.path} is no usable history ({error}); move it away to start anew") from None

    def _resume_from(self, file: HistoryFile) -> None:
        facts = file.facts()
        self.last_seq, self.pruned_through = int(facts.get("last_seq", 0)), int(facts.get("pruned_through", 0))
        if facts.get("running"):
            self.last_seq += SEQ_LEAP
            self.left_open = [crash_offset(onset, facts["alive"]) for onset in file.left_open()]

    def _start_saving(self) -> bool:
        if not self._saving.done():
            return False
        self._saving, self._saving_since = self._worker.submit(self._save), time.monotonic()
        return True

    def _save(self, last: bool = False) -> None:
        try:
            self._file = self._file or HistoryFile(self.path)
            self._write_unsaved(self._file, last)
            while self._unsaved:
                self._write_unsaved(self._file, last)
            if last:
                self._file.close()
            elif time.monotonic() >= self._next_prune:
                self._next_prune = time.monotonic() + min(PRUNE_SECONDS, self._settings.keep_days * 86_400 / 10)
                max_events = self._settings.max_events if self.path else min(self._settings.max_events, BACKLOG)
                self.pruned_through = max(self._file.prune(self._settings.keep_days, max_events), self.pruned_through)
        except sqlite3.Error as error:
            self._is_failing = True
            self._report("history", f"cannot write {self.path} ({error}); free some space. Detection goes on")
        else:
            self._is_failing = False
            self._report("history", None)

    def _write_unsaved(self, file: HistoryFile, last: bool) -> None:
        with self._lock:
            messages, last_seq = list(self._unsaved), self.last_seq
        facts = {"last_seq": last_seq, "pruned_through": self.pruned_through, "alive": time.time(), "running": not last}
        file.save(messages, facts)
        with self._lock:
            while self._unsaved and self._unsaved[0]["seq"] <= last_seq:
                self._unsaved.popleft()

    def _page(self, seq: int, limit: int, backwards: bool) -> list[Message]:
        saved = (self._file.before if backwards else self._file.after)(seq, limit) if self._file else []
        with self._lock:
            unsaved = [each for each in self._unsaved if (each["seq"] < seq if backwards else each["seq"] > seq)]
        return ([*reversed(unsaved), *saved] if backwards else [*saved, *unsaved])[:limit]
