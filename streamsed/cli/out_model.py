"""The flags of every command that writes a model made from others."""

import argparse
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from streamsed.atomic import claimed
from streamsed.detection.card import Card, TaughtClass
from streamsed.detection.model import Model, bundled_models, load_model, model_path, save_model
from streamsed.errors import ModelError, UsageError
from streamsed.label_names import spelling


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


def check_taught_kept(
    out: Path,
    earlier: Card,
    source: Card | None,
    may_go: Callable[[TaughtClass], bool],
    remedy: str,
    replaced: str | None = None,
) -> None:
    """What `out` was taught, classes and corrections alike, is never lost unasked: the clips may be gone.

    `earlier` is its card. The new model has the corrections of `source`, and the label `replaced` is taught afresh.
    """
    if lost := [each.label for each in earlier.taught if not may_go(each) and spelling(each.label) != replaced]:
        raise UsageError(f"{out} was taught {', '.join(lost)}, which would be lost: {remedy}")
    dropped = earlier.corrected.items() - (source.corrected if source else {}).items()
    if lost := sorted(label for label, _ in dropped if spelling(label) != replaced):
        raise UsageError(f"{out} has corrections of {', '.join(lost)}, which would be lost: {remedy}")


def check_nothing_lost(out: Path, source: Model | None, remedy: str) -> None:
    """For a command that writes `out` with what `source` was taught. A file that is no model has nothing to lose."""
    if not out.exists():
        return
    try:
        earlier = load_model(out).card
    except ModelError:
        return
    clips = {clip for each in (source.card.taught if source else ()) for clip in each.clips}
    check_taught_kept(out, earlier, source.card if source else None, lambda each: clips.issuperset(each.clips), remedy)


def save_as(model: Model, arguments: argparse.Namespace) -> None:
    card = replace(model.card, name=arguments.name or arguments.out.stem)
    save_model(replace(model, card=card, path=arguments.out))
