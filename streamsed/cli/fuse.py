"""`streamsed fuse`: one better model out of several, fitted to labelled recordings."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from streamsed.cli.model_flags import add_run_flags, run_options
from streamsed.cli.out_model import add_out_flags, check_out, check_taught_classes, claimed_out, save_as
from streamsed.cli.truth_flags import TRUTH_HELP, add_truth_flags, read_truth
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import UsageError
from streamsed.fusing.fitting import WEIGHTINGS, FitProblem, fit_alone, fit_together, score_networks, split_files
from streamsed.fusing.merging import merge_cards, merge_graphs, narrow_card, prepare_models, widen_card
from streamsed.fusing.report import print_fusion
from streamsed.recordings.labelled import labelled_recordings

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="names or .onnx files; one alone gets just its thresholds")
    add("--truth", type=Path, required=True, metavar="FILE", help=TRUTH_HELP)
    add("--audio", type=Path, required=True, metavar="DIR", help="the recordings, on which no model was trained")
    add_out_flags(parser)
    add("--description", metavar="TEXT", help="for the new model's card")
    add("--objective", choices=("er", "f1"), default="er", help="segment error rate or segment F1 (default: er)")
    add("--weights", choices=WEIGHTINGS, help="for the least MSE of the sum, or by 1 / MSE (default: both are tried)")
    add("--hold-out", type=float, metavar="SHARE", help="keep this share of the recordings to report on, as in 0.3")
    add("--labels", metavar="A,B", help="fit and score these classes alone")
    add_truth_flags(parser)
    add_run_flags(parser)


def _fuse(arguments: argparse.Namespace) -> int:
    if arguments.hold_out is not None and not 0 < arguments.hold_out < 1:
        raise UsageError(f"--hold-out is a share between 0 and 1, such as 0.3, not {arguments.hold_out:g}")
    models, running = prepare_models([load_model(name) for name in arguments.models]), run_options(arguments)
    check_out(arguments.out, [model.path for model in models])
    check_taught_classes(arguments.out, lambda _: False, "choose another --out")
    cards = [model.card for model in models]
    card = cards[0] if len(cards) == 1 else merge_cards(cards)
    merged = replace(models[0], card=card, proto=models[0].proto if len(cards) == 1 else merge_graphs(models, card))
    Engine(merged, replace(running, provider="cpu"))  # a hop that one network cannot take is refused before any work
    scored = list(decoder_settings(card, StreamOptions.of(arguments.labels, None)))

    truth = read_truth(arguments)
    recordings = labelled_recordings(truth, arguments.audio, card.classes)
    truth.check_classes(card.classes, scored)
    split_files(truth.labels, arguments.hold_out, scored)  # likewise
    # Of a tagger's hundreds of classes, only those that can be fitted are scored.
    wanted = {*scored, *(sound.label for sounds in truth.labels.values() for sound in sounds)}
    models = [replace(model, card=narrow_card(model.card, wanted, cards)) for model in models]
    cards, score_sets = [model.card for model in models], []
    for model in models:
        log.info("Scoring with %s", model.name)
        score_sets.append(score_networks(model, recordings, running, truth.skip))
    truth.check_times(score_sets[-1][-1].durations)

    fitted_on, held_out = split_files(truth.labels, arguments.hold_out, scored)
    score_sets = [[score_set.only(truth.labels) for score_set in own] for own in score_sets]
    weightings = [arguments.weights] if arguments.weights else WEIGHTINGS
    problem = FitProblem(fitted_on, scored, arguments.objective, weightings, fit_others=arguments.labels is None)
    alone = [fit_alone(card, own, problem) for card, own in zip(cards, score_sets, strict=True)]
    fit = (
        alone[0]
        if len(cards) == 1
        else fit_together(cards, [score_set for own in score_sets for score_set in own], problem)
    )
    evaluation = fit.evaluation(fitted_on, held_out) | {"files_missing": truth.missing}
    card = replace(
        widen_card(fit.card, card), description=arguments.description or fit.card.description, evaluation=evaluation
    )
    save_as(replace(merged, card=card), arguments)
    print_fusion(alone, fit, problem, held_out)
    log.info("Wrote %s", arguments.out)
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _fuse(arguments)
