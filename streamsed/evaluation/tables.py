"""Reads tables of text as people and programs save them: any usual separator, with a header or without."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from streamsed.errors import DataError
from streamsed.evaluation.cells import has_two_times, is_time, parse_time, quote, strip_extension
from streamsed.evaluation.timeline import MAX_DAYS, MAX_SECONDS

MAX_MEGABYTES = 100
MAX_TITLE_ROWS = 30
SEPARATORS = "\t;,| "

Columns = Mapping[str, int]  # where in a row each field stands
ColumnFinder = Callable[[Sequence[str]], Columns | None]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f]")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        # In pieces, since one read takes the memory for all that it is asked for.
        data = b"".join(islice(iter(lambda: file.read(2**20), b""), MAX_MEGABYTES + 1))
    if len(data) > MAX_MEGABYTES * 2**20:
        raise DataError(f"{path} is over the limit of {MAX_MEGABYTES} MB for a table: split it into a folder of files")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, row {row}: this is not UTF-8 text; save the table as 'CSV UTF-8'") from None


class Table:
    """Yields each row as {field: text}, and knows which row it is at, for `error`.

    `from_header` finds the columns in a row that is a header; failing that, `from_data` finds them in a row of data.
    Either gives None for any other row. `expected` tells the user what the table should hold.
    """

    def __init__(self, path: Path, from_header: ColumnFinder, from_data: ColumnFinder, expected: str) -> None:
        self.path, self.row_number = path, 0
        self.columns: Columns = {}
        self._header: list[str] = []
        self._width = 0
        self._decimal_marks: set[str] = set()
        self._rows: Iterator[list[str]] = iter(())
        text = read_text(path)
        if (
            text
            and not text.isspace()
            and not (self._find_header(text, from_header) or self._find_data(text, from_data))
        ):
            self.row_number, first = next((n, row) for n, row in enumerate(text.splitlines(), 1) if row.strip())
            raise self.error(f"cannot tell the columns from {quote(first)}; {expected}")

    def __iter__(self) -> Iterator[dict[str, str]]:
        for cells in self._rows:
            if cells == self._header or cells[0].startswith("# "):  # tables joined end to end; a comment
                continue
            if len(cells) > self._width:
                raise self.error(
                    f"it has {len(cells)} cells where the table has {self._width}; "
                    "put quotes around any cell that holds the separator, as a decimal comma may"
                )
            row = {field: cells[at] if at < len(cells) else "" for field, at in self.columns.items()}
            if control := _CONTROL_CHARACTER.search("".join(row.values())):
                raise self.error(f"a cell holds {control[0]!r}; remove that character, or a stray quotation mark")
            if len(cells) == 1 and strip_extension(cells[0]) == cells[0] and has_two_times(cells):
                raise self.error(f"{quote(cells[0])} is all one cell; use the same separator on every row")
            yield row

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.path}, row {self.row_number}: {cause}")

    def seconds(self, cell: str, what: str) -> float:
        time = parse_time(cell)
        if time is None:
            raise self.error(f"the {what} is {quote(cell) if cell else 'empty'}; write seconds from 0, such as 1234.5")
        seconds, mark = time
        self._decimal_marks.update(mark or "")
        if len(self._decimal_marks) > 1:
            raise self.error(f"with {quote(cell)} the times use both '.' and ','; keep one decimal mark, and no other")
        if seconds > MAX_SECONDS:
            raise self.error(f"the {what} {cell} is over {MAX_DAYS} days; write seconds from the recording's start")
        return seconds

    def _find_header(self, text: str, from_header: ColumnFinder) -> bool:
        for rows in self._readings(text):
            for cells in self._first_rows(rows):
                try:
                    columns = from_header(cells)
                except DataError as error:
                    raise self.error(str(error)) from None
                if columns:
                    self.columns, self._header, self._width, self._rows = columns, cells, len(cells), rows
                    return True
                if any(map(all, pairwise(map(is_time, cells)))):
                    break  # an event, which must not be passed over as a title
        return False

    def _find_data(self, text: str, from_data: ColumnFinder) -> bool:
        for rows in self._readings(text):
            kept: list[list[str]] = []
            for cells in self._first_rows(rows):
                if columns := from_data(cells):
                    self.columns, self._rows = columns, chain(kept, [cells], rows)
                    self._width = max(len(cells), 1 + max(columns.values()))  # its last cell may be empty
                    return True
                if strip_extension(cells[0]) != cells[0] and not any(map(is_time, cells)):
                    kept.append(cells)  # a recording without events
                elif len(cells) > 1 or has_two_times(cells):
                    break  # no title, but a faulty row or an unknown header, which must not be passed over
        return False

    def _readings(self, text: str) -> Iterator[Iterator[list[str]]]:
        """The rows that each way of splitting the text would give."""
        if text.lstrip().startswith("{"):
            yield self._json_rows(text)
        else:
            yield from (self._split_rows(text, separator) for separator in SEPARATORS)

    @staticmethod
    def _first_rows(rows: Iterator[list[str]]) -> Iterator[list[str]]:
        try:
            yield from islice(rows, MAX_TITLE_ROWS)
        except DataError:
            return  # the quotation marks do not fit this separator

    def _split_rows(self, text: str, separator: str) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes four bytes for a character
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        self.row_number = 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield cells
                self.row_number = reader.line_num + 1
        except csv.Error as error:
            raise self.error(f"its cells cannot be told apart ({error}); check its quotation marks") from None

    def _json_rows(self, text: str) -> Iterator[list[str]]:
        keys: list[str] = []
        for self.row_number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            try:
                values = dict(json.loads(line))
            except (ValueError, TypeError, RecursionError):
                raise self.error("it is not a JSON object; write one whole object on each line") from None
            if not keys:
                keys = list(map(str, values))
                yield keys
            yield ["" if values.get(key) is None else str(values[key]) for key in keys] or [""]
