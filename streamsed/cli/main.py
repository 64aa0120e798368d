"""The `streamsed` command: picks a sub-command, and turns errors into one line and an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from streamsed.cli.url_arguments import refuse_stray_urls
from streamsed.errors import StreamsedError, UsageError
from streamsed.pipes import is_closed_pipe
from streamsed.signals import Terminated, unwinding_on_termination

# Each is a module beside this one, with add_arguments(parser) and run(arguments) -> exit status.
COMMANDS = {
    "listen": "detect sounds live, from microphones, cameras and pipes",
    "tag": "list the sounds in files and folders",
    "report": "make a noise diary from tag's tables or from a history",
    "level": "measure how loud a recording is, or calibrate a recorder",
    "devices": "list the microphones",
    "models": "list the models, or show one model's card",
    "import": "make a model of someone else's tagger, such as YAMNet",
    "record": "save audio from a microphone or camera",
    "teach": "add a sound of your own to a model, from a few recordings",
    "tune": "set a model's thresholds for your place",
    "train": "train a model on your own recordings, or from a recipe",
    "export": "turn a checkpoint into a model file",
    "fuse": "make one better model out of several",
    "evaluate": "measure detections against true labels",
    "compare": "compare the results of training runs",
}
EXTRA_BY_MODULE = {
    "torch": "train",
    "joblib": "train",
    "matplotlib": "plot",
    "distributed": "cluster",
    **dict.fromkeys(["ai_edge_litert", "flatbuffers"], "import-tflite"),
    **dict.fromkeys(["huggingface_hub", "onnxscript", "transformers"], "import"),
}
INTERRUPTED = 130
COLLECT_AFTER_OBJECTS = 10_000


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import, so kept off the start-up path

        print(f"streamsed {version('streamsed')}")
        parser.exit()


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="streamsed", description="Say which sound began and ended when.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(f"streamsed.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    refuse_stray_urls(parser, argv)
    arguments = parser.parse_args(argv)
    with unwinding_on_termination():
        status: int = arguments.run(arguments)
    sys.stdout.flush()
    return status


def _fail(cause: object, status: int = 1) -> int:
    print(f"streamsed: {cause}", file=sys.stderr)
    return status


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch loads it, and it would report whatever is left as a leak
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    # Our matrices are small: a pool of BLAS threads only slows the start and spins between calls.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for garbage, above all at exit, would take an eighth of a short command's time.
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's letters, as a pipe's does on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("streamsed").setLevel(logging.INFO)
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except StreamsedError as error:
        return _fail(error, 2 if isinstance(error, UsageError) else 1)
    except ModuleNotFoundError as error:
        if (module := str(error.name).partition(".")[0]) not in EXTRA_BY_MODULE:
            raise
        extra = EXTRA_BY_MODULE[module]
        return _fail(f"this needs {module}: install streamsed with its '{extra}' extra, as in '.[cpu,{extra}]'")
    except OSError as error:
        if is_closed_pipe(error, sys.stdout):
            # The reader has what it wanted (`| head`). Python would report the pipe again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except Terminated as signal:
        return signal.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    except MemoryError:
        pass  # the traceback holds on to the memory until this block is left
    return _fail("there is not enough memory for this input; give it in parts, or use a machine with more")
