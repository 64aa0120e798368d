"""The one thread that runs the models: each tick steps every stream that has audio, in one batch a model."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamsed.audio.blocks import Block
from streamsed.audio.sources import BLOCK_SECONDS
from streamsed.detection.engine import Engine
from streamsed.detection.events import Update
from streamsed.service.messages import Message
from streamsed.service.streams.stream import LiveStream, Step

# A little under a microphone's block, so that its audio never waits, while many streams gather into one batch.
TICK_SECONDS = 0.85 * BLOCK_SECONDS
IDLE_TICK_SECONDS = 0.5


class StepResult(NamedTuple):
    stream: LiveStream
    block: Block | None
    update: Update


class Detection:
    """`deliver` is called on the detection thread, with each tick's messages and with all that it heard."""

    def __init__(
        self,
        streams: Sequence[LiveStream],
        wake: threading.Event,
        deliver: Callable[[list[Message], list[StepResult]], None],
        timed: Callable[[float], None],
    ) -> None:
        self._streams, self._wake, self._deliver, self._timed = streams, wake, deliver, timed
        self._stopping = False
        self.ticks = 0

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def run(self) -> None:
        """Returns once every stream has ended."""
        for stream in self._streams:
            stream.inbox.last_arrival = time.monotonic()  # the watchdog does not count our own start
        while any(stream.health.state != "ended" for stream in self._streams):
            self._wake.wait(IDLE_TICK_SECONDS)
            self._wake.clear()
            began = time.monotonic()
            is_behind = any(stream.inbox.is_full for stream in self._streams)
            self.tick()
            if not self._stopping and not is_behind:
                time.sleep(max(0.0, began + TICK_SECONDS - time.monotonic()))

    def tick(self) -> None:
        self.ticks += 1
        now, last = time.monotonic(), self._stopping
        busy = [stream for stream in self._streams if stream.collect(now, last)]
        # One round, unless a stream broke off or began again during this tick.
        while busy:
            messages: list[Message] = []
            batches: dict[Engine, dict[LiveStream, Step]] = defaultdict(dict)
            for stream in busy:
                if step := stream.next_step(messages):
                    batches[stream.engine][stream] = step
            results = [each for engine, steps in batches.items() for each in self._step(engine, steps, messages)]
            if messages or results:
                self._deliver(messages, results)
            busy = [each.stream for each in results]

    def _step(self, engine: Engine, steps: dict[LiveStream, Step], messages: list[Message]) -> list[StepResult]:
        began = time.perf_counter()
        updates = engine.step(
            {step.run: step.block.samples for step in steps.values() if step.block},
            ending=[step.run for step in steps.values() if not step.block],
        )
        self._timed(time.perf_counter() - began)
        for stream, step in steps.items():
            stream.absorb(step, updates[step.run], messages)
        return [StepResult(stream, step.block, updates[step.run]) for stream, step in steps.items()]
