"""Everything that an engine keeps for one stream, before and after the members."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.analysis import Analysed
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.events import Event, Update
from streamsed.detection.features import FeatureStream
from streamsed.detection.fusion import Fusion
from streamsed.detection.intake import Intake
from streamsed.detection.layout import Layout
from streamsed.detection.scorer import Request
from streamsed.detection.taught import Pool


class Stream:
    """Made by `Engine.open`. Callers use `labels` and `thresholds`; the rest is the engine's."""

    def __init__(
        self, layout: Layout, decoder: Mapping[str, DecoderSettings], rate: float, start_seconds: float, patient: bool
    ) -> None:
        classes, self._finest = layout.card.classes, layout.weights.finest
        self.labels = tuple(decoder)
        self.thresholds = {label: settings.threshold for label, settings in decoder.items()}
        self.intake = Intake(rate, self._finest.front_end.sample_rate)
        self.ended = False
        self._layout = layout
        self._framers = [FeatureStream(group[0]) for group in layout.groups]
        self._tracks = [scorer.open(patient) for scorer in layout.scorers]
        chosen = [classes.index(label) for label in self.labels]
        self._heads = layout.heads if max(chosen) >= layout.trained_classes else None
        self._pool = Pool(self._finest.score_seconds)
        scored = len(classes) if self._heads else layout.trained_classes
        self._columns = np.array(chosen + [scored + column for column in chosen if layout.early_lead])
        self._fusion = Fusion(layout.weights, layout.embedding_starts) if layout.fused else None
        self._clock = Clock(self._finest.score_seconds, start_seconds)
        self._decoder = Decoder(decoder, self._clock, layout.early_lead)
        self._levels: Floats = np.zeros(0, np.float32)  # of the feature frames that have no score yet
        self._finished = 0

    def frames(self, checked: Floats, last: bool) -> list[Floats]:
        """Samples in; out, the windows of samples that they complete, for each group of members."""
        samples = self.intake.push(checked, last)
        if last:
            self.ended, self._clock.duration_seconds = True, self.intake.seconds
            if not samples.size and self.intake.seconds < self._finest.front_end.frame_seconds:
                samples = np.zeros((len(samples), 1), np.float32)  # a stream with no frame at all has none to mirror
        return [framer.frames(samples, last) for framer in self._framers]

    def requests(self, groups: Sequence[Analysed]) -> list[Request]:
        layout = self._layout
        self._levels = np.concatenate([self._levels, groups[layout.level_group].levels_dbfs])
        return [
            Request(track, groups[at].features[turn], self._clock.length(member.score_seconds) if self.ended else None)
            for track, member, (at, turn) in zip(self._tracks, layout.card.members, layout.places, strict=True)
        ]

    def update(self, rows: Sequence[Floats]) -> Update:
        """Each member's finished rows in; scores and events out."""
        if self._fusion:
            every, embeddings = self._fusion.push(rows, self._clock.length(self._clock.frame_seconds))
        else:
            every, embeddings = rows[0], rows[0][:, self._layout.embedding_starts[0] :]
        if self._heads:
            every = self._with_taught(every, self._heads.scores(embeddings, self._pool))
        if not self._layout.embed:
            embeddings = embeddings[:, :0]
        chosen, levels, count = every.take(self._columns, axis=1), self._take_levels(len(every)), len(self.labels)
        events = [
            event if event.offset is not None else self._as_heard(event, levels, frame - self._finished)
            for frame, event in self._decoder.push(chosen, levels)
        ]
        if self.ended:
            events += self._decoder.flush()
        first, self._finished = self._finished, self._finished + len(every)
        early = chosen[:, count:] if self._layout.early_lead else None
        return Update(events, chosen[:, :count], levels, early, embeddings, self._clock, first)

    def _as_heard(self, onset: Event, levels: Floats, row: int) -> Event:
        """An early onset is about sound that has no score yet, and whose level the decoder has not seen."""
        ahead = levels[row : row + self._layout.early_lead + 1]
        unscored = self._levels[: (self._layout.early_lead + 1 - len(ahead)) * self._finest.frames_per_score]
        return replace(onset, level_dbfs=max(onset.level_dbfs, *ahead.tolist(), *unscored.tolist()))

    def _with_taught(self, every: Floats, taught: Floats) -> Floats:
        """A taught class's early score, if the others have one, is 0."""
        count = self._layout.trained_classes
        return np.concatenate([every[:, :count], taught, every[:, count : 2 * count], np.zeros_like(taught)], axis=1)

    def _take_levels(self, count: int) -> Floats:
        per_score = self._finest.frames_per_score
        own, self._levels = self._levels[: count * per_score], self._levels[count * per_score :]
        if len(own) < count * per_score:
            own = np.pad(own, (0, count * per_score - len(own)), mode="edge")
        loudest: Floats = np.maximum.reduce(own.reshape(count, per_score), axis=1)
        return loudest
