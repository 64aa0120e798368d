"""Keeps events across restarts. A disk or file that fails is reported, and holds up nothing."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from contextlib import closing, suppress

from streamsed.errors import DataError, SettingsError
from streamsed.service.hub import ReportProblem
from streamsed.service.messages import EVENT_TYPES, Message, crash_offset
from streamsed.service.settings import HistorySettings
from streamsed.service.storage.history_errors import explained, is_damage
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.storage.location import Location
from streamsed.service.storage.numbering import SEQ_LEAP, UnsavedMark, seq_by_clock
from streamsed.service.storage.retention import DAY_SECONDS, Limits, first_limits, limits_in_force
from streamsed.service.worker import Worker

# Messages that wait in memory for a disk, and events in a history that has none.
BACKLOG = 10_000
DEFAULT_MAX_EVENTS = 500_000
# Clients hear of an event after it is saved, so that kill -9 cannot leave it open, unless saving takes this long.
SAVE_WAIT_SECONDS = 0.005
UPKEEP_SECONDS, PRUNE_SECONDS, HUNG_SECONDS = 2.0, 600.0, 10.0
log = logging.getLogger(__name__)


class History:
    def __init__(self, location: Location, settings: HistorySettings, report: ReportProblem) -> None:
        self.path, self._settings, self._report = location.path, settings, report
        self.limits: Limits = {}  # empty until the file could be read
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
        self._damage: str | None = None  # a write that succeeds elsewhere in the file does not mend it
        self._dropped = 0
        self._mark = UnsavedMark(self.path)
        self._recover()
        if self._mark.is_set or location.is_fallback:
            self.last_seq = self.pruned_through = max(self.last_seq, seq_by_clock())
        self._save()
        if self._is_failing:  # the next run will find the same number in the file as this one did
            self.last_seq = max(self.last_seq, seq_by_clock())

    def add(self, messages: list[Message]) -> None:
        events = [message for message in messages if message["type"] in EVENT_TYPES]
        if not events:
            return
        with self._lock:
            self._unsaved.extend(events)
            self.last_seq = events[-1]["seq"]
            while len(self._unsaved) > BACKLOG:
                self.pruned_through = self._unsaved.popleft()["seq"]
                self._dropped += 1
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
        """The messages next after `seq`, or next before it. Raises DataError if they cannot be read."""
        return await asyncio.wrap_future(self._worker.submit(lambda: self._page(seq, limit, backwards)))

    def close(self) -> Future[None]:
        return self._worker.submit(lambda: self._save(last=True))

    def _recover(self) -> None:
        try:
            self._file = HistoryFile(self.path)
            self._resume_from(self._file)
        except sqlite3.Error as error:
            self._note(error)
            # On a full disk even opening fails, but the numbering can still be read.
            with suppress(sqlite3.Error), closing(HistoryFile(self.path, read_only=True)) as file:
                self._resume_from(file)
            # What was read so may be out of date.
            self.last_seq = max(self.last_seq, seq_by_clock())

    def _resume_from(self, file: HistoryFile) -> None:
        facts = file.facts()
        self.last_seq, self.pruned_through = int(facts.get("last_seq", 0)), int(facts.get("pruned_through", 0))
        if facts.get("running"):
            self.last_seq += SEQ_LEAP
            self.left_open = [crash_offset(onset, facts["alive"]) for onset in file.left_open()]

    def _settle_limits(self, file: HistoryFile) -> None:
        settings = {"keep_days": self._settings.keep_days, "max_events": self._settings.max_events}
        stored = file.facts()
        self.pruned_through = max(self.pruned_through, int(stored.get("pruned_through", 0)))
        if not settings.keys() <= stored.keys():
            stored = first_limits("max_events", file.count_events(), DEFAULT_MAX_EVENTS)
        self.limits = limits_in_force("history" if self.path else None, stored, settings)

    def _start_saving(self) -> bool:
        if not self._saving.done():
            return False
        self._saving, self._saving_since = self._worker.submit(self._save), time.monotonic()
        return True

    def _save(self, last: bool = False) -> None:
        self._is_failing, problem = True, None
        try:
            self._file = self._file or HistoryFile(self.path)
            if not self.limits:
                self._settle_limits(self._file)
            self._write_unsaved(self._file, last)
            while self._unsaved:
                self._write_unsaved(self._file, last)
            self._is_failing = False
            if last:
                self._file.close()
            elif time.monotonic() >= self._next_prune:
                self._prune(self._file)
        except sqlite3.Error as error:
            problem = self._note(error)
        except SettingsError as error:  # found only now that the file can be opened
            problem = str(error)
        self._mark.set(self._is_failing)
        self._tell(problem)

    def _note(self, error: sqlite3.Error) -> str:
        problem = explained(error, self.path)
        if is_damage(error):
            self._damage = problem
        return problem

    def _tell(self, problem: str | None) -> None:
        problem = problem or self._damage
        self._report("history", problem and f"{problem}. Detection goes on")

    def _prune(self, file: HistoryFile) -> None:
        keep_days, max_events = self.limits["keep_days"], int(self.limits["max_events"])
        max_events = max_events if self.path else min(max_events, BACKLOG)
        self._next_prune = time.monotonic() + min(PRUNE_SECONDS, keep_days * DAY_SECONDS / 10)
        count, highest = file.prune(keep_days, max_events)
        if count:
            self.pruned_through = max(highest, self.pruned_through)
            log.info("history: pruned %d events, by keep_days %g and max_events %d", count, keep_days, max_events)

    def _write_unsaved(self, file: HistoryFile, last: bool) -> None:
        with self._lock:
            messages, last_seq = list(self._unsaved), self.last_seq
        facts = {"last_seq": last_seq, "pruned_through": self.pruned_through, "alive": time.time(), "running": not last}
        file.save(messages, {**facts, **self.limits})
        with self._lock:
            while self._unsaved and self._unsaved[0]["seq"] <= last_seq:
                self._unsaved.popleft()
            dropped, self._dropped = self._dropped, 0
        if dropped:
            log.warning("history: %d messages were lost while it could not be written", dropped)

    def _page(self, seq: int, limit: int, backwards: bool) -> list[Message]:
        try:
            saved = (self._file.before if backwards else self._file.after)(seq, limit) if self._file else []
        except sqlite3.Error as error:
            self._tell(problem := self._note(error))
            raise DataError(problem) from None
        with self._lock:
            unsaved = [each for each in self._unsaved if (each["seq"] < seq if backwards else each["seq"] > seq)]
        return ([*reversed(unsaved), *saved] if backwards else [*saved, *unsaved])[:limit]
