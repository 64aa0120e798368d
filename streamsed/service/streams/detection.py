"""The one thread that runs the models: each tick steps every stream that has audio, in one batch a model."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from streamsed.audio.sources import BLOCK_SECONDS
from streamsed.detection.engine import Engine
from streamsed.service.messages import Message
from streamsed.service.streams.stream import LiveStream, Step, StepResult

# A little under a microphone's block, so that its audio never waits, while many streams gather into one batch.
TICK_SECONDS = 0.85 * BLOCK_SECONDS
IDLE_TICK_SECONDS = 0.5


class Detection:
    """`deliver` is called on the detection thread, with each tick's messages and with all that it heard."""

    def __init__(
        self,
        streams: Sequence[LiveStream],
        wake: threading.Event,
        deliver: Callable[[list[Message], list[StepResult]], None],
        timed: Callable[[float], None],
    ) -> None:
        self.streams, self._wake, self._deliver, self._timed = streams, wake, deliver, timed
        self.expects_streams = False  # more are about to be added to `streams`, which any thread may replace
        self._stopping = False
        self.ticks = 0

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def run(self) -> None:
        """Returns once every stream has ended."""
        for stream in self.streams:
            stream.inbox.last_arrival = time.monotonic()  # the watchdog does not count our own start
        while (self.expects_streams and not self._stopping) or any(
            each.health.state != "ended" for each in self.streams
        ):
            self._wake.wait(IDLE_TICK_SECONDS)
            self._wake.clear()
            began = time.monotonic()
            is_behind = any(stream.inbox.is_full for stream in self.streams)
            self.tick()
            if not self._stopping and not is_behind:
                time.sleep(max(0.0, began + TICK_SECONDS - time.monotonic()))

    def tick(self) -> None:
        self.ticks += 1
        now, last = time.monotonic(), self._stopping
        busy = [stream for stream in self.streams if stream.collect(now, last)]
        # One round, unless a stream broke off or began again during this tick.
        while busy:
            messages: list[Message] = []
            batches: dict[Engine, dict[LiveStream, Step]] = defaultdict(dict)
            for stream in busy:
                if step := stream.next_step(messages):
                    batches[step.run.engine][stream] = step
            results = [each for engine, steps in batches.items() for each in self._step(engine, steps, messages)]
            if messages or results:
                self._deliver(messages, results)
            busy = [each.stream for each in results]

    def _step(self, engine: Engine, steps: dict[LiveStream, Step], messages: list[Message]) -> list[StepResult]:
        began = time.perf_counter()
        updates = engine.step(
            {step.run.stream: step.block.samples for step in steps.values() if step.block},
            ending=[step.run.stream for step in steps.values() if not step.block],
        )
        self._timed(time.perf_counter() - began)
        return [stream.absorb(step, updates[step.run.stream], messages) for stream, step in steps.items()]
