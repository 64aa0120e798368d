"""Everything that an engine keeps for one stream, before and after the members."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.clock import Clock, frames_in
from streamsed.detection.decoder import Decoder
from streamsed.detection.events import Update
from streamsed.detection.features import SILENCE_DBFS, FeatureStream, FrontEnd
from streamsed.detection.fusion import Fusion, FusionWeights
from streamsed.detection.intake import Intake
from streamsed.detection.scorer import Request, Scorer

SILENCE = 10 ** (SILENCE_DBFS / 10)


class Stream:
    """Made by `Engine.open`. Callers use `labels` and `thresholds`; the rest is the engine's."""

    def __init__(
        self,
        card: Card,
        front_ends: Sequence[FrontEnd],
        scorers: Sequence[Scorer],
        weights: FusionWeights,
        decoder: Mapping[str, DecoderSettings],
        sample_rate: float,
        start_seconds: float,
    ) -> None:
        self.labels = tuple(decoder)
        self.thresholds = {label: settings.threshold for label, settings in decoder.items()}
        self.intake = Intake(sample_rate, front_ends[0].settings.sample_rate)
        self._members, self._front_ends, self._finest = card.members, front_ends, weights.finest
        self._transforms = [front_end.settings.transform for front_end in front_ends]
        self._framers = {each.settings.transform: FeatureStream(each) for each in front_ends}
        self._tracks = [scorer.open() for scorer in scorers]
        self._columns = np.array([card.classes.index(label) for label in self.labels])
        self._widths = [len(m.classes) * (2 if s.early_lead else 1) for m, s in zip(card.members, scorers, strict=True)]
        alone = len(card.members) == 1 and card.members[0].classes == card.classes and not weights.bias.any()
        self._fusion = None if alone else Fusion(weights, self._widths)
        self._early_columns = self._columns + len(card.classes) if alone and scorers[0].early_lead else None
        self._clock = Clock(self._finest.score_seconds, start_seconds)
        self._decoder = Decoder(decoder, self._clock, scorers[0].early_lead if alone else 0)
        self._mean_squares: Floats = np.zeros(0, np.float32)  # of the feature frames that have no score yet
        self._finished = 0

    @property
    def ended(self) -> bool:
        return self._clock.duration_seconds is not None

    def _final_length(self, frame_seconds: float) -> int | None:
        duration = self._clock.duration_seconds
        return None if duration is None else frames_in(duration, frame_seconds)

    def requests(self, checked: Floats, last: bool) -> list[Request]:
        """Samples in; the features for each member out."""
        samples = self.intake.push(checked, last)
        if last:
            self._clock.duration_seconds = self.intake.seconds
            if not samples.size and self.intake.seconds < self._finest.front_end.frame_seconds:
                samples = np.zeros((len(samples), 1), np.float32)  # a stream with no frame at all has none to mirror
        powers: dict[tuple[int | str, ...], Floats] = {}
        requests = []
        for member, front_end, key, track in zip(
            self._members, self._front_ends, self._transforms, self._tracks, strict=True
        ):
            if key not in powers:
                powers[key] = front_end.power(self._framers[key].frames(samples, last))
            if member is self._finest:
                self._mean_squares = np.concatenate([self._mean_squares, front_end.mean_square(powers[key])])
            features = front_end.compress(front_end.spectra(powers[key]))
            requests.append(Request(track, features, self._final_length(member.score_seconds)))
        return requests

    def update(self, rows: Sequence[Floats]) -> Update:
        """Each member's finished rows in; scores and events out."""
        if self._fusion:
            every, embeddings = self._fusion.push(rows, self._final_length(self._clock.frame_seconds))
        else:
            every, embeddings = rows[0], rows[0][:, self._widths[0] :]
        scores, levels = every.take(self._columns, axis=1), self._levels(len(every))
        early = None if self._early_columns is None else every.take(self._early_columns, axis=1)
        events = self._decoder.push(scores, levels, early)
        if self.ended:
            events += self._decoder.flush()
        edges = self._clock.edges(self._finished, len(scores))
        self._finished += len(scores)
        return Update(events, edges, scores, levels, early, embeddings)

    def _levels(self, count: int) -> Floats:
        per_score = self._finest.frames_per_score
        own, self._mean_squares = self._mean_squares[: count * per_score], self._mean_squares[count * per_score :]
        if len(own) < count * per_score:
            own = np.pad(own, (0, count * per_score - len(own)), mode="edge")
        levels: Floats = 10 * np.log10(np.maximum(own.reshape(count, per_score).sum(1) / per_score, SILENCE))
        return levels
