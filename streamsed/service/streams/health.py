"""Judges whether a stream that is delivering audio is heard in full."""

from collections import deque
from typing import NamedTuple

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.audio.sources import DEFAULT_TIMEOUT_SECONDS
from streamsed.service.streams.inbox import Inbox
from streamsed.service.streams.pace import Pace

SILENT_SECONDS = 60.0
WINDOW_SECONDS = 10.0
SLOW_SHARE, RECOVERED_SHARE = 0.9, 0.95


class Health(NamedTuple):
    """A stream's state, and what is wrong with it."""

    state: str
    problem: str | None = None  # a word for programs; a new status is sent only when this or the state changes
    detail: str = ""
    is_expected: bool = False  # no audio, but nothing has failed: a file has ended, or there is no sender

    @property
    def hears(self) -> bool:
        """A stream that is `lost` with a problem is lost only in part, and detection goes on."""
        return self.state in ("live", "silent") or self.problem in ("slow", "fast", "overloaded")


class _Reading(NamedTuple):
    instant: float
    received: float
    skipped: float
    overflowed: float


def _read(inbox: Inbox) -> _Reading:
    # Taken at an arrival, so that a source that sends in bursts is measured from burst to burst.
    return _Reading(inbox.last_arrival, inbox.received_seconds, inbox.skipped_seconds, inbox.overflowed_seconds)


class HealthMonitor:
    """Follows one stream's inbox, and gives its state with each block."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._readings: deque[_Reading] = deque()
        self._pace = Pace()
        self._constant_seconds = 0.0
        self._health = Health("live")
        self._overflow_seen = 0.0

    def restart(self) -> None:
        self._readings.clear()
        self._pace = Pace()
        self._health = Health("live")

    def hear(self, block: Block) -> Health:
        samples = block.samples
        with np.errstate(invalid="ignore"):
            # Written so that NaN counts as constant. The first test settles nearly every block.
            varies = abs(samples[0, 0] - samples[-1, 0]) > 0 or (np.abs(samples - samples[0]) > 0).any()
        self._constant_seconds = 0.0 if varies else self._constant_seconds + block.seconds
        if not self._readings or self._inbox.last_arrival - self._readings[-1].instant >= 1:
            self._health = self._judge_delivery()
        if self._constant_seconds >= SILENT_SECONDS and self._health.state == "live":
            return Health("silent", None, "a minute of constant samples; check that the microphone is not muted")
        return self._health

    def _judge_delivery(self) -> Health:
        # A source that is allowed longer pauses sends longer bursts, and one burst must not pass for a shortfall.
        window_seconds = WINDOW_SECONDS + 10 * max(0.0, self._inbox.timeout_seconds - DEFAULT_TIMEOUT_SECONDS)
        last = _read(self._inbox)
        if not self._readings:
            self._readings.append(last._replace(overflowed=self._overflow_seen))
        self._readings.append(last)
        self._overflow_seen = last.overflowed
        while last.instant - self._readings[1].instant >= window_seconds:
            self._readings.popleft()
        span, received, skipped, overflowed = (new - old for new, old in zip(last, self._readings[0], strict=True))
        share = self._pace.wrong_share(last.instant, last.received + last.skipped, window_seconds)
        if overflowed:
            detail = (
                f"detection fell behind, and dropped {overflowed:.1f} s of audio; run fewer streams on this machine"
            )
            return Health("lost", "overloaded", detail)
        enough = RECOVERED_SHARE if self._health.problem == "slow" else SLOW_SHARE
        if span - received > (1 - enough) * max(span, window_seconds):
            share = received / span
        if share is not None and share < 1:
            detail = f"only {share:.0%} of real time arrives; check the network and the declared sample rate"
            return Health("lost", "slow", detail)
        # A pipe that is filled as fast as it is read carries a recording, which has no pace to keep.
        if share and last.instant - self._inbox.blocked_at > window_seconds:
            detail = f"{share:.0%} of real time arrives; check the declared sample rate, channels and encoding"
            return Health("lost", "fast", detail)
        if skipped:
            return Health("live", "gaps", f"{skipped:.1f} s of audio never arrived")
        return Health("live")
