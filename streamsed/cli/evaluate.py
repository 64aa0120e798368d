"""`streamsed evaluate`: metrics of a model, of score tables or of a list of events, against true labels."""

import argparse
import json
from pathlib import Path

from streamsed.cli.model_flags import add_model_flags, run_options, stream_options
from streamsed.cli.truth_flags import TRUTH_HELP, add_truth_flags, read_truth
from streamsed.detection.options import RunOptions
from streamsed.errors import DataError, UsageError
from streamsed.evaluation.detector_output import DetectorOutput, read_event_list, read_score_tables
from streamsed.evaluation.labels import read_durations
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.psds import NAMED_SETTINGS, psds
from streamsed.evaluation.report import print_evaluation
from streamsed.evaluation.results import DEFAULT_RESAMPLES, evaluate

MAX_RESAMPLES = 10_000
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("truth", type=Path, metavar="TRUTH", help=TRUTH_HELP)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--audio", type=Path, metavar="DIR", help="run a model on these recordings")
    source.add_argument("--scores", type=Path, metavar="DIR", help="score tables, as `tag --scores` writes them")
    source.add_argument("--events", type=Path, metavar="FILE", help="detected events, as `tag` writes them; no PSDS")
    add("--format", choices=("table", "json"), default="table", help="(default: table)")
    add("--durations", type=Path, metavar="TSV", help="each file's seconds (default: as the audio or scores last)")
    add_truth_flags(parser)
    add(
        "--bootstrap",
        type=int,
        default=DEFAULT_RESAMPLES,
        metavar="N",
        help=f"resamples of the files for the intervals; 0 for none (default: {DEFAULT_RESAMPLES})",
    )
    add("--plot", type=Path, metavar="FILE", help=f"draw the PSD-ROC curves ({', '.join(PLOT_SUFFIXES)})")
    add_model_flags(parser)


def _check_usage(arguments: argparse.Namespace) -> None:
    for flag in ("model", "provider", "threads", "hop"):
        if getattr(arguments, flag) is not None and not arguments.audio:
            raise UsageError(f"--{flag} needs --audio, since no model runs otherwise")
    for flag in ("threshold", "plot"):
        if getattr(arguments, flag) and arguments.events:
            raise UsageError(f"--{flag} needs frame scores: give --audio or --scores in place of --events")
    if arguments.plot and arguments.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"--plot takes a file that ends in one of {', '.join(PLOT_SUFFIXES)}")
    if not 0 <= arguments.bootstrap <= MAX_RESAMPLES:
        raise UsageError(f"--bootstrap must be from 0 to {MAX_RESAMPLES}")


def _get_detector_output(truth: Truth, arguments: argparse.Namespace) -> DetectorOutput:
    options = stream_options(arguments)
    if arguments.events:
        return read_event_list(truth, arguments.events, options)
    if arguments.scores:
        return read_score_tables(truth, arguments.scores, options)
    from streamsed.detection.engine import Engine
    from streamsed.detection.model import load_model
    from streamsed.recordings.labelled import from_audio

    running = run_options(arguments, RunOptions(files=True))
    output = from_audio(truth, arguments.audio, Engine(load_model(arguments.model), running), options)
    output.settings["hop_seconds"] = running.hop_seconds
    return output


def run(arguments: argparse.Namespace) -> int:
    _check_usage(arguments)
    if arguments.plot:
        from streamsed.evaluation.roc_plot import save_roc_plot  # now, to fail before the long work if it must
    truth = read_truth(arguments)
    given_durations = {}
    if arguments.durations:
        listed = read_durations(arguments.durations)
        matches = truth.require(listed, arguments.durations, "duration")
        given_durations = {file: listed[name] for file, name in matches.items()}
    output = _get_detector_output(truth, arguments)
    durations = given_durations or output.durations
    if durations:
        truth.check_times(durations)
    result = evaluate(
        truth.labels,
        output.classes,
        scores=output.scores,
        events=output.events,
        durations=durations,
        resamples=arguments.bootstrap,
    )
    result |= {"files_missing": truth.missing, "files_unlabelled": truth.unlabelled}
    result["settings"] |= output.settings | {
        "truth": str(arguments.truth),
        "label_column": arguments.label_column,
        "map": dict(arguments.map or ()),
        "durations": arguments.durations and str(arguments.durations),
    }
    if arguments.format == "json":
        print(json.dumps(result, indent=2))
    else:
        print_evaluation(result)
    if arguments.plot:
        if output.scores is None or result["psds1"] is None:
            raise DataError("there is no PSD-ROC to plot without true events of a scored class")
        inputs = truth.labels, output.scores, output.classes
        save_roc_plot(arguments.plot, {name: psds(*inputs, each, durations) for name, each in NAMED_SETTINGS.items()})
    return 0
