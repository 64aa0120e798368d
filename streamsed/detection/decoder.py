"""Turns frame scores into events, with a state machine for each class.

A frame is on if its score is above the release level, or its early score above the early threshold. Frames that are
on form runs, across short gaps. A run is an event if it holds such an early score, or if it is long enough and holds a
score above the threshold. So lower thresholds can only add to the time that events cover.

    From                 When                                         To          Reports
    IDLE                 a frame is on                                CANDIDATE
    CANDIDATE            a gap is too long                            IDLE
    IDLE or CANDIDATE    a frame to come has a high early score       EXPECTED    the onset
    CANDIDATE            the run has become an event                  ACTIVE      the onset
    EXPECTED             the run has become an event                  ACTIVE
    ACTIVE               the run is `lasting_seconds` long            LASTING
    ACTIVE or LASTING    a gap is too long                            IDLE        the offset
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from operator import itemgetter

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.events import Event
from streamsed.detection.features import SILENCE_DBFS

Decided = list[tuple[int, Event]]  # each event, after the frame that settled it


class State(Enum):
    IDLE = auto()
    CANDIDATE = auto()  # a run has begun, but is too short or too faint to be an event so far
    EXPECTED = auto()  # the early head is sure of a frame that the scores have not reached yet
    ACTIVE = auto()
    LASTING = auto()  # active for so long that the release level has dropped to `lasting_release`


IDLE, CANDIDATE, EXPECTED, ACTIVE, LASTING = State  # plain names are quicker to look up, frame after frame


@dataclass(slots=True)
class _FrameRun:
    """Frames that are on, from `first` up to `stop`, with the short gaps between them."""

    first: int
    stop: int
    peak_score: float = 0.0  # of the scores alone
    peak_alert: float = 0.0
    level_dbfs: float = SILENCE_DBFS


class _ClassDecoder:
    def __init__(self, label: str, settings: DecoderSettings, clock: Clock, early_lead: int) -> None:
        self.state = IDLE
        self.run: _FrameRun | None = None
        self.label, self._clock, self._lead = label, clock, early_lead
        self._alerts: deque[tuple[int, float]] = deque()  # frames to come whose early score is high, with that score
        self.configure(settings)

    def configure(self, settings: DecoderSettings) -> None:
        clock = self._clock
        self._min_frames = round(settings.min_seconds / clock.frame_seconds)
        self._gap_frames = round(settings.gap_seconds / clock.frame_seconds)
        self._lasting_frames = round(settings.lasting_seconds / clock.frame_seconds)
        # In the precision of the scores, so that `Decoder` finds the same frames above them.
        levels = settings.threshold, settings.release, settings.lasting_release, settings.early_threshold
        self._threshold, self._release, lasting, self._early_threshold = np.array(levels, np.float32).tolist()
        self._lasting_release = min(lasting, self._release)
        # An early threshold may lie below the class's own. Its scores are then drawn towards 1, to the same scale.
        self._early_scale = min(1.0, (1 - settings.threshold) / max(1e-6, 1 - settings.early_threshold))

    def step(self, frame: int, score: float, early_score: float, level: float, decided: Decided) -> None:
        """Takes one frame, and adds what it settles to `decided`. `early_score` is of the frame `early_lead` on."""
        if early_score > self._early_threshold:
            self._alerts.append((frame + self._lead, 1 - (1 - early_score) * self._early_scale))
        alert = self._alerts.popleft()[1] if self._alerts and self._alerts[0][0] == frame else None
        if alert is not None or score > (self._lasting_release if self.state is LASTING else self._release):
            self._extend_run(frame, score, alert, level, decided)
        elif self.run and frame >= self.run.stop + self._gap_frames:
            self._end_run(self.run, frame, decided)
        if self._alerts and self.state in (IDLE, CANDIDATE):
            self.state = EXPECTED
            decided.append((frame, self._onset(level)))

    def _extend_run(self, frame: int, score: float, alert: float | None, level: float, decided: Decided) -> None:
        run = self.run = self.run or _FrameRun(frame, frame)
        run.stop = frame + 1
        # Comparisons, since calls of `max` would slow every frame down.
        if score > run.peak_score:
            run.peak_score = score
        if alert is not None and alert > run.peak_alert:
            run.peak_alert = alert
        if level > run.level_dbfs:
            run.level_dbfs = level
        length = run.stop - run.first
        if self.state is IDLE:
            self.state = CANDIDATE
        if self.state in (CANDIDATE, EXPECTED) and (
            alert is not None or (run.peak_score > self._threshold and length >= self._min_frames)
        ):
            if self.state is CANDIDATE:
                decided.append((frame, self._onset(level)))
            self.state = ACTIVE
        if self.state is ACTIVE and length >= self._lasting_frames:
            self.state = LASTING

    def _end_run(self, run: _FrameRun, frame: int, decided: Decided) -> None:
        if self.state in (ACTIVE, LASTING):
            onset, offset = self._clock.at(run.first), self._clock.at(run.stop)
            peak, early_only = max(run.peak_score, run.peak_alert), run.peak_score <= self._threshold
            decided.append((frame, Event(self.label, onset, offset, peak, run.level_dbfs, early_only)))
        self.run = None
        if self.state is not EXPECTED:  # whose onset is out, and belongs to the run that is still to come
            self.state = IDLE

    def _onset(self, level: float) -> Event:
        """The event as it begins: with the run if there is one, or else with the first alert."""
        first, alert = self._alerts[0] if self._alerts else (0, 0.0)
        run = self.run or _FrameRun(first, first)
        peak = max(run.peak_score, run.peak_alert, alert)
        return Event(self.label, self._clock.at(run.first), None, peak, max(run.level_dbfs, level))


class Decoder:
    """Decodes the classes of one stream. The events depend on the scores alone, not on how they are split in calls."""

    def __init__(self, settings: Mapping[str, DecoderSettings], clock: Clock, early_lead: int = 0) -> None:
        self._labels = list(settings)
        self._classes: dict[int, _ClassDecoder] = {}  # by column; each is made when its class first wakes
        self._busy: set[int] = set()  # the classes that are not idle
        self._clock, self._lead, self._frames = clock, early_lead, 0
        self.configure(settings)

    def configure(self, settings: Mapping[str, DecoderSettings]) -> None:
        """Takes new settings for its classes. Events that are open go on under them."""
        own = self._settings = [settings[label] for label in self._labels]
        for index, decoder in self._classes.items():
            decoder.configure(own[index])
        self._releases = np.array([each.release for each in own], np.float32)
        self._early_thresholds = np.array([each.early_threshold for each in own], np.float32)

    def push(self, scores: Floats, early_scores: Floats | None, levels: Floats) -> Decided:
        """Takes (frames, classes) scores. An idle class skips to the next frame that could end its idleness."""
        first, count = self._frames, len(scores)
        self._frames += count
        waking = scores > self._releases
        if early_scores is not None:
            waking |= early_scores > self._early_thresholds
        decided: Decided = []
        for index in sorted(self._busy.union(np.logical_or.reduce(waking).nonzero()[0].tolist())):
            if index not in self._classes:
                self._classes[index] = _ClassDecoder(
                    self._labels[index], self._settings[index], self._clock, self._lead
                )
            decoder, waking_rows = self._classes[index], [*waking[:, index].nonzero()[0].tolist(), count]
            late, early = scores[:, index], None if early_scores is None else early_scores[:, index]
            row = waking_rows[0] if decoder.state is IDLE else 0
            while row < count:
                ahead = 0.0 if early is None else early.item(row)
                decoder.step(first + row, late.item(row), ahead, levels.item(row), decided)
                row = waking_rows[bisect_left(waking_rows, row + 1)] if decoder.state is IDLE else row + 1
            if decoder.state is IDLE:
                self._busy.discard(index)
            else:
                self._busy.add(index)
        return sorted(decided, key=itemgetter(0))

    def list_run_onsets(self) -> list[float]:
        """When each run that goes on began, whether or not it is an event yet: the onset that it would close with."""
        runs = (self._classes[index].run for index in self._busy)
        return [self._clock.at(run.first) for run in runs if run]

    def flush(self) -> list[Event]:
        """Ends the stream with silence, and gives the events that this closes."""
        decided: Decided = []
        for index in sorted(self._busy):
            decoder, frame = self._classes[index], self._frames
            while decoder.state is not IDLE:
                decoder.step(frame, 0.0, 0.0, SILENCE_DBFS, decided)
                frame += 1
        return [event for _, event in decided]
