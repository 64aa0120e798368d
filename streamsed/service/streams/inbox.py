"""The bounded queue between one source and detection."""

import math
import threading
import time
from dataclasses import dataclass

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.errors import AudioError
from streamsed.service.settings import StreamSettings
from streamsed.service.streams.bridging import Bridging
from streamsed.service.streams.clock import StreamClock

CAPACITY_SECONDS = 4.0
# A full inbox is no fault in itself: servers send a burst to a new listener. It is when nobody came for this long.
MAX_WAIT_SECONDS = 2.0


def adjusted(block: Block, settings: StreamSettings) -> Block:
    """With the stream's channel and gain. Raises AudioError for audio that detection cannot take."""
    samples, channel, channels = block.samples, settings.channel, block.samples.shape[1]
    if not MIN_SAMPLE_RATE <= block.sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(f"its rate is {block.sample_rate} Hz; use {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz")
    if channels < channel if channel else channels > MAX_CHANNELS:
        raise AudioError(f"set `channel` to one of the {channels} that it has, counted from 1")
    if channel:
        samples = samples[:, channel - 1 : channel]
    if settings.gain_db:
        samples = samples * np.float32(10 ** (settings.gain_db / 20))
    return block if samples is block.samples else block._replace(samples=samples)


@dataclass(frozen=True)
class Interruption:
    state: str
    detail: str
    is_fault: bool = True


class Inbox:
    """Any thread may put; detection takes. Blocks come out on the stream's clock."""

    def __init__(self, settings: StreamSettings, can_wait: bool, wake: threading.Event) -> None:
        self.settings = settings
        self.timeout_seconds = settings.timeout
        self.clock = StreamClock(settings.timeout, trusts_timestamps=can_wait)
        self.is_closed = False  # its stream has left the settings
        self.last_arrival = time.monotonic()
        self.received_seconds = 0.0
        self.skipped_seconds = 0.0  # that the source never sent
        self.overflowed_seconds = 0.0  # that detection was too slow for
        self.blocked_at = -math.inf  # when a pipe last had to wait for detection
        self._can_wait, self._wake = can_wait, wake
        self._bridging = Bridging()
        self._room = threading.Condition(threading.Lock())
        self._items: list[Block | Interruption] = []
        self._seconds = 0.0
        self._first_arrival = 0.0

    @property
    def is_full(self) -> bool:
        return self._seconds >= CAPACITY_SECONDS

    def expect_pauses(self, seconds: float) -> None:
        """Of a source that sends in bursts."""
        self.timeout_seconds = self.clock.window_seconds = self.settings.timeout + seconds

    def seconds_to_wait(self) -> float:
        """How long `put` would wait at most, for a caller that must not be blocked."""
        return max(0.0, self._first_arrival + MAX_WAIT_SECONDS - time.monotonic()) if self.is_full else 0.0

    def put(self, block: Block) -> None:
        if self.is_closed or not len(block.samples):
            return
        block = adjusted(block, self.settings)
        with self._room:
            if self.is_full:
                self._make_room()
                if self._can_wait:
                    self.blocked_at = time.monotonic()
            self.last_arrival = time.monotonic()
            placed, skipped = self.clock.place(block, self.last_arrival)
            self.received_seconds += block.seconds
            self.skipped_seconds += skipped
            placed = self._bridging.bridged(placed, skipped)
            if not self._seconds:
                self._first_arrival = self.last_arrival
            self._items.append(placed)
            self._seconds += placed.seconds
        if not self._wake.is_set():
            self._wake.set()

    def interrupt(self, state: str, detail: str, is_fault: bool = True) -> None:
        with self._room:
            self.clock.interrupt()
            if self._items and isinstance(self._items[-1], Interruption):
                self._items.pop()
            self._items.append(Interruption(state, detail, is_fault))
        self._wake.set()

    def take(self) -> list[Block | Interruption]:
        if not self._items:
            return []
        with self._room:
            items, self._items, self._seconds = self._items, [], 0.0
            self._room.notify()
        return items

    def _make_room(self) -> None:
        if not self._room.wait_for(lambda: not self.is_full, None if self._can_wait else self.seconds_to_wait()):
            # The oldest audio goes: news of the present is worth more than catching up.
            self.overflowed_seconds += self._seconds
            self._items = [item for item in self._items if isinstance(item, Interruption)]
            del self._items[:-1]
            self._seconds = 0.0
