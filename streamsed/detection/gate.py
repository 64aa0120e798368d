"""Marks the events that are to be held back. Only an event that might be has to wait for that to be decided."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from streamsed.detection.events import Event
from streamsed.detection.recent_frames import RecentFrames

NEVER_HELD_BACK = "smoke_alarm"
# An event is judged by the frames up to this long after its onset, and again at this interval while it is held back.
JUDGE_SECONDS = 0.24
# An offset comes after a gap. Waiting that out makes the result the same however the audio is cut into steps.
GAP_SECONDS = 0.5


class Reason(NamedTuple):
    """Why an event is held back."""

    name: str
    by: str | None = None  # the correction or the label that does it
    patience_seconds: float = 0.0  # for which it may cease to apply before the rest of the event is let through


class Judge(Protocol):
    def may_hold_back(self, event: Event) -> bool:
        """Whether anything could, going by its onset alone."""

    def find_reason(self, event: Event, frames: RecentFrames, seconds: float) -> Reason | None:
        """Judges the event at that time on the stream's clock."""


@dataclass(slots=True)
class _Passage:
    """An event on its way through."""

    opened: Event
    closed: Event | None = None
    is_announced: bool = False
    is_remainder: bool = False  # of an event whose first part has been closed
    reason: Reason | None = None
    judged_at: float = 0.0
    applied_at: float = 0.0  # when there last was a reason


def _marked(event: Event, reason: Reason | None) -> Event:
    return replace(event, held_back=reason.name, held_back_by=reason.by) if reason else event


class HoldBackGate:
    """A held-back event that turns into another sound is closed, and its remainder becomes an ordinary event."""

    def __init__(self, judge: Judge, frames: RecentFrames) -> None:
        self._judge, self._frames = judge, frames
        self._queues: dict[str, deque[_Passage]] = defaultdict(deque)

    def push(self, events: Iterable[Event], ended: bool) -> list[Event]:
        """Takes the decoder's events, once `frames` has those of the same step."""
        out: list[Event] = []
        for event in events:
            if event.offset is None:
                self._queues[event.label].append(_Passage(event))
            else:
                self._queues[event.label][-1].closed = event
            # This keeps the order of the labels. An event that is held back first needs its offset, if that has come.
            self._advance(event.label, ended, out, while_ordinary=True)
        for label in list(self._queues):
            self._advance(label, ended, out)
        return out

    def judge_again(self, label: str) -> list[Event]:
        """Closes the label's ordinary event, if one is open. Its remainder is judged as a new event."""
        passage = self._queues[label][0] if label in self._queues else None
        if not passage or not passage.is_announced or passage.reason or label == NEVER_HELD_BACK:
            return []
        return [self._split(passage, max(passage.opened.onset, round(self._frames.until, 3)))]

    def _advance(self, label: str, ended: bool, out: list[Event], while_ordinary: bool = False) -> None:
        queue = self._queues[label]
        while queue and self._is_through(queue[0], ended, out, while_ordinary):
            queue.popleft()
        if not queue:
            del self._queues[label]

    def _is_through(self, passage: _Passage, ended: bool, out: list[Event], while_ordinary: bool) -> bool:
        while passage.is_announced or self._announce(passage, ended, out):
            closed, at = passage.closed, passage.judged_at + JUDGE_SECONDS
            if not passage.reason or (closed and passage.judged_at >= (closed.offset or 0)):
                if closed:
                    onset = passage.opened.onset if passage.is_remainder else closed.onset
                    closed = replace(closed, onset=onset, offset=max(onset, closed.offset or 0))
                    out.append(_marked(closed, passage.reason))
                return bool(closed)
            is_due = (ended and closed) or self._frames.until >= at + (0 if closed else GAP_SECONDS)
            if while_ordinary or not is_due:
                break
            passage.judged_at = at
            if self._judge.find_reason(passage.opened, self._frames, at):
                passage.applied_at = at
            elif at - passage.applied_at > passage.reason.patience_seconds:
                out.append(self._split(passage, round(passage.applied_at, 3)))
        return False

    def _announce(self, passage: _Passage, ended: bool, out: list[Event]) -> bool:
        event = passage.opened
        if event.label != NEVER_HELD_BACK and self._judge.may_hold_back(event):
            at = event.onset + JUDGE_SECONDS
            if self._frames.until < at and not ended:
                return False
            passage.reason = self._judge.find_reason(event, self._frames, at)
            passage.judged_at = passage.applied_at = at
        passage.is_announced = True
        out.append(_marked(event, passage.reason))
        return True

    @staticmethod
    def _split(passage: _Passage, seconds: float) -> Event:
        """Gives the offset of the first part."""
        first_part = _marked(replace(passage.opened, offset=seconds), passage.reason)
        passage.opened, passage.reason = replace(passage.opened, onset=seconds), None
        passage.is_announced, passage.is_remainder = False, True
        return first_part
