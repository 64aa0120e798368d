"""How labels are spelt."""

import difflib
import re
import unicodedata
from collections.abc import Collection

LONGEST_LABEL = 64
TOPIC_NAMES = ("available", "enabled", "problem", "status")  # what else a stream has in MQTT, beside its labels
RESERVED_LABELS = ("onset", "offset", *TOPIC_NAMES)  # the first two are columns of a score table
MOST_SUGGESTED, MOST_LISTED = 4, 40
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


def is_word_character(character: str) -> bool:
    """A letter, a digit or `_`, and also the vowel signs, accents and joiners that `\\w` leaves out."""
    return unicodedata.category(character)[0] in "LMN" or character == "_" or character in JOINERS


def as_file_name(label: str) -> str:
    return "".join(character if is_word_character(character) or character == "-" else "_" for character in label)


def fold_case(text: str) -> str:
    """The same whatever the letter case, and however accents are encoded."""
    return unicodedata.normalize("NFKC", text).casefold()


def spelling(label: str) -> str:
    """The same for all the ways in which a label may be typed, such as `Running water` and `running_water`."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", fold_case(str(label))).strip())


def find_label(label: str, known: Collection[str]) -> str | None:
    """The one of the `known` labels that `label` means, however it is typed."""
    return label if label in known else {spelling(name): name for name in known}.get(spelling(label))


def suggestion(label: str, known: Collection[str]) -> str:
    """What to do about a label that is not among the `known`."""
    spelt, typed = {spelling(name): name for name in known}, spelling(label)
    containing = sorted((name for name in spelt if len(typed) > 2 and typed in name), key=len)
    near = dict.fromkeys([*difflib.get_close_matches(typed, spelt, MOST_SUGGESTED, 0.7), *containing])
    if near := near or dict.fromkeys(difflib.get_close_matches(typed, spelt, 1)):
        return f"did you mean {' or '.join(spelt[name] for name in list(near)[:MOST_SUGGESTED])}?"
    if len(known) <= MOST_LISTED:
        return f"choose from {', '.join(known)}"
    return "`streamsed models MODEL --all` lists its classes"
