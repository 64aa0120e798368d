"""The flags of every command that writes a model made from others."""

import argparse
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from streamsed.atomic import claimed
from streamsed.detection.card import TaughtClass
from streamsed.detection.model import Model, bundled_models, load_model, model_path, save_model
from streamsed.errors import ModelError, UsageError


def add_out_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="M.onnx", help="the model file to write")
    parser.add_argument("--name", help="the new model's name (default: that of its file)")


def claimed_out(out: Path) -> AbstractContextManager[None]:
    """Holds `out` for this command alone. Finds now what would otherwise stop the work at its very end."""
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UsageError(f"--out must name a file that ends in .onnx, not {out}")
    if out.exists() and any(out.samefile(model_path(bundled)) for bundled in bundled_models()):
        raise UsageError(f"--out would overwrite the bundled model {out}: choose another name")
    return claimed(out)


def check_out(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UsageError(f"--out would overwrite {out}, which is also an input: choose another name")


def check_taught_classes(out: Path, may_go: Callable[[TaughtClass], bool], remedy: str) -> None:
    """Whatever `out` was taught is never lost unasked: the clips that it came from may be gone."""
    try:
        taught = load_model(out).card.taught if out.exists() else ()
    except ModelError:
        return
    if lost := [each.label for each in taught if not may_go(each)]:
        raise UsageError(f"{out} was taught {', '.join(lost)}, which would be lost: {remedy}")


def check_nothing_lost(out: Path, source: Model | None, remedy: str) -> None:
    """The same for taught classes and corrections alike, where the new model will have those of `source`."""
    clips = {clip for each in (source.card.taught if source else ()) for clip in each.clips}
    check_taught_classes(out, lambda each: clips.issuperset(each.clips), remedy)
    try:
        corrected = load_model(out).card.corrected if out.exists() else {}
    except ModelError:
        return
    if lost := sorted(label for label, _ in corrected.items() - (source.card.corrected if source else {}).items()):
        raise UsageError(f"{out} has corrections of {', '.join(lost)}, which would be lost: {remedy}")


def save_as(model: Model, arguments: argparse.Namespace) -> None:
    card = replace(model.card, name=arguments.name or arguments.out.stem)
    save_model(replace(model, card=card, path=arguments.out))
