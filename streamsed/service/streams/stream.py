"""One named stream as the detection thread sees it: audio and interruptions in, messages out."""

import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.detection.corrections import Corrections
from streamsed.detection.events import Update
from streamsed.detection.loudness import Levels
from streamsed.service.inputs import Input
from streamsed.service.messages import Message, utc_text
from streamsed.service.streams.health import Health, HealthMonitor
from streamsed.service.streams.inbox import Inbox, Interruption
from streamsed.service.streams.recent_audio import RecentAudio
from streamsed.service.streams.run import DetectionRun
from streamsed.service.streams.setup import StreamSetup

# Of audio: how often the running level is measured, and the time of listening noted.
LEVEL_SECONDS = 10.0
SHUTDOWN = Interruption("ended", "shutting down", is_fault=False)
RETIREMENT = Interruption("ended", "its settings were changed or removed", is_fault=False)
PAUSE = Interruption("paused", "")


class Step(NamedTuple):
    """Audio for the engine or, with no block, the end of its run."""

    run: DetectionRun
    block: Block | None
    reason: str = "ended"  # given to the events that this step closes


class StepResult(NamedTuple):
    """What one step heard. The columns of the update's scores are the setup's labels."""

    stream: "LiveStream"
    block: Block | None
    update: Update
    setup: StreamSetup


class LiveStream:
    """Other threads may read its attributes, use its inbox, set `corrections`, and call the methods up to `status`."""

    def __init__(self, given: Input, setup: StreamSetup, wake: threading.Event) -> None:
        self.name, self.settings, self.source = given.name, given.settings, given.source
        self.setup, self._wake = setup, wake
        self.corrections: Corrections | None = None
        if self.source:
            self.source.model_channels = setup.model.channels
        self.inbox = Inbox(self.settings, bool(self.source and self.source.can_wait), wake)
        self.enabled = threading.Event()
        if setup.enabled:
            self.enabled.set()
        self.audio_seconds = 0.0
        self.reconnects = 0
        self.scored_until = 0.0
        self.last_block: Block | None = None
        self.last_result: StepResult | None = None  # that had scores
        self.levels: Levels | None = None  # of the last LEVEL_SECONDS
        self.recent_audio = RecentAudio()
        self.health = Health("connecting", None, "" if self.source else "waiting for a sender")
        self._monitor = HealthMonitor(self.inbox)
        self._pending: deque[Block | Interruption] = deque()
        self._run: DetectionRun | None = None
        self._to_judge_again: deque[str] = deque()
        self._next_level_seconds = 0.0
        self._was_quiet = self._was_enabled = False

    @property
    def labels(self) -> tuple[str, ...]:
        return self.setup.labels

    @property
    def level_dbfs(self) -> float:
        result = self.last_result
        return float(result.update.levels_dbfs.max()) if result and self.health.hears else float("-inf")

    def configure(self, setup: StreamSetup) -> None:
        """It holds for all audio that detection has not yet taken."""
        earlier, self.setup = self.setup, setup
        if setup.enabled != earlier.enabled:
            self.set_enabled(setup.enabled)

    def set_enabled(self, enabled: bool) -> None:
        if enabled and not self.enabled.is_set():
            self.inbox.last_arrival = time.monotonic()
            self.enabled.set()
        elif not enabled:
            self.enabled.clear()
        self._wake.set()

    def judge_again(self, label: str) -> None:
        """Has the label's open event judged anew."""
        self._to_judge_again.append(label)

    def retire(self) -> None:
        self.inbox.is_closed, self._was_enabled = True, self.enabled.is_set()
        self._wake.set()

    def succeed(self, earlier: "LiveStream") -> None:
        """Takes over the clock of a retired stream of the same name, and a pause that no setting has lifted."""
        self.inbox.clock.go_on_from(earlier.inbox.clock)
        if self.setup.enabled == earlier.setup.enabled:
            self.set_enabled(earlier._was_enabled)

    def status(self, health: Health | None = None) -> Message:
        state, problem, detail, is_expected = health or self.health
        message = {"type": "status", "stream": self.name, "state": state, "detail": detail}
        return {**message, "problem": problem, "expected": is_expected, "time": utc_text(time.time())}

    def collect(self, now: float, last: bool) -> bool:
        """Takes what has arrived, and says whether there is anything to do."""
        state, enabled = self.health.state, self.enabled.is_set()
        if state == "ended":
            return False
        quiet = now - self.inbox.last_arrival > self.inbox.timeout_seconds
        # Twice running, or a machine that wakes from sleep would find every stream dead before it could speak.
        if quiet and self._was_quiet and enabled and (self.health.hears or state == "connecting"):
            is_fault = bool(self.source or self.health.hears)
            cause = "timed out: no audio" if is_fault else "no sender at /ingest"
            self.inbox.interrupt("lost", f"{cause} for {self.inbox.timeout_seconds:g} s", is_fault)
        self._was_quiet = quiet
        items = self.inbox.take()
        if not enabled:
            ends = [item for item in items if isinstance(item, Interruption) and item.state == "ended"]
            items = [*ends] if ends or state == "paused" else [PAUSE]
        elif state == "paused":
            items.insert(0, Interruption("connecting", "resumed"))
        self._pending.extend(items)
        if last or self.inbox.is_closed:
            self._pending.append(SHUTDOWN if last else RETIREMENT)
        return bool(self._pending)

    def next_step(self, messages: list[Message]) -> Step | None:
        while self._pending and self.health.state != "ended":
            item, setup, run = self._pending[0], self.setup, self._run
            is_unbroken = isinstance(item, Block) and self.last_block and item.follows(self.last_block)
            if run and (not is_unbroken or (setup is not run.setup and setup.needs_new_run(run.setup))):
                self._run = None
                return Step(run, None, "ended" if is_unbroken else _reason(item))
            self._pending.popleft()
            if isinstance(item, Interruption):
                self._monitor.restart()
                self.levels, self.recent_audio = None, RecentAudio()
                is_expected = item.state in ("lost", "ended") and not item.is_fault
                self._report(Health(item.state, None, item.detail, is_expected), messages)
                continue
            self.last_block = block = self._joined(item)
            self.audio_seconds += block.seconds
            self.recent_audio.add_for_teaching(block)
            self._report(self._monitor.hear(block), messages)
            return Step(self._run_for(block, setup, messages), block)
        return None

    def absorb(self, step: Step, update: Update, messages: list[Message]) -> StepResult:
        run = step.run
        result = StepResult(self, step.block, run.absorb(update, self.corrections, step.reason, messages), run.setup)
        if len(update.scores):
            self.last_result, self.scored_until = result, update.clock.at(update.first_frame + len(update.scores))
        if not step.block:
            messages.append(run.record_listening(self.scored_until))
        elif step.block.end_seconds >= self._next_level_seconds:
            self._next_level_seconds = step.block.end_seconds + LEVEL_SECONDS
            self.levels = run.stream.recent_levels(LEVEL_SECONDS)
            messages.append(run.record_listening(step.block.end_seconds))
        return result

    def _run_for(self, block: Block, setup: StreamSetup, messages: list[Message]) -> DetectionRun:
        if not self._run:
            self._run = DetectionRun(self.name, setup, self.inbox.clock, block)
            self._next_level_seconds = block.start_seconds + 1
            self._to_judge_again.clear()
        elif setup is not self._run.setup:
            self._run.adopt(setup, block.start_seconds, messages)
        while self._to_judge_again:
            self._run.judge_again([self._to_judge_again.popleft()], messages)
        return self._run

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


def _reason(item: Block | Interruption) -> str:
    if item is SHUTDOWN or item is RETIREMENT:
        return "shutdown"
    return "ended" if isinstance(item, Interruption) and item.state == "ended" else "stream_lost"
