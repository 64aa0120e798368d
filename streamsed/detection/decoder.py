"""Turns frame scores into events: a threshold with hysteresis, a minimum length, gap merging and early onsets."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.events import Event
from streamsed.detection.features import SILENCE_DBFS

Decided = list[tuple[int, Event]]  # each event, after the frame that settled it


class _ClassDecoder:
    """Follows one class through runs of frames that are all on the same side of each threshold."""

    def __init__(self, label: str, settings: DecoderSettings, clock: Clock, early_lead: int) -> None:
        self._label, self._clock, self._lead = label, clock, early_lead
        self._min_frames = max(1, round(settings.min_seconds / clock.frame_seconds))
        self._gap_frames = round(settings.gap_seconds / clock.frame_seconds)
        self._lasting_frames = round(settings.lasting_seconds / clock.frame_seconds)
        # An early threshold may lie below the class's own. Its scores are then drawn towards 1, to the same scale.
        self._early_scale = min(1.0, (1 - settings.threshold) / max(1e-6, 1 - settings.early_threshold))
        self._reset()

    def _on_own_scale(self, early_score: float) -> float:
        return 1 - (1 - float(early_score)) * self._early_scale

    def _reset(self) -> None:
        self.busy = False
        self._first: int | None = None  # the frames above the release level so far are _first up to _stop
        self._stop = 0
        self._sure = False  # one of them passed the threshold
        self._announced: int | None = None  # the onset that was sent
        self._expected_stop = 0  # after an early onset: how far on the early scores heard it
        self._peak, self._level = 0.0, SILENCE_DBFS

    @property
    def has_lasted(self) -> bool:
        first = None if self._announced is None else self._first
        return first is not None and self._stop - first >= self._lasting_frames

    def held(self, start: int, scores: Floats, levels: Floats, sure: bool, early: Floats | None) -> Decided:
        """A run above the release level. `early` holds its early scores if they are above their threshold."""
        self.busy, self._sure, self._stop = True, self._sure or sure, start + len(scores)
        if self._first is None:
            self._first = start
        events = []
        due = 0 if early is not None else max(0, self._first + self._min_frames - 1 - start)
        if self._announced is None and due < len(scores) and (self._sure or early is not None):
            ahead = 0.0 if early is None else self._on_own_scale(early[0])
            self._peak = max(self._peak, float(scores[: due + 1].max()), ahead)
            self._level = max(self._level, float(levels[: due + 1].max()))
            self._announced = self._first
            events.append((start + due, self._event(self._first, None, self._level)))
        self._peak, self._level = max(self._peak, *scores.tolist()), max(self._level, *levels.tolist())
        return events

    def quiet(self, start: int, levels: Floats, early: Floats | None) -> Decided:
        """A run below the release level."""
        stop, free_from, events = start + len(levels), start, []
        if self._announced is not None:
            if early is not None and self._first is None:
                self._expected_stop = max(self._expected_stop, stop + self._lead)
            free_from = max(start, max(self._expected_stop, self._stop) + self._gap_frames)
            self._note_level(start, levels[: free_from - start])
            if free_from < stop:
                events += [(free_from, event) for event in self.close()]
        elif self.busy and (early is not None or self._stop + self._gap_frames < stop):
            self._reset()
        if early is not None and not self.busy:
            self.busy, self._peak = True, self._on_own_scale(early[free_from - start])
            self._announced = free_from + self._lead
            self._expected_stop = max(stop + self._lead, self._announced + self._min_frames)
            events.append((free_from, self._event(self._announced, None, float(levels[free_from - start]))))
            self._note_level(start, levels)
        return events

    def _note_level(self, start: int, levels: Floats) -> None:
        """An event that only the early scores heard still has a level."""
        if self._first is None and self._announced is not None:
            own = levels[max(0, self._announced - start) :]
            self._level = max(self._level, float(own.max(initial=SILENCE_DBFS)))

    def _event(self, first: int, stop: int | None, level: float) -> Event:
        return Event(
            self._label, self._clock.at(first), None if stop is None else self._clock.at(stop), self._peak, level
        )

    def close(self) -> list[Event]:
        events = []
        if self._announced is not None:
            first, stop = (self._announced, self._expected_stop) if self._first is None else (self._first, self._stop)
            events.append(self._event(first, stop, self._level))
        self._reset()
        return events


def _runs(*flags: NDArray[np.bool]) -> Iterator[tuple[int, int, tuple[bool, ...]]]:
    """The start, the stop and the flags of each stretch in which no flag changes."""
    table = np.array(flags)
    changes = np.logical_or.reduce(table[:, 1:] != table[:, :-1]).nonzero()[0].tolist()
    for start, stop in pairwise([-1, *changes, table.shape[1] - 1]):
        yield start + 1, stop + 1, tuple(table[:, stop].tolist())


class Decoder:
    """The events depend on the scores alone, never on how they are split into calls."""

    def __init__(self, settings: Mapping[str, DecoderSettings], clock: Clock, early_lead: int = 0) -> None:
        self._classes = [_ClassDecoder(label, each, clock, early_lead) for label, each in settings.items()]
        self._bars = np.array([[[each.threshold], [each.lasting_release]] for each in settings.values()], np.float32)
        lowest = [each.release for each in settings.values()]
        lowest += [each.early_threshold for each in settings.values() if early_lead]
        self._lowest = np.array(lowest, np.float32)  # for each column, the score up to which it is of no interest
        self._busy: set[int] = set()
        self._frames = 0

    def push(self, rows: Floats, levels: Floats) -> Decided:
        """A row has each class's score and then, if there is an `early_lead`, its early score."""
        first, self._frames, count = self._frames, self._frames + len(rows), len(self._classes)
        above = rows > self._lowest
        stirring = {column % count for column in np.logical_or.reduce(above).nonzero()[0].tolist()}
        events: Decided = []
        for index in sorted(stirring | self._busy) if len(rows) else ():
            decoder, scores, early = self._classes[index], rows[:, index], rows[:, index - count]
            alert = above[:, index + count] if len(self._lowest) > count else np.zeros(len(rows), bool)
            runs = _runs(above[:, index], alert, *(scores > self._bars[index]))
            for start, stop, (held, alerted, sure, lingering) in runs:
                ahead = early[start:stop] if alerted else None
                if held or (lingering and decoder.has_lasted):
                    events += decoder.held(first + start, scores[start:stop], levels[start:stop], sure, ahead)
                else:
                    events += decoder.quiet(first + start, levels[start:stop], ahead)
            (self._busy.add if decoder.busy else self._busy.discard)(index)
        return sorted(events, key=itemgetter(0))

    def flush(self) -> list[Event]:
        return [event for decoder in self._classes for event in decoder.close()]
