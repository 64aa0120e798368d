"""Notices a source whose samples come at another rate than it declares. Its sounds reach the model at a wrong pitch."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

PARTS = 3
# Each part must be off by this share of a window: 15 % shows after one window, and 44.1 for 48 kHz after three.
OFF_SHARE = 0.05
MAX_BACKLOG_WINDOWS = 3


class _Mark(NamedTuple):
    instant: float
    audio_seconds: float


def _lead(first: _Mark, last: _Mark) -> float:
    return (last.audio_seconds - first.audio_seconds) - (last.instant - first.instant)


class Pace:
    """A burst or a stall puts one part of a window off. A wrong rate puts every part off, and the same way."""

    def __init__(self) -> None:
        self._marks: deque[_Mark] = deque()
        self._backlog = 0.0  # that a slow network held up, and may yet deliver faster than real time
        self._caught_up_at = -math.inf
        self._is_off = False

    def wrong_share(self, instant: float, audio_seconds: float, window_seconds: float) -> float | None:
        """The share of real time that arrives, if that is steadily wrong. Call it about once a second."""
        marks, last = self._marks, _Mark(instant, audio_seconds)
        if marks:
            self._backlog = min(max(0.0, self._backlog - _lead(marks[-1], last)), MAX_BACKLOG_WINDOWS * window_seconds)
            if self._backlog > OFF_SHARE * window_seconds and _lead(marks[-1], last) > 0:
                self._caught_up_at = instant
        marks.append(last)
        while len(marks) > 1 and instant - marks[1].instant >= PARTS * window_seconds:
            marks.popleft()
        least = OFF_SHARE * window_seconds / (2 if self._is_off else 1)
        share = self._over(window_seconds, least) or self._over(PARTS * window_seconds, least)
        self._is_off = share is not None
        return share

    def _over(self, seconds: float, least_lead: float) -> float | None:
        marks, last = self._marks, self._marks[-1]
        if last.instant - marks[0].instant < seconds:
            return None
        instants = (last.instant - seconds * part / PARTS for part in range(PARTS, 0, -1))
        edges = [*(next(mark for mark in reversed(marks) if mark.instant <= each) for each in instants), last]
        leads = [_lead(*pair) for pair in pairwise(edges)]
        if (min(leads) > least_lead and self._caught_up_at < edges[0].instant) or max(leads) < -least_lead:
            return 1 + sum(leads) / (last.instant - edges[0].instant)
        return None
