"""Everything that an engine keeps for one stream, before and after the members."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.analysis import Analysed
from streamsed.detection.card import DecoderSettings
from streamsed.detection.class_group import ClassGroup, GroupInputs
from streamsed.detection.clock import Clock
from streamsed.detection.events import Event, Update
from streamsed.detection.features import FeatureStream
from streamsed.detection.frame_queue import FrameQueue
from streamsed.detection.gate import HoldBackGate
from streamsed.detection.intake import Intake
from streamsed.detection.layout import Choice, Layout
from streamsed.detection.loudness import LevelMeter, Levels
from streamsed.detection.recent_frames import RecentFrames
from streamsed.detection.scorer import Frames, Request
from streamsed.detection.taught import Pool


def _side_by_side(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


class Stream:
    """Made by `Engine.open`. Callers use `labels`, `thresholds` and `recent_levels`; the rest is the engine's."""

    def __init__(
        self,
        layout: Layout,
        decoder: Mapping[str, DecoderSettings],
        rate: float,
        start_seconds: float,
        patient: bool,
        calibration_db: float | None,
    ) -> None:
        self.labels = tuple(decoder)
        self.thresholds = {label: settings.threshold for label, settings in decoder.items()}
        self.intake = Intake(rate, layout.sample_rates)
        self.ended, self.patient = False, patient
        self._layout, choice = layout, layout.choice(self.labels)
        self._order = choice.order
        self._framers = [FeatureStream(group[0]) for group in layout.front_ends]
        self._tracks = [scorer.open(choice.member_labels, patient) for scorer in layout.scorers]
        self._clock = Clock(layout.finest.score_seconds, start_seconds)
        self._meter = LevelMeter(layout.finest.front_end.sample_rate, start_seconds, calibration_db)
        self._samples: dict[int, Floats] = {}  # of the present step, by rate
        self._spare_levels: Floats = np.zeros(0, np.float32)  # of the feature frames that make no score frame yet
        self._levels = FrameQueue(self._spare_levels)
        self._queues: dict[tuple[int, str], FrameQueue] = {}  # by member and part of its frames, where that is read
        self._groups = [
            ClassGroup(inputs, {label: decoder[label] for label in labels}, self._clock, self._levels)
            for labels, inputs in self._inputs(choice)
        ]
        embedding = [number for number, scorer in enumerate(layout.scorers) if scorer.embedding_units]
        self._embeddings = self._queues_of([number for number in embedding if number in layout.embed], "embeddings")
        self._recent, self._gate = RecentFrames(), None
        self._compared: list[FrameQueue] = []  # the embeddings that the model's corrections read
        if layout.corrections and layout.corrections.by_label.keys() & decoder.keys():
            self._gate = HoldBackGate(layout.corrections, self._recent)
            self._compared = self._queues_of([layout.corrections.space.member], "embeddings")
        self._has_early_scores = any(group.inputs.early for group in self._groups)
        self._finished = 0
        no_scores = np.zeros((0, len(self.labels)), np.float32)
        no_embeddings = _side_by_side([each.read(0, 0) for each in self._embeddings] or [no_scores[:, :0]])
        self._nothing = no_scores, self._spare_levels, no_scores if self._has_early_scores else None, no_embeddings
        self._due_seconds = 0.0  # no frame can be finished with less sound than this

    def _queues_of(self, numbers: Sequence[int], part: str) -> list[FrameQueue]:
        widths = [self._layout.scorers[number].embedding_units for number in numbers]
        return [
            self._queues.setdefault((number, part), FrameQueue(np.zeros((0, width), "f4"), self._layout.paces[number]))
            for number, width in zip(numbers, widths, strict=True)
        ]

    def _inputs(self, choice: Choice) -> list[tuple[Sequence[str], GroupInputs]]:
        groups = []
        for fusion in choice.fusions:
            numbers, lead = fusion.numbers, self._layout.early_lead(fusion.numbers)
            late, early = self._queues_of(numbers, "scores"), self._queues_of(numbers if lead else (), "early_scores")
            groups.append((fusion.labels, GroupInputs(numbers, late, early, lead or 0, fusion.fused)))
        if heads := choice.taught:
            pool = Pool.of(self._layout.card.members[heads.member], self._clock.frame_seconds)
            queues = [queue for part in heads.parts for queue in self._queues_of([heads.member], part)]
            groups.append(
                (heads.labels, GroupInputs([heads.member], queues, [], 0, lambda own: heads.scores(pool, *own)))
            )
        return groups

    def recent_levels(self, seconds: float) -> Levels | None:
        """The A-weighted levels of the last `seconds`, up to five minutes. None before any sound."""
        return self._meter.measure_recent(seconds)

    def set_decoder(self, decoder: Mapping[str, DecoderSettings]) -> None:
        self.thresholds = {label: settings.threshold for label, settings in decoder.items()}
        for group in self._groups:
            group.decoder.configure(decoder)

    def is_due(self, checked: Floats) -> bool:
        """Whether these samples may finish a frame."""
        return self.intake.seconds_with(checked) >= self._due_seconds

    def put_off(self, checked: Floats) -> Update:
        """Keeps samples that are not due, as they cost less to analyse with later ones. The update is empty."""
        self.intake.keep(checked)
        return Update([], *self._nothing, self._clock, self._finished)

    def frames(self, checked: Floats, last: bool) -> list[Floats]:
        """Samples in; out, the windows of samples that they complete, for each group of front ends."""
        self._samples = self.intake.push(checked, last)
        self._meter.add(self._samples[self._meter.rate], last)
        if last:
            self.ended, self._clock.duration_seconds = True, self.intake.seconds
            if self.intake.seconds < self._layout.finest.front_end.frame_seconds:
                # A stream with no frame at all has none to mirror.
                self._samples |= {
                    rate: np.zeros((len(own), 1), "f4") for rate, own in self._samples.items() if not own.size
                }
        return [
            framer.frames(self._samples[group[0].settings.sample_rate], last)
            for framer, group in zip(self._framers, self._layout.front_ends, strict=True)
        ]

    def requests(self, groups: Sequence[Analysed]) -> list[Request]:
        layout, samples, self._samples = self._layout, self._samples, {}
        self._add_levels(groups[layout.level_group].levels_dbfs)
        return [
            Request(
                track,
                samples[member.front_end.sample_rate],
                groups[at].features[turn],
                self._clock.length(member.score_seconds) if self.ended else None,
            )
            for track, member, (at, turn) in zip(self._tracks, layout.card.members, layout.places, strict=True)
        ]

    def _add_levels(self, new: Floats) -> None:
        """A score frame's level is that of its loudest feature frame."""
        per_score = self._layout.finest.frames_per_score
        levels = np.concatenate([self._spare_levels, new]) if len(self._spare_levels) else new
        if self.ended and len(levels):
            levels = np.pad(levels, (0, -len(levels) % per_score), mode="edge")
        whole = len(levels) - len(levels) % per_score
        self._levels.add(np.maximum.reduce(levels[:whole].reshape(-1, per_score), axis=1))
        self._spare_levels = levels[whole:]

    def receive(self, finished: Sequence[Frames]) -> None:
        """Takes each member's finished frames."""
        for (number, part), queue in self._queues.items():
            queue.add(getattr(finished[number], part))

    def update(self) -> Update:
        """The scores and events that the frames received so far settle."""
        final_length = self._clock.length(self._clock.frame_seconds) if self.ended else None
        decided, readable = [], [each.ready for each in (*self._embeddings, *self._compared)]
        self._due_seconds = math.inf
        for place, group in enumerate(self._groups):
            for frame, event in group.advance(final_length):
                decided.append(((self._known_at(group.inputs, frame), place), event))
            readable.append(group.scores.ready)
            self._due_seconds = min(self._due_seconds, self._known_at(group.inputs, group.scores.ready))
        # In the order in which live sound would settle them, however much of it came in this step.
        events = [event for _, event in sorted(decided, key=itemgetter(0))] if decided else []
        if self.ended:
            events += [event for group in self._groups for event in group.decoder.flush()]
        events = [self._with_levels(event) for event in events]
        if self._meter.is_full:
            onsets = [onset for group in self._groups for onset in group.decoder.list_run_onsets()]
            self._meter.forget(self._clock.at(min(readable)), onsets)
        return self._take(events, final_length or min(readable))

    def _with_levels(self, event: Event) -> Event:
        if event.offset is None:
            return event if event.level_unit == self._meter.unit else replace(event, level_unit=self._meter.unit)
        laeq, lafmax, la90, unit = self._meter.measure(event.onset, event.offset)
        return replace(event, laeq=laeq, lafmax=lafmax, la90=la90, level_unit=unit)

    def _take(self, events: list[Event], stop: int) -> Update:
        """The frames up to `stop` leave the queues."""
        first, self._finished = self._finished, stop
        late, early = zip(*[group.take(first, stop) for group in self._groups], strict=True)
        scores, levels = self._in_order(late), self._levels.take(first, stop)
        embeddings = _side_by_side([each.read(first, stop) for each in self._embeddings] or [scores[:, :0]])
        if self._gate:
            compared = self._compared[0].read(first, stop)
            self._recent.push(Update([], scores, levels, None, compared, self._clock, first))
            events = [event for event in self._gate.push(events, self.ended) if not event.held_back]
        for queue in self._queues.values():
            queue.drop_before(stop)
        early_scores = self._in_order(early) if self._has_early_scores else None
        return Update(events, scores, levels, early_scores, embeddings, self._clock, first)

    def _known_at(self, inputs: GroupInputs, frame: int) -> float:
        """How many seconds of sound it takes to decode `frame`, less a microsecond for rounding."""
        frames = 0.0
        for number in inputs.numbers:
            scorer, pace = self._layout.scorers[number], self._layout.paces[number]
            latest = max(frame * pace, (frame + inputs.early_lead) * pace - (scorer.early_lead or 0))
            frames = max(frames, scorer.known_at(int(latest)) / pace)
        return frames * self._clock.frame_seconds - 1e-6

    def _in_order(self, by_group: Sequence[Floats]) -> Floats:
        return _side_by_side(by_group) if self._order is None else _side_by_side(by_group).take(self._order, axis=1)
