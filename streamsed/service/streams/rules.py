"""Finds the reason, if there is one, for which a stream holds an event back."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from datetime import datetime

from streamsed.detection.corrections import Corrections
from streamsed.detection.events import Event
from streamsed.detection.gate import Reason
from streamsed.detection.recent_frames import RecentFrames
from streamsed.service.settings import Rule
from streamsed.service.streams.setup import StreamSetup

# Talk and music have pauses, in which the TV is still on.
MASK_SECONDS = 2.0
KEPT_SPANS = 32
NO_RULE = Rule()


class StreamJudge:
    """The judge of a stream's HoldBackGate: its muted labels, its rules and its corrections, in that order."""

    def __init__(self, setup: StreamSetup) -> None:
        self.setup = setup
        self.corrections: Corrections | None = None
        self._heard: dict[str, deque[list[float]]] = defaultdict(lambda: deque(maxlen=KEPT_SPANS))

    def note(self, events: Iterable[Event]) -> None:
        """Takes the decoder's events, to know which labels are being heard."""
        for event in events:
            if event.offset is None:
                self._heard[event.label].append([event.onset, math.inf])
            else:
                self._heard[event.label][-1][1] = event.offset

    def may_hold_back(self, event: Event) -> bool:
        rule = self.setup.rules.get(event.label, NO_RULE)
        return bool(
            event.label in self.setup.muted
            or rule.not_while
            or self._is_quiet_now(rule)
            or (rule.min_level_dbfs is not None and event.level_dbfs < rule.min_level_dbfs)
            or (self.corrections and self.corrections.may_hold_back(event))
        )

    def find_reason(self, event: Event, frames: RecentFrames, seconds: float) -> Reason | None:
        rule = self.setup.rules.get(event.label, NO_RULE)
        if event.label in self.setup.muted:
            return Reason("muted")
        if self._is_quiet_now(rule):
            return Reason("quiet_hours")
        for label in rule.not_while:
            if any(onset <= seconds <= offset + MASK_SECONDS for onset, offset in self._heard[label]):
                return Reason("not_while", label)
        least = rule.min_level_dbfs
        if least is not None and max(event.level_dbfs, frames.peak_level(event.onset, seconds)) < least:
            return Reason("min_level")
        return self.corrections.find_reason(event, frames, seconds) if self.corrections else None

    def _is_quiet_now(self, rule: Rule) -> bool:
        return bool(rule.quiet_hours) and rule.is_quiet_at(datetime.fromtimestamp(time.time(), self.setup.zone))
