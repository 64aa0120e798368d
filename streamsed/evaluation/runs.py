"""Reads the results that training leaves in a run's folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat

from streamsed.errors import DataError
from streamsed.evaluation.tables import read_text
from streamsed.settings_files import checked

FORMAT = 1
FILE_NAME = "metrics.json"


class RunFigures(BaseModel):
    psds1: FiniteFloat | None
    psds2: FiniteFloat | None
    collar_f1: FiniteFloat | None
    intersection_f1: FiniteFloat | None
    segment_er: FiniteFloat | None
    segment_f1: FiniteFloat | None


class RunEvaluation(RunFigures):
    classes: dict[str, RunFigures]
    files_scored: list[str]


class TrainingRun(BaseModel):
    path: Path
    name: str
    seed: int
    parameters: int
    steps: int
    evaluation: RunEvaluation


def _read_run(path: Path) -> TrainingRun:
    try:
        tree: Any = json.loads(read_text(path))
        version = tree["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise DataError(f"{path} is not a result of `streamsed train`: train the run again to its end") from None
    if version != FORMAT:
        raise DataError(f"{path} has format {version!r}, and this streamsed reads format {FORMAT}: upgrade streamsed")
    return checked(TrainingRun, {**tree, "path": path}, path)


def read_runs(places: Iterable[Path]) -> list[TrainingRun]:
    """The runs in `places`, each of which is a run's folder, its results file, or a folder of runs."""
    paths: dict[Path, Path] = {}
    for place in places:
        found = [place] if place.is_file() else sorted(place.rglob(FILE_NAME))
        if not found:
            raise DataError(f"{place} holds no {FILE_NAME}: name the folder of a training run that has ended")
        paths |= {path.resolve(): path for path in found}
    return [_read_run(path) for path in paths.values()]
