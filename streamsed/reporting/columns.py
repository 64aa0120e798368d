"""Reads a table of events by the column, many rows at a time: as `tag` wrote it, or as a spreadsheet saved it again."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from streamsed.arrays import Doubles
from streamsed.errors import DataError
from streamsed.evaluation.cells import column_key, parse_time, quote
from streamsed.evaluation.tables import MAX_TITLE_ROWS, SEPARATORS
from streamsed.label_names import fold_case
from streamsed.reporting.observations import ROWS_AT_ONCE

NEEDED = "file", "onset", "offset", "label", "time"
KNOWN = *NEEDED, "score", "level_dbfs", "laeq", "lafmax", "la90", "level_unit", "verdict"
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-"}
EXPECTED = f"give the csv or jsonl that `streamsed tag` wrote, with the columns {', '.join(NEEDED)}, or a history"
_FIELD_BY_KEY = {column_key(field): field for field in KNOWN}


@dataclass
class Columns:
    """Some rows of a table. A cell is text, or any JSON value."""

    path: Path
    row_numbers: Sequence[int]
    cells: dict[str, Sequence[Any]]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def error(self, row: int, cause: str) -> DataError:
        return DataError(f"{self.path}, row {self.row_numbers[row]}: {cause}")

    def texts[T](self, field: str, convert: Callable[[str], T]) -> list[T]:
        """`convert` is called once for each different cell. It refuses one by ValueError, with the remedy."""
        cells = self.cells.get(field, [""] * len(self))
        try:
            converted: dict[Any, Any] = dict.fromkeys(cells)
        except TypeError:
            row = next(row for row, cell in enumerate(cells) if isinstance(cell, (list, dict)))
            raise self.error(row, f"the {field} is a list or an object; give one value") from None
        for cell in converted:
            text = "" if cell is None else str(cell).strip()
            try:
                converted[cell] = convert(text)
            except ValueError as error:
                raise self.error(
                    cells.index(cell), f"the {field} is {quote(text) if text else 'empty'}; {error}"
                ) from None
        return list(map(converted.__getitem__, cells))

    def numbers(self, field: str) -> Doubles:
        """NaN for an empty cell."""
        try:
            values = np.array(self.cells.get(field, np.full(len(self), np.nan)), np.float64)
            if values.ndim == 1 and not np.isinf(values).any():
                return values
        except (ValueError, TypeError, OverflowError):
            pass
        return np.array(self.texts(field, _parse_number))


def _parse_number(text: str) -> float:
    if (text := fold_case(text)) in NO_VALUE:
        return np.nan
    digits = text.lstrip("-\N{MINUS SIGN}")
    if not (number := parse_time(digits)) or np.isinf(number[0]):
        raise ValueError("write a number, such as 12.5")
    return number[0] if digits == text else -number[0]


def _is_blank_or_comment(line: str) -> bool:
    return line.isspace() or line.lstrip().startswith(("#", "//"))


def read_columns(path: Path) -> Iterator[Columns]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = list(islice(iter(lambda: file.readline(2**20), ""), MAX_TITLE_ROWS))
            first = next((line.strip() for line in head if not _is_blank_or_comment(line)), "{")
            yield from _read_json(path, chain(head, file)) if first.startswith("{") else _read_csv(path, head, file)
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; {EXPECTED}. From a spreadsheet, save it as 'CSV UTF-8'") from None


def _find_fields(headings: Sequence[str]) -> dict[str, int]:
    """The place of each known column."""
    keys = [column_key(heading) for heading in headings]
    return {field: keys.index(key) for key, field in _FIELD_BY_KEY.items() if key in keys}


def _find_header(path: Path, head: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line, the separator and the headings."""
    best: dict[str, int] = {}
    for number, line in enumerate(head):
        for separator in SEPARATORS:
            headings = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            best = max(best, _find_fields(headings), key=len)
            if best.keys() >= set(NEEDED):
                return number, separator, headings
    missing = [field for field in NEEDED if field not in best]
    raise DataError(f"{path} has no {f'column {missing[0]}' if best else 'header'}; {EXPECTED}")


def _read_csv(path: Path, head: list[str], rest: Iterator[str]) -> Iterator[Columns]:
    header_line, separator, headings = _find_header(path, head)
    fields, next_row = _find_fields(headings), header_line + 2
    rows = csv.reader(chain(head[header_line + 1 :], rest), delimiter=separator, skipinitialspace=True, strict=True)

    def is_event(row: list[str]) -> bool:
        """Not an empty row, a comment, or the header of a table that was joined on."""
        filled = [cell for cell in row if cell.strip()]
        return bool(filled) and row != headings and not (len(filled) == 1 and filled[0].startswith("#"))

    try:
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            numbers: Sequence[int] = range(next_row, next_row := next_row + len(chunk))
            onset = fields["onset"]
            if odd := {at for at, row in enumerate(chunk) if len(row) <= onset or not row[onset][:1].isdigit()}:
                kept = [at for at, row in enumerate(chunk) if at not in odd or is_event(row)]
                chunk, numbers = [chunk[at] for at in kept], [numbers[at] for at in kept]
            cells = list(zip_longest(*chunk, fillvalue=""))
            cells += [("",) * len(chunk)] * (len(headings) - len(cells))
            columns = Columns(path, numbers, {field: cells[at] for field, at in fields.items()})
            for extra in cells[len(headings) :]:
                if filled := next(filter(str.strip, extra), None):
                    raise columns.error(
                        extra.index(filled),
                        "it has more cells than the header; put quotes around any cell that holds the separator",
                    )
            if chunk:
                yield columns
    except csv.Error as error:
        line = header_line + 1 + rows.line_num
        raise DataError(
            f"{path}, row {line}: its cells cannot be told apart ({error}); check its quotation marks"
        ) from None


def _parse_objects(path: Path, numbers: Sequence[int], lines: Sequence[str]) -> list[dict[str, Any]]:
    try:
        objects = json.loads(f"[{','.join(lines)}]")  # half the time of a call for each line
        if len(objects) == len(lines) and set(map(type, objects)) == {dict}:
            return list(objects)
    except (ValueError, RecursionError):
        pass
    if len(lines) == 1:
        raise DataError(f"{path}, row {numbers[0]}: it is not a JSON object; write one whole object on each line")
    return [_parse_objects(path, [number], [line])[0] for number, line in zip(numbers, lines, strict=True)]


def _read_json(path: Path, lines: Iterator[str]) -> Iterator[Columns]:
    numbered = (pair for pair in enumerate(lines, 1) if pair[1][0] == "{" or not _is_blank_or_comment(pair[1]))
    while chunk := list(islice(numbered, ROWS_AT_ONCE)):
        numbers, texts = zip(*chunk, strict=True)
        objects = _parse_objects(path, numbers, texts)
        keys = list(set().union(*objects))
        fields = _find_fields(keys)
        if missing := [field for field in NEEDED if field not in fields]:
            raise DataError(f"{path} has no key {missing[0]}; {EXPECTED}")
        cells = {field: [each.get(key) for each in objects] for field, at in fields.items() for key in [keys[at]]}
        yield Columns(path, numbers, {**cells})
