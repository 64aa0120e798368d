"""`streamsed teach`: adds a class to a model from a few recordings, or corrects one that it has."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from streamsed.cli.model_flags import add_run_flags, run_options
from streamsed.cli.out_model import add_out_flags, check_taught_kept, claimed_out, save_as
from streamsed.detection.model import Model, load_model
from streamsed.errors import AudioError, UsageError
from streamsed.label_names import spelling
from streamsed.recordings.inputs import find_recordings
from streamsed.teaching.correct import built_in_label, correct
from streamsed.teaching.report import format_correction, format_report
from streamsed.teaching.teach import teach

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("label", metavar="LABEL", help="what to call the sound")
    add("clips", nargs="*", metavar="CLIP", help="recordings of it, or folders of them: five is a good number")
    add(
        "--not",
        dest="negatives",
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="recordings or folders that do not hold the sound, and must not set it off; alone, they correct a class",
    )
    add_out_flags(parser)
    add("--replace", action="store_true", help="forget what this label was taught before")
    add("--model", metavar="NAME|PATH", help="the model to add to (default: --out if it exists, or else home)")
    add_run_flags(parser)


def _paths(arguments: Sequence[str]) -> list[Path]:
    paths = []
    for argument in arguments:
        recordings = find_recordings([argument])
        if not recordings:
            raise AudioError(f"{argument} holds no recordings: check the path")
        for recording in recordings:
            if recording.error or not recording.path.is_file():
                raise AudioError(f"{recording.path}: {recording.error or 'it is no file; save the sound to one'}")
            paths.append(recording.path)
    return list(dict.fromkeys(paths))


def _model(name: str | None, out: Path, replaced: str | None) -> Model:
    if not out.exists() or not out.stat().st_size:
        return load_model(name)
    earlier = load_model(out)
    if name is None:
        log.info("Adding to %s", out)
        return earlier
    model = load_model(name)
    remedy = "leave out --model to add to it, or choose another --out"
    check_taught_kept(out, earlier.card, model.card, lambda each: each in model.card.taught, remedy, replaced)
    return model


def _teach(arguments: argparse.Namespace) -> int:
    model = _model(arguments.model, arguments.out, spelling(arguments.label) if arguments.replace else None)
    clips, negatives = _paths(arguments.clips), _paths(arguments.negatives)
    if both := set(clips) & set(negatives):
        raise UsageError(f"{min(both)} is both a clip and under --not: keep the two apart")
    afresh, options = arguments.replace, run_options(arguments)
    if negatives and not clips and (label := built_in_label(arguments.label, model)):
        model, found = correct(model, label, negatives, afresh=afresh, options=options)
        report = format_correction(label, found, model.card.corrected[label])
    else:
        result = teach(model, arguments.label, clips, negatives, afresh=afresh, options=options)
        model, report = result.model, format_report(result)
    save_as(model, arguments)
    print(report)
    log.info("Wrote %s: use it with --model", arguments.out)
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _teach(arguments)
