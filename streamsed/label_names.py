"""Which characters make up the words of a label."""

import unicodedata

_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


def is_word_character(character: str) -> bool:
    """A letter, a digit or `_`, and also the vowel signs, accents and joiners that `\\w` leaves out."""
    return unicodedata.category(character)[0] in "LMN" or character == "_" or character in _JOINERS


def as_file_name(label: str) -> str:
    return "".join(character if is_word_character(character) or character == "-" else "_" for character in label)
