"""`streamsed export`: from a checkpoint to a model file."""

import argparse
from pathlib import Path

from streamsed.cli.out_model import check_nothing_lost, claimed_out
from streamsed.detection.model import save_model
from streamsed.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="a checkpoint.pt, or the folder of a training run")
    add("--out", type=Path, required=True, metavar="M.onnx", help="the model file to write")
    add("--data", type=Path, metavar="DIR", help="the run's data, to tune and measure the model on")


def _export(arguments: argparse.Namespace) -> int:
    from streamsed.training.checkpoint import FILE_NAME, load_checkpoint
    from streamsed.training.data.settings import OwnSettings
    from streamsed.training.finishing.finish import finish_model
    from streamsed.training.finishing.report import report
    from streamsed.training.own.keeping import keep_classes
    from streamsed.training.own.library import Library

    path = arguments.checkpoint / FILE_NAME if arguments.checkpoint.is_dir() else arguments.checkpoint
    if arguments.out.resolve() == path.resolve():
        raise UsageError("--out names the checkpoint itself: choose another file")
    check_nothing_lost(arguments.out, None, "choose another --out")
    state = load_checkpoint(path)
    if arguments.data and isinstance(state.recipe.data, OwnSettings):
        state.complete_listing(Library(arguments.data, state.recipe.data.label_column).digest)
    finished = finish_model(state, state.best_network, arguments.out, arguments.data)
    model = keep_classes(state.recipe, finished.model)
    save_model(model)
    print(report(model, state.recipe))
    return 0


def run(arguments: argparse.Namespace) -> int:
    with claimed_out(arguments.out):
        return _export(arguments)
