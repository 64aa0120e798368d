"""Reads files of true labels."""

import csv
from pathlib import Path
from typing import NamedTuple


class Label(NamedTuple):
    onset: float
    offset: float
    label: str


def read_labels(path: Path) -> dict[str, list[Label]]:
    """The true events of each recording, by its name as written. A recording without events has an empty list."""
    labels: dict[str, list[Label]] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            events = labels.setdefault(row["filename"], [])
            if row["event_label"]:
                events.append(Label(float(row["onset"]), float(row["offset"]), row["event_label"]))
    return labels
