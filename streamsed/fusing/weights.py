"""The weights and biases with which several models' scores are fused. A model that is itself fused counts as one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.optimize import nnls

from streamsed.arrays import Doubles, Floats
from streamsed.detection.card import Card, DecoderSettings, Member, TrainedMember, without_biases
from streamsed.detection.frame_queue import covering
from streamsed.detection.fusion import fusions, member_shares
from streamsed.evaluation.timeline import SoundsByFile, Spans, spans_by_label, to_ticks
from streamsed.fusing.merging import merge_cards
from streamsed.recordings.score_set import ScoreSet

Weighting = Literal["mse", "joint"]
JOINT_SHARE = 0.9  # the rest goes by 1 / MSE, so that no member is dropped on the word of a few recordings
TINY = 1e-9


def fuse_scores(card: Card, by_member: Sequence[Floats]) -> Floats:
    """(frames, the card's classes), from each member's scores of its own classes."""
    fused = np.empty((len(by_member[0]), len(card.classes)), np.float32)
    for fusion in fusions(card.members, card.classes):
        columns = [card.classes.index(label) for label in fusion.labels]
        fused[:, columns] = fusion.fused([by_member[number] for number in fusion.numbers])
    return fused


class AlignedScores:
    """The scores of a card's members on the frames of the finest, as the engine lines them up."""

    def __init__(self, card: Card, score_sets: Sequence[ScoreSet]) -> None:
        self._score_sets, self._grid = score_sets, score_sets[card.members.index(card.finest_member)]
        self._ends = np.cumsum([len(stretch.scores) for stretch in self._grid.stretches])
        self.scores = [
            self._align(score_set, [stretch.scores for stretch in score_set.stretches]) for score_set in score_sets
        ]
        self._early_scores = [
            np.zeros_like(late)
            if score_set.early_silence is None
            else self._align(
                score_set, [stretch.early_scores for stretch in score_set.stretches if stretch.early_scores is not None]
            )
            for score_set, late in zip(score_sets, self.scores, strict=True)
        ]

    def _align(self, score_set: ScoreSet, parts: Sequence[Floats]) -> Floats:
        pace, pairs = self._grid.frame_seconds / score_set.frame_seconds, zip(parts, self._grid.stretches, strict=True)
        return np.concatenate(
            [own[covering(np.arange(len(stretch.scores)) + 0.5, pace, len(own))] for own, stretch in pairs]
        )

    def fuse(self, card: Card) -> ScoreSet:
        """The scores of the model with this card, which has the same members."""
        late = np.split(fuse_scores(card, self.scores), self._ends[:-1])
        stretches = [
            replace(stretch, scores=own, early_scores=None)
            for stretch, own in zip(self._grid.stretches, late, strict=True)
        ]
        silence = fuse_scores(card, [score_set.silence[None] for score_set in self._score_sets])[0]
        score_set = ScoreSet(card.classes, stretches, self._grid.durations, silence, self._grid.frame_seconds)
        if all(each.early_threshold == 1 for each in card.decoder.values()):
            return score_set
        early = np.split(fuse_scores(card, self._early_scores), self._ends[:-1])
        stretches = [replace(stretch, early_scores=own) for stretch, own in zip(stretches, early, strict=True)]
        quiet = [
            (0 * each.silence if each.early_silence is None else each.early_silence)[None] for each in self._score_sets
        ]
        return replace(score_set, stretches=stretches, early_silence=fuse_scores(card, quiet)[0])

    def centres(self) -> Spans:
        """One tick at the middle of each frame."""
        numbers = {file: number for number, file in enumerate(self._grid.durations)}
        edges = [(stretch.edges, numbers[stretch.file]) for stretch in self._grid.stretches]
        ticks = np.concatenate([to_ticks((own[:-1] + own[1:]) / 2, file) for own, file in edges])
        return Spans(ticks, ticks + 1)


def _fit_joint_weights(covariance: Doubles) -> Doubles:
    """The sum with the least MSE, which gives little to a member that only repeats another. The truth comes last."""
    root = np.linalg.cholesky(covariance + TINY * np.eye(len(covariance))).T
    weights: Doubles = nnls(root[:, :-1], root[:, -1])[0]
    return weights / max(TINY, weights.sum())


class ScoreErrors:
    """How each model's scores stray from the truth, in the classes that have true events."""

    def __init__(self, cards: Sequence[Card], aligned: AlignedScores, truth: SoundsByFile) -> None:
        self._cards, self._merged = cards, merge_cards(cards)
        by_member = iter(aligned.scores)
        unbiased = [replace(card, members=tuple(map(without_biases, card.members))) for card in cards]
        scores = [fuse_scores(card, [next(by_member) for _ in card.members]).T for card in unbiased]
        spans, centres = spans_by_label(truth, truth), aligned.centres()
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
        """By class, each source's share. Classes with the same sources have the same: apart, they would overfit."""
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
                joint = _fit_joint_weights(np.mean([self._covariances[label] for label in labels], axis=0))
                shares = JOINT_SHARE * joint + (1 - JOINT_SHARE) * shares
            shares /= shares.sum()
            return shares

        by_sources = {sources: of_group(sources) for sources in set(self.sources.values())}
        return {label: by_sources[sources] for label, sources in self.sources.items()}

    def card(self, weighting: Weighting, bias_factor: float) -> Card:
        """The fused model's card, with its weights and biases. Its thresholds are still to be fitted."""
        shares = self.shares(weighting)
        members: list[Member] = []
        for number, card in enumerate(self._cards):
            for member, inner_shares in zip(card.members, member_shares(card.members), strict=True):
                weights, biases = [], []
                own_biases = member.biases if isinstance(member, TrainedMember) else ()
                for label, bias in zip(member.classes, own_biases or (0.0,) * len(member.classes), strict=True):
                    place, refitted = self.sources[label].index(number), label in self._means and len(shares[label]) > 1
                    weights.append(float(shares[label][place]) * inner_shares[label])
                    # A negative bias would lift silence, and a lower threshold does as much.
                    biases.append(max(0.0, bias_factor * float(self._means[label][place])) if refitted else bias)
                weight = float(np.median(weights))
                factors = tuple(round(each / weight, 6) for each in weights)
                fitted = replace(member, weight=weight, class_weights=factors)
                fitted = replace(fitted, biases=tuple(biases)) if isinstance(fitted, TrainedMember) else fitted
                members.append(replace(fitted, prefix=self._merged.members[len(members)].prefix))
        decoder = {label: self._decoder(label, own) for label, own in shares.items()}
        return replace(self._merged, members=tuple(members), decoder=decoder)

    def _decoder(self, label: str, shares: Doubles) -> DecoderSettings:
        own = [self._cards[number].decoder[label] for number in self.sources[label]]
        if len(own) == 1:
            return own[0]
        threshold, early = (shares @ [(each.threshold, each.early_threshold) for each in own]).round(3).tolist()
        early = 1.0 if any(each.early_threshold == 1 for each in own) else early
        # A level that lets one network's steady sounds go on might lie below all that another ever scores.
        return replace(own[shares.argmax()], threshold=threshold, early_threshold=early, lasting_release=1.0)
