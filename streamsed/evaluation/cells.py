"""What the text of one cell of a table means."""

import re
from collections.abc import Iterable
from functools import lru_cache

from streamsed.label_names import fold_case, is_word_character

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?\+?((?:\d+(?:([.,])\d*)?|([.,])\d+)(?:e[-+]?\d+)?) ?s?", re.IGNORECASE)
# Thousands can be told from decimals only when the decimal mark follows them: 1,234.5 and 1.234,5.
_GROUPED = re.compile(r"\d{1,3}([.,'\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_TWO_TIMES = re.compile(r"(?:^|[\s,;|])\d[\d.:]*[\s,;|]+\d[\d.:]*(?:$|[\s,;|])")
_MAX_TIME_CHARACTERS, _MAX_ROW_CHARACTERS = 40, 2000
_EXTENSION = re.compile(r"\.(?:[a-z][a-z0-9]{1,4}|3g[p2])$", re.IGNORECASE)


@lru_cache(maxsize=2**16)  # times recur, and a large table then holds each once
def parse_time(cell: str) -> tuple[float, str | None] | None:
    """The seconds in `12.5`, `12,5`, `12.5 s` or `1:02:03.5`, and the decimal mark that was used."""
    if len(cell) > _MAX_TIME_CHARACTERS:
        return None
    if len(cell) > 6 and (grouped := _GROUPED.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    if not (match := _TIME.fullmatch(cell)):
        return None
    hours, minutes, number, mark, leading_mark = match.groups()
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(number.replace(",", ".")), mark or leading_mark


def is_time(cell: str) -> bool:
    return parse_time(cell.removeprefix("-")) is not None


def has_two_times(cells: Iterable[str]) -> bool:
    """Whether a row looks like an event, whatever its separator: then it is neither a title nor a bare file name."""
    return _TWO_TIMES.search(" ".join(cells)[:_MAX_ROW_CHARACTERS]) is not None


def strip_extension(name: str) -> str:
    """Keeps the dots of a name such as DESED's `Y0a_30.000_40.000`."""
    return _EXTENSION.sub("", name)


def column_key(heading: str) -> str:
    """The same for `Begin Time (s)`, `begin_time` and `BeginTime`."""
    without_unit = re.sub(r"[ _(\[](?:s|secs?|seconds)[)\]]?$", "", fold_case(heading))
    return "".join(filter(is_word_character, without_unit)).replace("_", "")


def quote(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else f"{cell[:60]}...")
