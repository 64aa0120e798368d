"""The flags of every command that runs a model. Each is None when it was not given."""

import argparse
from dataclasses import replace

from streamsed.detection.options import PROVIDERS, RunOptions, StreamOptions


def _parse_labels(text: str) -> tuple[str, ...]:
    return tuple(label.strip() for label in text.split(",") if label.strip())


def _parse_threshold(text: str) -> tuple[str, float]:
    label, _, number = text.rpartition("=")
    try:
        return label.strip(), float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no threshold: write 0.6, or dog=0.6") from None


def add_run_flags(flags: argparse._ActionsContainer) -> None:
    flags.add_argument("--provider", choices=PROVIDERS, help="where the model runs (default: auto)")
    flags.add_argument("--threads", type=int, metavar="N", help="threads for the model (default: 1)")
    flags.add_argument(
        "--hop", type=float, metavar="SECONDS", help="a window's step (default: 1 live, half a window on files)"
    )


def add_labels_flag(flags: argparse._ActionsContainer) -> None:
    flags.add_argument("--labels", type=_parse_labels, metavar="A,B", help="report these alone, even if off by default")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("model")
    flags.add_argument(
        "--model", metavar="NAME|PATH", help="one of `streamsed models`, or an .onnx file (default: home)"
    )
    add_labels_flag(flags)
    flags.add_argument(
        "--threshold",
        type=_parse_threshold,
        action="append",
        metavar="[LABEL=]X",
        help="the score that starts an event, from 0 to 1, for one class or for all; may be repeated",
    )
    add_run_flags(flags)


def run_options(arguments: argparse.Namespace, base: RunOptions | None = None) -> RunOptions:
    """`base`, with the flags that were given laid over it."""
    given = {"provider": arguments.provider, "threads": arguments.threads, "hop_seconds": arguments.hop}
    return replace(base or RunOptions(), **{name: value for name, value in given.items() if value is not None})


def stream_options(arguments: argparse.Namespace, base: StreamOptions | None = None) -> StreamOptions:
    """`base`, with the flags that were given laid over it."""
    by_label = dict(arguments.threshold or ())
    for_all = by_label.pop("", None)
    return StreamOptions(arguments.labels, for_all, by_label).over(base or StreamOptions())
