"""One named stream as the detection thread sees it: audio and interruptions in, messages out."""

import threading
import time
import uuid
from collections import deque
from typing import NamedTuple

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.detection.engine import Engine, Stream
from streamsed.detection.events import Event, Update
from streamsed.detection.options import StreamOptions
from streamsed.service.inputs import Input
from streamsed.service.messages import Message, utc_of_instant, utc_text
from streamsed.service.streams.health import Health, HealthMonitor
from streamsed.service.streams.inbox import Inbox, Interruption

SHUTDOWN = Interruption("ended", "shutting down")
PAUSE = Interruption("paused", "")


class Step(NamedTuple):
    """Audio for the engine or, with no block, the end of its run."""

    run: Stream
    block: Block | None
    reason: str = "ended"  # given to the events that this step closes


class LiveStream:
    """Other threads may read its attributes, use its inbox and call `set_enabled`."""

    def __init__(self, given: Input, engine: Engine, options: StreamOptions, wake: threading.Event) -> None:
        self.name, self.settings, self.source = given.name, given.settings, given.source
        self.engine, self._options = engine, options
        self.model_channels = max(member.front_end.channels for member in engine.model.card.members)
        if self.source:
            self.source.model_channels = self.model_channels
        probe = engine.open(engine.model.sample_rate, options)
        self.labels, self.thresholds = probe.labels, probe.thresholds
        self.inbox = Inbox(self.settings, bool(self.source and self.source.can_wait), wake)
        self.enabled = threading.Event()
        if self.settings.enabled:
            self.enabled.set()
        self.audio_seconds = 0.0
        self.reconnects = 0
        self.scored_until = 0.0
        self.last_block: Block | None = None
        self.last_update: Update | None = None
        self.health = Health("connecting", None, "" if self.source else "waiting for a sender")
        self._monitor = HealthMonitor(self.inbox)
        self._pending: deque[Block | Interruption] = deque()
        self._run: Stream | None = None  # the engine's stream for the present unbroken stretch of audio
        self._open: dict[str, tuple[str, float]] = {}  # by label: the event's id and the instant that it began
        self._was_quiet = False

    @property
    def level_dbfs(self) -> float:
        update = self.last_update
        return float(update.levels_dbfs.max()) if update and self.health.hears else float("-inf")

    def set_enabled(self, enabled: bool) -> None:
        if enabled and not self.enabled.is_set():
            self.inbox.last_arrival = time.monotonic()
            self.enabled.set()
        elif not enabled:
            self.enabled.clear()

    def status(self, health: Health | None = None) -> Message:
        state, problem, detail = health or self.health
        message = {"type": "status", "stream": self.name, "state": state, "detail": detail}
        return {**message, "problem": problem, "time": utc_text(time.time())}

    def collect(self, now: float, last: bool) -> bool:
        """Takes what has arrived, and says whether there is anything to do."""
        state, enabled = self.health.state, self.enabled.is_set()
        if state == "ended":
            return False
        quiet = now - self.inbox.last_arrival > self.inbox.timeout_seconds
        # Twice running, or a machine that wakes from sleep would find every stream dead before it could speak.
        if quiet and self._was_quiet and enabled and (self.health.hears or state == "connecting"):
            cause = "timed out: no audio" if self.source or self.health.hears else "no sender at /ingest"
            self.inbox.interrupt("lost", f"{cause} for {self.inbox.timeout_seconds:g} s")
        self._was_quiet = quiet
        items = self.inbox.take()
        if not enabled:
            ends = [item for item in items if isinstance(item, Interruption) and item.state == "ended"]
            items = [*ends] if ends or state == "paused" else [PAUSE]
        elif state == "paused":
            items.insert(0, Interruption("connecting", "resumed"))
        self._pending.extend(items)
        if last:
            self._pending.append(SHUTDOWN)
        return bool(self._pending)

    def next_step(self, messages: list[Message]) -> Step | None:
        while self._pending and self.health.state != "ended":
            item = self._pending[0]
            if self._run and not (isinstance(item, Block) and self.last_block and item.follows(self.last_block)):
                run, self._run = self._run, None
                return Step(run, None, _reason(item))
            self._pending.popleft()
            if isinstance(item, Interruption):
                self._monitor.restart()
                self._report(Health(item.state, None, item.detail), messages)
                continue
            self.last_block = block = self._joined(item)
            self.audio_seconds += block.seconds
            self._report(self._monitor.hear(block), messages)
            self._run = self._run or self.engine.open(block.sample_rate, self._options, block.start_seconds)
            return Step(self._run, block)
        return None

    def absorb(self, step: Step, update: Update, messages: list[Message]) -> None:
        if len(update.scores):
            self.last_update, self.scored_until = update, float(update.edges[-1])
        messages.extend(self._announce(event, step.reason) for event in update.events)

    def _joined(self, first: Block) -> Block:
        blocks = [first]
        while self._pending and isinstance(item := self._pending[0], Block) and item.follows(blocks[-1]):
            blocks.append(item)
            self._pending.popleft()
        return first if len(blocks) == 1 else first._replace(samples=np.concatenate([each.samples for each in blocks]))

    def _report(self, health: Health, messages: list[Message]) -> None:
        if health is self.health:
            return
        # A problem's figures change all the time; a new cause of a loss is news.
        is_news = health[:2] != self.health[:2] or (not health.problem and health.detail != self.health.detail)
        self.health = health
        if is_news:
            messages.append(self.status())

    def _announce(self, event: Event, reason: str) -> Message:
        clock = self.inbox.clock
        if event.offset is None:
            event_id, instant = self._open[event.label] = uuid.uuid4().hex, clock.instant(event.onset)
            ending = {}
        else:
            event_id, began = self._open.pop(event.label)
            instant = max(began, clock.instant(event.offset))
            ending = {"offset": round(event.offset, 3), "reason": reason}
        return {
            "type": "offset" if ending else "onset",
            "seq": None,  # the hub's to give
            "id": event_id,
            "stream": self.name,
            "label": event.label,
            "onset": round(event.onset, 3),
            **ending,
            "time": utc_of_instant(instant),
            "detected": utc_text(time.time()),
            "score": round(event.score, 3),
            "level_dbfs": round(event.level_dbfs, 1),
        }


def _reason(item: Block | Interruption) -> str:
    if item is SHUTDOWN:
        return "shutdown"
    return "ended" if isinstance(item, Interruption) and item.state == "ended" else "stream_lost"
