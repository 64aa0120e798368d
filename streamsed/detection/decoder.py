"""Turns frame scores into events: a threshold with hysteresis, a minimum length, gap merging and early onsets.

A frame is on if its score is above the release level, or its early score above the early threshold. Frames that are
on form runs, across short gaps. A run is an event if it holds such an early score, or if it is long enough and holds a
score above the threshold. So lower thresholds can only add to the time that events cover.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping
from operator import itemgetter

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.events import Event
from streamsed.detection.features import SILENCE_DBFS

Decided = list[tuple[int, Event]]  # each event, after the frame that settled it


class _ClassDecoder:
    def __init__(self, label: str, settings: DecoderSettings, clock: Clock, early_lead: int) -> None:
        self._label, self._clock, self._lead = label, clock, early_lead
        self._min_frames = round(settings.min_seconds / clock.frame_seconds)
        self._gap_frames = round(settings.gap_seconds / clock.frame_seconds)
        self._lasting_frames = round(settings.lasting_seconds / clock.frame_seconds)
        bars = settings.threshold, settings.release, settings.lasting_release, settings.early_threshold
        self._threshold, self._release, self._lasting_release, self._early_threshold = np.array(
            bars, np.float32
        ).tolist()
        # An early threshold may lie below the class's own. Its scores are then drawn towards 1, to the same scale.
        self._early_scale = min(1.0, (1 - settings.threshold) / max(1e-6, 1 - settings.early_threshold))
        self._alerts: deque[tuple[int, float]] = deque()  # frames to come whose early score is high, with that score
        self._announced = False  # an onset was sent, and its offset is still owed
        self._end_run()

    @property
    def busy(self) -> bool:
        return self._first is not None or self._announced

    def _end_run(self) -> None:
        self._first: int | None = None  # the run is from `_first` up to `_stop`
        self._stop = 0
        self._passed_threshold = self._is_event = False
        self._peak, self._level = 0.0, SILENCE_DBFS

    def step(self, frame: int, score: float, early_score: float, level: float, decided: Decided) -> None:
        """`early_score` is about the frame `early_lead` further on."""
        if early_score > self._early_threshold:
            self._alerts.append((frame + self._lead, 1 - (1 - early_score) * self._early_scale))
        alert = self._alerts.popleft()[1] if self._alerts and self._alerts[0][0] == frame else None
        if score > self._release or alert is not None or (score > self._lasting_release and self._has_lasted()):
            self._first, self._stop = frame if self._first is None else self._first, frame + 1
            self._peak, self._level = max(self._peak, score, alert or 0.0), max(self._level, level)
            self._passed_threshold = self._passed_threshold or score > self._threshold
            if alert is not None or (self._passed_threshold and self._stop - self._first >= self._min_frames):
                self._is_event = True
        elif self._first is not None and frame >= self._stop + self._gap_frames:
            if self._is_event:
                times = self._clock.at(self._first), self._clock.at(self._stop)
                decided.append((frame, Event(self._label, *times, self._peak, self._level, not self._passed_threshold)))
                self._announced = False
            self._end_run()
        if not self._announced and (self._is_event or self._alerts):
            self._announced = True
            coming, peak = self._alerts[0] if self._alerts else (frame, 0.0)
            onset = self._clock.at(coming if self._first is None else self._first)
            decided.append((frame, Event(self._label, onset, None, max(self._peak, peak), max(self._level, level))))

    def _has_lasted(self) -> bool:
        return self._is_event and self._first is not None and self._stop - self._first >= self._lasting_frames


class Decoder:
    """The events depend on the scores alone, never on how they are split into calls."""

    def __init__(self, settings: Mapping[str, DecoderSettings], clock: Clock, early_lead: int = 0) -> None:
        self._classes = [_ClassDecoder(label, each, clock, early_lead) for label, each in settings.items()]
        self._releases = np.array([each.release for each in settings.values()], np.float32)
        self._early_thresholds = np.array([each.early_threshold for each in settings.values()], np.float32)
        self._busy: set[int] = set()
        self._frames = 0

    def push(self, scores: Floats, early_scores: Floats | None, levels: Floats) -> Decided:
        """Scores are (frames, classes). A class is followed frame by frame only while something stirs in it."""
        first, count = self._frames, len(scores)
        self._frames += count
        stirring = scores > self._releases
        if early_scores is not None:
            stirring |= early_scores > self._early_thresholds
        decided: Decided = []
        for index in sorted(self._busy.union(np.logical_or.reduce(stirring).nonzero()[0].tolist())):
            decoder, starts = self._classes[index], [*stirring[:, index].nonzero()[0].tolist(), count]
            late, early = scores[:, index], None if early_scores is None else early_scores[:, index]
            row = 0 if decoder.busy else starts[0]
            while row < count:
                ahead = 0.0 if early is None else early.item(row)
                decoder.step(first + row, late.item(row), ahead, levels.item(row), decided)
                row = row + 1 if decoder.busy else starts[bisect_left(starts, row + 1)]
            (self._busy.add if decoder.busy else self._busy.discard)(index)
        return sorted(decided, key=itemgetter(0))

    def flush(self) -> list[Event]:
        decided: Decided = []
        for decoder in self._classes:
            frame = self._frames
            while decoder.busy:
                decoder.step(frame, 0.0, 0.0, SILENCE_DBFS, decided)
                frame += 1
        return [event for _, event in decided]
