"""`streamsed tune`: thresholds for one place, from a recording of it."""

import argparse
import logging
import math
from pathlib import Path

from streamsed.cli.model_flags import add_model_flags, run_options, stream_options
from streamsed.cli.out_model import add_out_flags, check_nothing_lost, check_out, claimed_out, save_as
from streamsed.cli.truth_flags import TRUTH_HELP, add_truth_flags, read_truth
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions
from streamsed.errors import UsageError
from streamsed.tuning.report import print_raised_thresholds, print_tuned_thresholds
from streamsed.tuning.tune import tune_to_background, tune_to_labels

DEFAULT_RATE = 1.0
log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--audio", type=Path, required=True, metavar="PATH", help="a recording of your place, or a folder of them")
    add_out_flags(parser)
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--false-alarms-per-hour",
        type=float,
        metavar="N",
        help=f"the most for the --labels together, none of which is in the recording (default: {DEFAULT_RATE:g})",
    )
    target.add_argument("--truth", type=Path, metavar="FILE", help=f"tune for the best F1, by these {TRUTH_HELP}")
    add_truth_flags(parser)
    add_model_flags(parser)


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.truth:
        return
    if not arguments.labels:
        raise UsageError(
            "a night holds real snoring and talk: name the sounds that did not occur, as in "
            "--labels alarm,glass_break, or give --truth"
        )
    if arguments.map or arguments.label_column or arguments.skip_missing:
        raise UsageError("--map, --label-column and --skip-missing need --truth")
    if (rate := arguments.false_alarms_per_hour) is not None and not 0 < rate < math.inf:
        raise UsageError(f"--false-alarms-per-hour must be more than 0, not {rate:g}: no recording can show none ever")


def _tune(arguments: argparse.Namespace) -> int:
    _check_usage(arguments)
    model, options = load_model(arguments.model), stream_options(arguments)
    check_out(arguments.out, [model.path])
    remedy = f"choose another --out, and add --model {arguments.out} if that is the one to tune"
    check_nothing_lost(arguments.out, model, remedy)
    # A rate of false alarms must hold for `listen`, whose shorter hop raises more of them.
    engine = Engine(model, run_options(arguments, RunOptions(files=bool(arguments.truth))))
    if arguments.truth:
        to_labels = tune_to_labels(engine, options, read_truth(arguments), arguments.audio)
        save_as(to_labels.model, arguments)
        print_tuned_thresholds(to_labels)  # last, so that a closed pipe costs no work
    else:
        rate = arguments.false_alarms_per_hour or DEFAULT_RATE
        to_background = tune_to_background(engine, options, arguments.audio, rate)
        save_as(to_background.model, arguments)
        print_raised_thresholds(to_background)
    log.info("Wrote %s", arguments.out)
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _tune(arguments)
