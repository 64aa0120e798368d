"""A run's log, as a table and as a picture."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from streamsed.atomic import text_written_whole, written_whole

Rows = Sequence[Mapping[str, float]]


def write_log(rows: Rows, path: Path) -> None:
    with text_written_whole(path) as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        table.writerows(rows)


def plot_curves(rows: Rows, networks: Sequence[str], title: str, path: Path) -> None:
    figure = Figure((9, 3.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, name, keys in zip(
        figure.subplots(1, 2), ("training loss", "validation score"), (["loss"], networks), strict=True
    ):
        for key in keys:
            points = [(row["step"], row[key]) for row in rows if key in row]
            axes.plot(*zip(*points, strict=True), marker=".", label=key)
        axes.set(xlabel="step", ylabel=name)
        axes.grid(alpha=0.3)
    axes.legend()
    with written_whole(path) as partial:
        figure.savefig(partial, format="png")
