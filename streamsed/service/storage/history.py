"""Keeps events across restarts. A disk or file that fails is reported, and holds up nothing."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from queue import Full

from streamsed.errors import DataError, SettingsError
from streamsed.service.hub import ReportProblem
from streamsed.service.messages import EVENT_TYPES, Message, crash_offset
from streamsed.service.settings import HistorySettings
from streamsed.service.storage.history_errors import explained, is_damage
from streamsed.service.storage.history_file import RECORD_TYPES, HistoryFile, Verdict
from streamsed.service.storage.location import Location
from streamsed.service.storage.numbering import SEQ_LEAP, UnsavedMark, seq_by_clock
from streamsed.service.storage.reading import HistoryReader, open_history
from streamsed.service.storage.retention import DAY_SECONDS, Limits, first_limits, limits_in_force
from streamsed.service.worker import Worker

# Messages that wait in memory for a disk, and events in a history that has none.
BACKLOG = 10_000
DEFAULT_MAX_EVENTS = 500_000
# Clients hear of an event after it is saved, so that kill -9 cannot leave it open, unless saving takes this long.
SAVE_WAIT_SECONDS = 0.005
UPKEEP_SECONDS, PRUNE_SECONDS, HUNG_SECONDS = 2.0, 600.0, 10.0
# With no event to save, the times of listening are written this seldom, to spare an SD card.
LISTENING_SAVE_SECONDS = 60.0
MAX_WAITING_QUERIES = 32
log = logging.getLogger(__name__)


class History:
    def __init__(self, location: Location, settings: HistorySettings, report: ReportProblem) -> None:
        self.path, self._settings, self._report = location.path, settings, report
        self.limits: Limits = {}  # empty until the file could be read
        self.last_seq = 0
        self.pruned_through = 0  # messages up to this seq may be missing
        self.left_open: list[Message] = []  # offsets for the events that a crash left open
        self.notes: dict[str, str] = {}  # for other readers of the file
        self._file: HistoryFile | None = None
        self._unsaved: deque[Message] = deque()
        self._records: dict[tuple[object, ...], Message] = {}  # unsaved too; a later one takes the place of its like
        self._lock = threading.Lock()  # guards both
        self._querying = Worker("history queries", backlog=MAX_WAITING_QUERIES)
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
        records = [message for message in messages if message["type"] in RECORD_TYPES]
        if not events and not records:
            return
        with self._lock:
            for record in records:
                self._records[record["type"], record.get("id") or (record["stream"], record["start"])] = record
            while len(self._records) > BACKLOG:
                del self._records[next(iter(self._records))]
            self._unsaved.extend(events)
            self.last_seq = events[-1]["seq"] if events else self.last_seq
            while len(self._unsaved) > BACKLOG:
                self.pruned_through = self._unsaved.popleft()["seq"]
                self._dropped += 1
        if events and self._start_saving():
            wait([self._saving], SAVE_WAIT_SECONDS)

    async def keep_up(self, active: dict[str, Message]) -> None:
        """Tries again after a failure, prunes, and notes how long open events are known to have lasted."""
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            if not self._saving.done() and time.monotonic() - self._saving_since > HUNG_SECONDS:
                self._report("history", f"the disk under {self.path} does not answer")
            elif active or self._unsaved or self._is_failing or self._is_upkeep_due():
                self._start_saving()

    async def page(self, seq: int, limit: int) -> list[Message]:
        """The messages next after `seq`. Like the other coroutines, it raises DataError if the file fails."""
        return await self._run(self._worker, lambda: self._page(seq, limit))

    async def query[Result](self, ask: Callable[[HistoryReader], Result]) -> Result:
        """Runs on a thread and a connection of its own, so that a long one holds up no saving."""

        def on_own_connection() -> Result:
            assert self.path
            with open_history(self.path) as reader:
                return ask(reader)

        await self._run(self._worker, self._catch_up)
        if self.path:
            return await self._run(self._querying, on_own_connection)
        return await self._run(self._worker, lambda: ask(self._opened().reader))

    async def search(self, ask: Callable[[HistoryReader], list[Message]]) -> list[Message]:
        """What `ask` finds in the file, after what it finds among the messages that a failing disk has not taken."""

        def among_unsaved() -> list[Message]:
            with self._lock:
                unsaved = list(self._unsaved)
            with closing(HistoryFile(None)) as file:
                file.save(unsaved, {})
                return ask(file.reader)

        saved = await self.query(ask) if self._file else []
        return [*(await self._run(self._querying, among_unsaved) if self._is_failing else ()), *saved]

    async def save_verdict(self, event_id: str, verdict: str | None) -> Verdict | None:
        """None if there is no such event."""

        def save() -> Verdict | None:
            self._write_unsaved(self._opened(), last=False)
            return self._opened().save_verdict(event_id, verdict)

        return await self._run(self._worker, save)

    async def verdicts(self) -> list[Verdict]:
        return await self._run(self._worker, lambda: self._opened().verdicts())

    def close(self) -> Future[None]:
        return self._worker.submit(lambda: self._save(last=True))

    async def _run[Result](self, worker: Worker, job: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(HUNG_SECONDS):
                return await asyncio.wrap_future(worker.submit(job))
        except (Full, TimeoutError):
            raise DataError("the history does not answer in time; try again") from None
        except (DataError, sqlite3.Error) as error:
            if isinstance(cause := error.__context__ if isinstance(error, DataError) else error, sqlite3.Error):
                self._tell(problem := self._note(cause))
                raise DataError(problem) from None
            raise

    def _opened(self) -> HistoryFile:
        self._file = self._file or HistoryFile(self.path)
        return self._file

    def _catch_up(self) -> None:
        if self._unsaved or self._records:
            self._save()

    def _is_upkeep_due(self) -> bool:
        now = time.monotonic()
        with self._lock:
            kinds = {key[0] for key in self._records}
        is_stale = now - self._saving_since > LISTENING_SAVE_SECONDS
        return now >= self._next_prune or bool(kinds if is_stale else kinds - {"listening"})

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
        is_saved, problem = False, None
        try:
            file = self._opened()
            if not self.limits:
                self._settle_limits(file)
            self._write_unsaved(file, last)
            while self._unsaved:
                self._write_unsaved(file, last)
            is_saved = True
            if last:
                file.close()
            elif time.monotonic() >= self._next_prune:
                self._prune(file)
        except sqlite3.Error as error:
            problem = self._note(error)
        except SettingsError as error:  # found only now that the file can be opened
            problem = str(error)
        self._is_failing = not is_saved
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
            messages, records, last_seq = list(self._unsaved), dict(self._records), self.last_seq
        facts = {"last_seq": last_seq, "pruned_through": self.pruned_through, "alive": time.time(), "running": not last}
        file.save(messages, {**facts, **self.limits, **self.notes}, records.values())
        with self._lock:
            self._records = {key: each for key, each in self._records.items() if each is not records.get(key)}
            while self._unsaved and self._unsaved[0]["seq"] <= last_seq:
                self._unsaved.popleft()
            dropped, self._dropped = self._dropped, 0
        if dropped:
            log.warning("history: %d messages were lost while it could not be written", dropped)

    def _page(self, seq: int, limit: int) -> list[Message]:
        saved = self._file.after(seq, limit) if self._file else []
        with self._lock:
            unsaved = [each for each in self._unsaved if each["seq"] > seq]
        return [*saved, *unsaved][:limit]
