"""Fuses models: from their files and labelled recordings to one model, and how it compares with each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.timeline import SoundsByFile
from streamsed.fusing.fitting import (
    WEIGHTINGS,
    FitProblem,
    FittedCard,
    fit_alone,
    fit_together,
    score_networks,
    split_files,
)
from streamsed.fusing.merging import merge_cards, merge_graphs, narrow_card, prepare_models, widen_card
from streamsed.fusing.weights import Weighting
from streamsed.recordings.labelled import labelled_recordings
from streamsed.recordings.score_set import ScoreSet
from streamsed.tuning.search import Objective

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FusingResult:
    model: Model
    alone: list[FittedCard]  # each model, with its thresholds fitted in the same way
    fused: FittedCard  # with one model, that one
    problem: FitProblem
    held_out: SoundsByFile


def fuse(
    models: Sequence[Model],
    truth: Truth,
    audio: Path,
    *,
    labels: Sequence[str] | None = None,
    objective: Objective = "er",
    weightings: Sequence[Weighting] = WEIGHTINGS,
    hold_out: float | None = None,
    options: RunOptions | None = None,
) -> FusingResult:
    """One model alone gets just its thresholds. `hold_out` is the share of the recordings that is only measured on."""
    models, options = prepare_models(models), options or RunOptions()
    cards, merged = [model.card for model in models], models[0]
    if len(models) > 1:
        card = merge_cards(cards)
        merged = replace(merged, card=card, proto=merge_graphs(models, card))
    Engine(merged, replace(options, provider="cpu"))  # a hop that one network cannot take is refused before any work
    scored = list(decoder_settings(merged.card, StreamOptions.of(labels, None)))
    recordings = labelled_recordings(truth, audio, merged.classes)
    truth.check_classes(merged.classes, scored)
    split_files(truth.labels, hold_out, scored)  # likewise

    # Of a tagger's hundreds of classes, only those that can be fitted are scored.
    wanted = {*scored, *truth.classes}
    models = [replace(model, card=narrow_card(model.card, wanted, cards)) for model in models]
    by_model: list[list[ScoreSet]] = []
    for model in models:
        log.info("Scoring with %s", model.name)
        by_model.append(score_networks(model, recordings, options, truth.skip))
    truth.check_times(by_model[-1][-1].durations)
    by_model = [[scores.only(truth.labels) for scores in own] for own in by_model]

    fitted_on, held_out = split_files(truth.labels, hold_out, scored)
    problem = FitProblem(fitted_on, scored, objective, weightings, fit_others=labels is None)
    cards, every = [model.card for model in models], [scores for own in by_model for scores in own]
    alone = [fit_alone(card, own, problem) for card, own in zip(cards, by_model, strict=True)]
    fused = alone[0] if len(cards) == 1 else fit_together(cards, every, problem)
    evaluation = fused.evaluation(fitted_on, held_out) | {"files_missing": truth.missing}
    card = replace(widen_card(fused.card, merged.card), evaluation=evaluation)
    return FusingResult(replace(merged, card=card), alone, fused, problem, held_out)
