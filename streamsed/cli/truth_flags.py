"""The flags of every command that reads true labels."""

import argparse

from streamsed.evaluation.pairing import Truth

TRUTH_HELP = "true labels (DCASE, TUT, Audacity or Raven): a file or a folder"


def _parse_renaming(text: str) -> tuple[str, str]:
    theirs, _, ours = (part.strip() for part in text.rpartition("="))
    if not theirs or not ours:
        raise argparse.ArgumentTypeError(f"{text!r} must be THEIRS=OURS, as in Dog_bark=dog")
    return theirs, ours


def add_truth_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--map",
        type=_parse_renaming,
        action="append",
        metavar="THEIRS=OURS",
        help="rename a true label; may be repeated",
    )
    add("--label-column", metavar="NAME", help="the column of the truth that holds the labels")
    add("--skip-missing", action="store_true", help="score the rest when labelled files are missing or unreadable")


def read_truth(arguments: argparse.Namespace) -> Truth:
    return Truth(arguments.truth, arguments.label_column, dict(arguments.map or ()), arguments.skip_missing)
