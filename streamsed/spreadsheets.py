"""Writes rows of csv and tsv in which no text can be taken for a formula, and takes those guards off again."""

import re
from collections.abc import Iterable

_FORMULA = re.compile(r"\s*[=+\-@\t\r]")
# A spreadsheet may be set to split at semicolons or tabs too.
_NEEDS_QUOTES = {",": re.compile(r'[",;\t\r\n]'), "\t": re.compile(r'["\t\r\n]')}


def quote_cell(cell: str, separator: str = ",") -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(cell) else cell


def format_row(cells: Iterable[str], separator: str = ",") -> str:
    return separator.join(quote_cell(cell, separator) for cell in cells) + "\n"


def guard_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def guard_file_name(name: str) -> str:
    """It stays the same path."""
    return f"./{name}" if _FORMULA.match(name) else name


def unguard_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def unguard_file_name(cell: str) -> str:
    return cell.removeprefix("./").strip()
