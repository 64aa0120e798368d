"""Reads the names of a tagger's classes, in the forms in which they are published."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from streamsed.errors import DataError
from streamsed.evaluation.tables import read_text
from streamsed.label_names import spelling

# The column that holds the names, by preference. AudioSet's own tables have `index,mid,display_name`.
NAME_COLUMNS = ("display_name", "name", "class_name", "label", "category", "class", "labels", "classes", "names")
MOST_TITLE_ROWS = 10  # above a header of several columns
_NUMBERED = re.compile(r"(\d+)\s*[\s,;:.]\s*(\S.*)")


def _from_json(text: str, path: Path) -> list[str]:
    """A list, or Transformers' id2label."""
    try:
        plain = json.loads(text)
        if isinstance(plain, dict):
            by_number = {int(key): name for key, name in plain.get("id2label", plain).items()}
            plain = [by_number[number] for number in range(len(by_number))]
        return [name.strip() for name in plain]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"{path} is no JSON list of names: write one name on each line") from None


def _columns(lines: list[str]) -> Iterator[list[str]]:
    """The names under a header, by each separator that gives one."""
    for separator in "\t;,":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        for place, header in enumerate([*map(spelling, row)] for row in rows[:MOST_TITLE_ROWS]):
            name = next((each for each in NAME_COLUMNS if each in header), None)
            if name and (len(header) > 1 or not place):
                column, body = header.index(name), [row for row in rows[place + 1 :] if any(row)]
                if all(len(row) <= len(header) for row in body):
                    yield [row[column] if column < len(row) else "" for row in body]
                break


def _lines(lines: list[str]) -> list[str]:
    """A name for each line, without quotes, and without a number that only counts the lines: `0 Background`."""
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if [int(match[1]) for match in numbered] in ([*range(len(lines))], [*range(1, len(lines) + 1)]):
        lines = [match[2] for match in numbered]
    return [line.rstrip(",;").strip().strip('"') for line in lines]


def read_class_names(path: Path, counts: Collection[int], source: str) -> list[str]:
    """The tagger `source` has one of these `counts` of scores."""
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    lines = [line for line in text.splitlines() if line.strip().strip(",;") and not line.startswith("```")]
    if text.lstrip().startswith(("[", "{")):
        names = _from_json(text, path)
    else:
        try:
            names = next(_columns(lines), []) or _lines([line.strip() for line in lines])
        except csv.Error as error:
            raise DataError(f"{path} is no list of names ({error}): write one name on each line") from None
    if "" in names:
        raise DataError(f"{path} has no name for class {names.index('') + 1}: give each one")
    if len(names) in counts:
        return names
    sizes = " or ".join(map(str, sorted(counts)))
    raise DataError(
        f"{path} names {len(names)} classes, but {source} gives {sizes} scores: list one name for each, in order"
    )
