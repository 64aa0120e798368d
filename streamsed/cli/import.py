"""`streamsed import`: makes a model of someone else's tagger, alone or beside another model."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from streamsed.cli.out_model import check_nothing_lost, check_out, claimed_out
from streamsed.detection.model import RECOMMENDED_IMPORT, bundled_models, load_model, save_model, user_models_folder
from streamsed.errors import UsageError
from streamsed.importing.assembly import imported_model
from streamsed.importing.downloads import YAMNET_SHA256
from streamsed.importing.kit import YAMNET_KIT, Kit
from streamsed.importing.sources import SOURCES, open_tagger
from streamsed.importing.tagger import Hints
from streamsed.label_names import LONGEST_LABEL, as_file_name

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The best detector for a home is made by: {RECOMMENDED_IMPORT}"
    add = parser.add_argument
    add("source", metavar="SOURCE", help=SOURCES)
    add("--with", dest="beside", metavar="MODEL", help="a model, such as home, whose events the tagger then bears out")
    add("--name", help="keep it among your models, for --model NAME; with --out, only the name on its card")
    add("--out", type=Path, metavar="M.onnx", help="the model file to write")
    add("--without-head", action="store_true", help="with --with, leave out our non-commercial head for YAMNet")
    add = parser.add_argument_group("for a tagger that does not say").add_argument
    add("--classes", type=Path, metavar="FILE", help="the names of its classes: one on each line, or CSV, or JSON")
    add("--sample-rate", type=int, metavar="HZ", help="the rate that it takes (default: 16000)")
    add("--window", type=float, metavar="SECONDS", help="how much it hears at a time (default: 1)")


def _destination(name: str | None, out: Path | None) -> Path:
    if out:
        return out
    if not name:
        raise UsageError("say where the model goes: --name NAME keeps it among your models, and --out M.onnx in a file")
    if as_file_name(name) != name or name.startswith("-") or len(name) > LONGEST_LABEL:
        raise UsageError(f"--name takes up to {LONGEST_LABEL} letters, digits, _ and -; for a file, give --out M.onnx")
    if name.casefold() in bundled_models():
        raise UsageError(f"{name} is a bundled model's name: choose another, such as {name}-plus")
    return user_models_folder() / f"{name}.onnx"


def _import(arguments: argparse.Namespace, out: Path) -> None:
    beside = load_model(arguments.beside) if arguments.beside else None
    check_out(out, [Path(arguments.source), *([beside.path] if beside else [])])
    check_nothing_lost(out, beside, "choose another name")
    tagger = open_tagger(arguments.source, Hints(arguments.classes, arguments.sample_rate, arguments.window))
    with_head = beside and tagger.origin.sha256 == YAMNET_SHA256 and not (arguments.without_head or arguments.classes)
    model = imported_model(tagger, out, beside, Kit.load(YAMNET_KIT) if with_head else None)
    card = replace(model.card, name=arguments.name or out.stem)
    save_model(replace(model, card=card))
    log.info(
        "Wrote %s, with %d classes of which %d are on. Licence: %s",
        out,
        len(card.classes),
        len(card.on_by_default),
        card.licence,
    )
    log.info("Use it with --model %s", out if arguments.out else card.name)


def run(arguments: argparse.Namespace) -> int:
    out = _destination(arguments.name, arguments.out)
    with claimed_out(out):
        _import(arguments, out)
    return 0
