"""Shapes exact events into a sensor that is worth an alert: on once for a whole episode of sound."""

import math

from streamsed.reporting.bouts import continues, default_gap_seconds
from streamsed.service.settings import AlertSettings, MqttSettings


class Alert:
    """An episode is a bout: a run of events no more than `hold` apart.

    It is on once they add up to `min_duration`.
    """

    def __init__(self, settings: MqttSettings, label: str) -> None:
        own = settings.alerts.get(label, AlertSettings())
        holds = own.hold, settings.hold, default_gap_seconds(label)
        self._hold = next(hold for hold in holds if hold is not None)
        self._min_duration = (settings.min_duration if own.min_duration is None else own.min_duration) or 0.0
        self.is_on = False
        self._onset: float | None = None
        self._sounded_seconds = 0.0
        self._last_end = math.inf

    def begin(self, onset: float) -> None:
        self._onset, self._last_end = onset, math.inf

    def end(self, duration: float, now: float) -> None:
        self._onset, self._last_end = None, now
        self._sounded_seconds += duration

    def advance(self, now: float, scored_until: float) -> bool:
        """Says whether the episode goes on. `scored_until` is on the stream's clock, `now` on any steady one."""
        sounding = 0.0 if self._onset is None else max(0.0, scored_until - self._onset)
        goes_on = continues(self._last_end, now, self._hold)
        self.is_on = goes_on and (self.is_on or self._sounded_seconds + sounding >= self._min_duration)
        return goes_on
