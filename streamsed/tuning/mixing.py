"""The weights and biases with which several models' scores are fused. A model that is itself fused counts as one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.optimize import nnls

from streamsed.arrays import Doubles, Floats
from streamsed.detection.card import Card, DecoderSettings, Member
from streamsed.detection.fusion import FusionWeights, covering
from streamsed.evaluation.timeline import SoundsByFile, Spans, spans_by_label, to_ticks
from streamsed.tuning.merging import merged_card
from streamsed.tuning.tape import Tape

Weighting = Literal["mse", "joint"]
JOINT_SHARE = 0.9  # the rest goes by 1 / MSE, so that no member is dropped on the word of a few recordings
TINY = 1e-9


class Mixer:
    """The scores of a card's networks side by side, on the frames of the finest, as the engine lines them up."""

    def __init__(self, card: Card, tapes: Sequence[Tape]) -> None:
        weights = FusionWeights(card)
        self._grid = tapes[card.members.index(weights.finest)]
        self._ends = np.cumsum([len(take.rows) for take in self._grid.takes])
        self._silence = np.concatenate([tape.silence[: len(tape.classes)] for tape in tapes])
        self.scores: Floats = np.empty((self._ends[-1], len(self._silence)), np.float32)
        for number, rows in enumerate(np.split(self.scores, self._ends[:-1])):
            centres, own = np.arange(len(rows)) + 0.5, [tape.takes[number].rows for tape in tapes]
            aligned = zip(own, weights.paces, weights.class_counts, strict=True)
            rows[:] = np.hstack([each[:, :count][covering(centres, pace, len(each))] for each, pace, count in aligned])

    def tape(self, card: Card) -> Tape:
        """What the model with this card, which has the same networks, would give."""
        weights = FusionWeights(card)
        parts = np.split(weights.fused(self.scores), self._ends[:-1])
        takes = [replace(take, rows=rows) for take, rows in zip(self._grid.takes, parts, strict=True)]
        return Tape(card.classes, takes, self._grid.durations, weights.fused(self._silence), self._grid.frame_seconds)

    def centres(self) -> Spans:
        """One tick at the middle of each frame."""
        numbers = {file: number for number, file in enumerate(self._grid.durations)}
        edges = [(take.edges, numbers[take.file]) for take in self._grid.takes]
        ticks = np.concatenate([to_ticks((own[:-1] + own[1:]) / 2, file) for own, file in edges])
        return Spans(ticks, ticks + 1)


def _joint_weights(covariance: Doubles) -> Doubles:
    """The sum with the least MSE, which gives little to a member that only repeats another. The truth comes last."""
    root = np.linalg.cholesky(covariance + TINY * np.eye(len(covariance))).T
    weights: Doubles = nnls(root[:, :-1], root[:, -1])[0]
    return weights / max(TINY, weights.sum())


class Errors:
    """How each model's scores stray from the truth, in the classes that have true events."""

    def __init__(self, cards: Sequence[Card], mixer: Mixer, truth: SoundsByFile) -> None:
        self._cards, self._merged = cards, merged_card(cards)
        self._inner = [FusionWeights(card).matrix for card in cards]
        parts = np.split(mixer.scores, np.cumsum([len(matrix) for matrix in self._inner])[:-1], axis=1)
        scores = [matrix.T @ part.T for part, matrix in zip(parts, self._inner, strict=True)]
        spans, centres = spans_by_label(truth, truth), mixer.centres()
        self.sources = {
            label: tuple(number for number, card in enumerate(cards) if label in card.classes)
            for label in self._merged.classes
        }
        self._squares: dict[str, Doubles] = {}  # these three are by class, and then by the class's sources
        self._means: dict[str, Doubles] = {}
        self._covariances: dict[str, Doubles] = {}
        for label, sources in self.sources.items():
            if len(spans[label]):
                true = spans[label].overlap(centres)
                own = np.array([scores[number][cards[number].classes.index(label)] for number in sources])
                self._squares[label], self._means[label] = np.square(own - true).mean(1), (own - true).mean(1)
                self._covariances[label] = np.cov(own, true)
        self.mse = [self._mse(number) for number in range(len(cards))]

    def _mse(self, number: int) -> float | None:
        own = [
            squares[self.sources[label].index(number)]
            for label, squares in self._squares.items()
            if number in self.sources[label]
        ]
        return float(np.mean(own)) if own else None

    def shares(self, weighting: Weighting) -> dict[str, Doubles]:
        """By class, of its sources. Classes with the same sources have the same: apart, they would fit to luck."""
        measured = defaultdict(list)
        for label in self._squares:
            measured[self.sources[label]].append(label)

        def of_group(sources: tuple[int, ...]) -> Doubles:
            labels = measured[sources]
            overall = np.array([self.mse[number] or 1.0 for number in sources])
            squares = [self._squares[label] for label in labels] or [overall]
            shares: Doubles = 1 / (np.mean(squares, axis=0) + TINY)
            shares /= shares.sum()
            if weighting == "joint" and labels:
                joint = _joint_weights(np.mean([self._covariances[label] for label in labels], axis=0))
                shares = JOINT_SHARE * joint + (1 - JOINT_SHARE) * shares
            shares /= shares.sum()
            return shares

        return {label: of_group(sources) for label, sources in self.sources.items()}

    def card(self, weighting: Weighting, bias_factor: float) -> Card:
        """The thresholds are still to be fitted."""
        shares = self.shares(weighting)
        members: list[Member] = []
        for number, (card, inner) in enumerate(zip(self._cards, self._inner, strict=True)):
            inner_shares = iter(inner.sum(1).tolist())
            for member in card.members:
                weights, biases = [], []
                for label, bias in zip(member.classes, member.biases or (0.0,) * len(member.classes), strict=True):
                    place, refitted = self.sources[label].index(number), label in self._means and len(shares[label]) > 1
                    weights.append(float(shares[label][place]) * next(inner_shares))
                    # A negative bias would lift silence, and a lower threshold does as much.
                    biases.append(max(0.0, bias_factor * float(self._means[label][place])) if refitted else bias)
                weight = float(np.median(weights))
                factors = tuple(round(each / weight, 6) for each in weights)
                fitted = replace(member, weight=weight, class_weights=factors, biases=tuple(biases))
                members.append(replace(fitted, prefix=self._merged.members[len(members)].prefix))
        decoder = {label: self._decoder(label, own) for label, own in shares.items()}
        return replace(self._merged, members=tuple(members), decoder=decoder)

    def _decoder(self, label: str, shares: Doubles) -> DecoderSettings:
        own = [self._cards[number].decoder[label] for number in self.sources[label]]
        if len(own) == 1:
            return own[0]
        # A level that lets one network's steady sounds go on might lie below all that another ever scores.
        threshold = round(float(shares @ [each.threshold for each in own]), 3)
        return replace(own[shares.argmax()], threshold=threshold, early_threshold=1.0, lasting_release=1.0)
