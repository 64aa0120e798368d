"""`streamsed models`: the bundled models, or one model's card."""

import argparse

from streamsed.detection.card_text import band, card_text, table
from streamsed.detection.model import DEFAULT_MODEL, bundled_models, load_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a bundled model or an .onnx file")


def run(arguments: argparse.Namespace) -> int:
    if arguments.model:
        print(card_text(load_model(arguments.model).card))
        return 0
    rows = [["model", "classes", "hears", "what it is"]]
    for name in bundled_models():
        card = load_model(name).card
        default = " (default)" * (name == DEFAULT_MODEL)
        off = f", and {len(card.off_by_default)} off" * bool(card.off_by_default)
        rows.append([name + default, f"{len(card.on_by_default)}{off}", band(card.members[0]), card.description])
    print(table(rows))
    return 0
