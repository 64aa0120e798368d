"""`streamsed fuse`: one better model out of several, fitted to labelled recordings."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from streamsed.cli.model_flags import add_run_flags, run_options
from streamsed.cli.out_model import add_out_flags, check_nothing_lost, check_out, claimed_out, save_as
from streamsed.cli.truth_flags import TRUTH_HELP, add_truth_flags, read_truth
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions
from streamsed.errors import UsageError
from streamsed.fusing.fitting import WEIGHTINGS
from streamsed.fusing.fuse import fuse
from streamsed.fusing.report import print_fusion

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
    models = [load_model(name) for name in arguments.models]
    check_out(arguments.out, [model.path for model in models])
    check_nothing_lost(arguments.out, None, "choose another --out")
    result = fuse(
        models,
        read_truth(arguments),
        arguments.audio,
        labels=arguments.labels,
        objective=arguments.objective,
        weightings=[arguments.weights] if arguments.weights else WEIGHTINGS,
        hold_out=arguments.hold_out,
        options=run_options(arguments, RunOptions(files=True)),
    )
    card = result.model.card
    save_as(replace(result.model, card=replace(card, description=arguments.description or card.description)), arguments)
    print_fusion(result)
    log.info("Wrote %s", arguments.out)
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _fuse(arguments)
