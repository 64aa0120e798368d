"""Reads a fold of TUT Sound Events 2016, as three sets of recordings that share none."""

from itertools import combinations
from pathlib import Path

from streamsed.errors import DataError
from streamsed.evaluation.labels import Label, read_labels
from streamsed.evaluation.names import some_of
from streamsed.training.data.settings import TutSettings

FOLDS = 4


def fold_list(folder: Path, data: TutSettings, part: str, folds_on: int = 0) -> Path:
    fold = (data.fold - 1 + folds_on) % FOLDS + 1
    path = folder / "evaluation_setup" / f"{data.scene}_fold{fold}_{part}.txt"
    if not path.is_file():
        raise DataError(f"{path} is missing: --data must name TUT-sound-events-2016-development")
    return path


def split_fold(folder: Path, data: TutSettings) -> tuple[dict[str, list[Label]], dict[str, list[Label]]]:
    """The recordings to train on, and those to validate on: the next fold's test set, out of the training list."""
    validation, test = (read_labels(fold_list(folder, data, "evaluate", folds_on)) for folds_on in (1, 0))
    listed = read_labels(fold_list(folder, data, "train"))
    train = {name: labels for name, labels in listed.items() if name not in validation}
    for one, other in combinations((train, validation, test), 2):
        if shared := sorted(one.keys() & other.keys()):
            raise DataError(f"the folds in {folder} overlap in {some_of(shared, 3)}: download evaluation_setup again")
    if not train:
        raise DataError(
            f"fold {data.fold} in {folder} leaves no recording to train on: download evaluation_setup again"
        )
    return train, validation
