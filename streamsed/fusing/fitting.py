"""Fits one model's thresholds, or the fusion of several, to labelled recordings."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from streamsed.detection.card import Card, DecoderSettings, member_card
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.evaluation.event_metrics import Figures, event_figures
from streamsed.evaluation.labels import Label
from streamsed.evaluation.results import evaluate
from streamsed.evaluation.timeline import SoundsByFile
from streamsed.fusing.merging import merge_cards
from streamsed.fusing.weights import AlignedScores, ScoreErrors, Weighting
from streamsed.recordings.inputs import Recording
from streamsed.recordings.replay import replay_events
from streamsed.recordings.score_set import ScoreSet
from streamsed.recordings.scoring import Skip, score_recordings
from streamsed.tuning.cards import lasting_notes
from streamsed.tuning.search import Objective, SearchResult, check_has_events, search_thresholds

WEIGHTINGS: tuple[Weighting, ...] = ("joint", "mse")
OTHER_BIAS_FACTORS = (0.0, 2.0)  # on each member's mean error
SEGMENT_METRICS = "segment_er", "segment_f1"
CLEAR_GAIN = 0.01  # of ER or F1, to leave a block's first choice: half an hour of scenes gives less by luck


@dataclass(frozen=True)
class FitProblem:
    """What to fit on, and what for."""

    truth: SoundsByFile  # of the files to fit on
    labels: Sequence[str]  # to fit and to score
    objective: Objective = "er"
    weightings: Sequence[Weighting] = WEIGHTINGS
    fit_others: bool = True  # the classes that are not scored

    def scored(self, card: Card) -> list[str]:
        return [label for label in card.classes if label in self.labels]

    def search(self, card: Card, score_set: ScoreSet, labels: Collection[str]) -> SearchResult:
        start = {label: card.decoder[label] for label in labels}
        if not start:
            return SearchResult({}, math.nan)
        return search_thresholds(score_set.only(self.truth), self.truth, start, self.objective)

    def fit_unscored(self, card: Card, score_set: ScoreSet, scored: dict[str, DecoderSettings]) -> Card:
        """The card with all its thresholds. The unscored classes are fitted apart, as they make no substitutions."""
        others = [label for label in card.classes if label not in scored]
        untouched = replace(self, truth=dict.fromkeys(self.truth, ()))
        decoder = (self if self.fit_others else untouched).search(card, score_set, others).decoder | scored
        return replace(card, decoder={label: decoder[label] for label in card.classes})


@dataclass(frozen=True)
class FittedCard:
    """A fitted card, and the scores of the model that has it."""

    card: Card
    score_set: ScoreSet
    scored: list[str]
    weighting: Weighting = "mse"
    mse: list[float | None] = field(default_factory=list)  # by fused model
    shares: dict[str, dict[int, float]] = field(default_factory=dict)  # by class, and then by fused model

    def weight(self, place: int) -> float:
        """A fused model's usual share, in the classes that it has in common with another."""
        return statistics.median([own[place] for own in self.shares.values() if place in own and len(own) > 1] or [1.0])

    def events(self, files: Collection[str]) -> dict[str, list[Label]]:
        return replay_events(self.score_set.only(files), {label: self.card.decoder[label] for label in self.scored})

    def figures(self, truth: SoundsByFile) -> Figures:
        if not self.scored:
            return Figures(dict.fromkeys(SEGMENT_METRICS, math.nan), {})
        return event_figures(truth, self.events(truth), self.scored, self.score_set.durations)

    def evaluation(self, truth: SoundsByFile, held_out: SoundsByFile) -> dict[str, Any]:
        """The card's figures: what `evaluate` would give, and the segment metrics of the files that were held out."""
        score_set = self.score_set.only(truth)

        def measured(labels: Sequence[str]) -> dict[str, Any]:
            scores, events = score_set.tables(labels), replace(self, scored=list(labels)).events(truth)
            return evaluate(truth, labels, scores=scores, events=events, durations=score_set.durations, resamples=0)

        result = measured(self.scored)
        labelled = {sound.label for sounds in truth.values() for sound in sounds}
        if others := [label for label in self.card.classes if label in labelled and label not in self.scored]:
            result["classes"] |= measured(others)["classes"]
        if held_out:
            figures = self.figures(held_out).overall
            result["held_out"] = {"files_scored": list(held_out)} | {key: figures[key] for key in SEGMENT_METRICS}
        return result


def split_members(model: Model) -> list[Model]:
    """Each member as a model of its own, without its bias."""
    if len(model.card.members) == 1 or model.card.taught:
        return [model]
    return [replace(model, card=member_card(model.card, number)) for number in range(len(model.card.members))]


def score_networks(model: Model, recordings: dict[str, Recording], running: RunOptions, skip: Skip) -> list[ScoreSet]:
    """A set of scores for each network. What is skipped leaves `recordings`, so that it is reported once."""
    score_sets = []
    for network in split_members(model):
        labels = network.classes if network is model else network.card.on_by_default
        score_sets.append(score_recordings(Engine(network, running), recordings, StreamOptions(labels), skip))
        for file in recordings.keys() - score_sets[-1].durations.keys():
            del recordings[file]
    return score_sets


def fit_alone(card: Card, score_sets: Sequence[ScoreSet], problem: FitProblem) -> FittedCard:
    score_set = score_sets[0] if len(score_sets) == 1 else AlignedScores(card, score_sets).fuse(card)
    scored = problem.scored(card)
    card = problem.fit_unscored(card, score_set, problem.search(card, score_set, scored).decoder)
    return FittedCard(replace(card, notes=lasting_notes(card)), score_set, scored)


def fit_together(cards: Sequence[Card], score_sets: Sequence[ScoreSet], problem: FitProblem) -> FittedCard:
    """Searches block by block: the weights, then the biases, each with the thresholds that suit them."""
    merged = merge_cards(cards)
    scored, aligned = (
        problem.scored(merged),
        AlignedScores(merged, [score_set.only(problem.truth) for score_set in score_sets]),
    )
    fitted = merged.classes if problem.fit_others else scored
    errors = ScoreErrors(
        cards, aligned, {file: [e for e in own if e.label in fitted] for file, own in problem.truth.items()}
    )
    tried: dict[tuple[Weighting, float], SearchResult] = {}

    def best_of(choices: Sequence[tuple[Weighting, float]]) -> tuple[Weighting, float]:
        for choice in choices:
            if choice not in tried:
                card = errors.card(*choice)
                tried[choice] = problem.search(card, aligned.fuse(card), scored)
        return min(choices, key=lambda choice: tried[choice].loss + CLEAR_GAIN * (choice != choices[0]))

    weighting, _ = best_of([(each, 1.0) for each in problem.weightings])
    best = best_of([(weighting, factor) for factor in (1.0, *OTHER_BIAS_FACTORS)])
    card = errors.card(*best)
    score_set = AlignedScores(merged, score_sets).fuse(card)
    shares = errors.shares(weighting)
    by_model = {label: dict(zip(errors.sources[label], own.tolist(), strict=True)) for label, own in shares.items()}
    return FittedCard(
        problem.fit_unscored(card, score_set, tried[best].decoder), score_set, scored, weighting, errors.mse, by_model
    )


def split_files(truth: SoundsByFile, share: float | None, labels: Sequence[str]) -> tuple[SoundsByFile, SoundsByFile]:
    """The files to fit on, and those held out: evenly spread, in the order of their names."""
    places = enumerate(sorted(truth))
    held_out = {file: truth[file] for place, file in places if share and int((place + 1) * share) > int(place * share)}
    fitted_on = {file: sounds for file, sounds in truth.items() if file not in held_out}
    if not share:
        check_has_events(fitted_on, labels)
    else:
        for which, part in ("to fit on", fitted_on), ("held out", held_out):
            check_has_events(part, labels, which, "label more recordings, or change --hold-out")
    return fitted_on, held_out
