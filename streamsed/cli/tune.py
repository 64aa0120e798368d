"""`streamsed tune`: thresholds for one place, from a recording of it."""

import argparse
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamsed.cli.model_flags import add_model_flags, run_options, stream_options
from streamsed.cli.out_model import add_out_flags, check_out, check_taught_classes, claimed_out, save_as
from streamsed.cli.truth_flags import TRUTH_HELP, add_truth_flags, read_truth
from streamsed.detection.card import DecoderSettings
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import AudioError, UsageError
from streamsed.evaluation.event_metrics import event_figures
from streamsed.fusing.fitting import split_files
from streamsed.recordings.inputs import find_recordings
from streamsed.recordings.labelled import labelled_recordings
from streamsed.recordings.replay import replay_events
from streamsed.recordings.scoring import score_recordings
from streamsed.tuning.cards import with_decoder
from streamsed.tuning.false_alarms import raise_thresholds, score_background
from streamsed.tuning.report import print_raised_thresholds, print_tuned_thresholds
from streamsed.tuning.search import UNREGULARISED, search_thresholds

DEFAULT_RATE = 1.0
Tuned = tuple[dict[str, DecoderSettings], Callable[[], None]]  # and what prints the report
log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--audio", type=Path, required=True, metavar="PATH", help="a recording of your place, or a folder of them")
    add_out_flags(parser)
    aim = parser.add_mutually_exclusive_group()
    aim.add_argument(
        "--false-alarms-per-hour",
        type=float,
        metavar="N",
        help=f"the most for the --labels together, none of which is in the recording (default: {DEFAULT_RATE:g})",
    )
    aim.add_argument("--truth", type=Path, metavar="FILE", help=f"tune for the best F1, by these {TRUTH_HELP}")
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


def _for_best_f1(engine: Engine, options: StreamOptions, arguments: argparse.Namespace) -> Tuned:
    truth, start = read_truth(arguments), decoder_settings(engine.model.card, options)
    recordings = labelled_recordings(truth, arguments.audio, engine.model.classes)
    truth.check_classes(engine.model.classes, list(start))
    split_files(truth.labels, None, list(start))  # with nothing to fit, it is refused before any work
    score_set = score_recordings(engine, recordings, options, truth.skip)
    truth.check_times(score_set.durations)
    decoder = search_thresholds(score_set, truth.labels, start, "f1", UNREGULARISED).decoder
    sides = [
        event_figures(truth.labels, replay_events(score_set, side), list(side), score_set.durations)
        for side in (start, decoder)
    ]
    return decoder, partial(print_tuned_thresholds, start, decoder, sides)


def _for_few_false_alarms(engine: Engine, options: StreamOptions, arguments: argparse.Namespace) -> Tuned:
    arguments.audio.stat()  # so that a mistyped path is reported as that
    recordings = {recording.name: recording for recording in find_recordings([arguments.audio])}
    if not recordings:
        raise AudioError(f"{arguments.audio} holds no recordings: check the path")
    background, card = score_background(engine, recordings, options), engine.model.card
    decoder, counts = raise_thresholds(background, card, arguments.false_alarms_per_hour or DEFAULT_RATE)
    return decoder, partial(print_raised_thresholds, background, card, decoder, counts)


def _tune(arguments: argparse.Namespace) -> int:
    _check_usage(arguments)
    model, options = load_model(arguments.model), stream_options(arguments)
    check_out(arguments.out, [model.path])
    clips = {clip for each in model.card.taught for clip in each.clips}
    remedy = f"choose another --out, and add --model {arguments.out} if that is the one to tune"
    check_taught_classes(arguments.out, lambda each: clips.issuperset(each.clips), remedy)
    fit = _for_best_f1 if arguments.truth else _for_few_false_alarms
    decoder, print_report = fit(Engine(model, run_options(arguments)), options, arguments)
    save_as(replace(model, card=with_decoder(model.card, decoder)), arguments)
    print_report()  # last, so that a closed pipe costs no work
    log.info("Wrote %s", arguments.out)
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _tune(arguments)
