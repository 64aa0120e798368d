"""`streamsed models`: the bundled models and the user's, or one model's card or classes."""

import argparse
import logging

from streamsed.detection.card_text import band, card_text, class_table, classes_matching, table
from streamsed.detection.model import (
    DEFAULT_MODEL,
    RECOMMENDED_IMPORT,
    RECOMMENDED_MODEL,
    bundled_models,
    load_model,
    user_models,
    user_models_folder,
)
from streamsed.errors import ModelError, SettingsError
from streamsed.label_names import suggestion

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a model's name, or an .onnx file")
    parser.add_argument("--search", metavar="WORD", help="list its classes that have this in a name, on or off")
    parser.add_argument("--all", dest="search", action="store_const", const="", help="list all its classes")


def _list_models() -> None:
    rows, own = [["model", "classes", "hears", "what it is"]], user_models()
    paths = {name: user_models_folder() / f"{name}.onnx" for name in own if name not in bundled_models()}
    for name in [*bundled_models(), *paths]:
        try:
            card = load_model(paths.get(name, name)).card
        except ModelError as error:
            log.warning("%s", error)
            continue
        default = " (default)" if name == DEFAULT_MODEL else ""
        off = f", and {len(card.off_by_default)} off" if card.off_by_default else ""
        rows.append([name + default, f"{len(card.on_by_default)}{off}", band(card.members[0]), card.description])
    print(table(rows))
    if own:
        log.info("Your own models are in %s", user_models_folder())
    if RECOMMENDED_MODEL not in own:
        log.info("For far fewer false alarms, and 500 more classes: %s", RECOMMENDED_IMPORT)


def run(arguments: argparse.Namespace) -> int:
    if arguments.search is not None:
        card = load_model(arguments.model).card
        if not (labels := classes_matching(card, arguments.search)):
            remedy = suggestion(arguments.search, card.classes)
            raise SettingsError(f"{card.name} has no class like {arguments.search!r}: {remedy}")
        print(class_table(card, labels, with_names=bool(card.imported_members)))
    elif arguments.model:
        print(card_text(load_model(arguments.model).card))
    else:
        _list_models()
    return 0
