"""`streamsed export`: from a checkpoint to a model file."""

import argparse
import logging
from pathlib import Path

from streamsed.errors import UsageError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="a checkpoint.pt, or the folder of a training run")
    add("--out", type=Path, required=True, metavar="M.onnx", help="the model file to write")
    add("--data", type=Path, metavar="DIR", help="the run's data, to tune the thresholds on (default: all are 0.5)")


def run(arguments: argparse.Namespace) -> int:
    from streamsed.training.checkpoint import FILE_NAME, load_checkpoint
    from streamsed.training.run import finished_model

    path = arguments.checkpoint / FILE_NAME if arguments.checkpoint.is_dir() else arguments.checkpoint
    if arguments.out.resolve() == path.resolve():
        raise UsageError("--out names the checkpoint itself: choose another file")
    model = finished_model(load_checkpoint(path), arguments.out, arguments.data)
    if not arguments.data:
        log.info("The thresholds are untuned: give --data to tune them")
    print(model.path)
    return 0
