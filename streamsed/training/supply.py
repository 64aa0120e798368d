"""What training on mixtures is supplied with, from a sound bank or from a folder of the user's recordings."""

from pathlib import Path

import numpy as np

from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.training.data.bank import load_banks
from streamsed.training.data.scenes import SceneMixer
from streamsed.training.data.settings import MixtureSettings, OwnSettings
from streamsed.training.data.takes import Sources
from streamsed.training.own.library import Entry, Library
from streamsed.training.own.material import own_bank, write_held_out
from streamsed.training.recipe import Recipe

SUSTAINED_SECONDS = 3.0


def _split(folder: Path, data: OwnSettings) -> tuple[list[Entry], list[Entry]]:
    library = Library(folder, data.label_column)
    if library.digest != data.listing:
        raise DataError(f"the recordings or labels in {folder} are not those that this run was trained on")
    return library.split(data.held_out_share)


def _usual_frames(sources: Sources) -> float:
    return float(np.median([takes[0].active.sum() for takes in sources]))


def scene_mixer(recipe: Recipe, data: MixtureSettings, folder: Path, cache: Path) -> SceneMixer:
    front_end = FrontEnd(recipe.front_end)
    if not isinstance(data, OwnSettings):
        banks = load_banks(folder / "train", data.scenes.synthetic, front_end, data.takes, cache)
        return SceneMixer(*banks, recipe.classes, front_end, data.scenes)
    bank = own_bank(_split(folder, data)[0], recipe.classes, front_end, data)
    least = SUSTAINED_SECONDS / recipe.front_end.frame_seconds
    sustained = tuple(label for label, sources in bank["events"].items() if _usual_frames(sources) > least)
    return SceneMixer(bank, {}, recipe.classes, front_end, data.scenes.model_copy(update={"sustained": sustained}))


def dev_set(recipe: Recipe, folder: Path, scratch: Path) -> tuple[Path, Path]:
    """The labels and the audio to validate and tune on. Held-out recordings are written to `scratch`."""
    if isinstance(recipe.data, OwnSettings):
        labels = scratch / "labels.tsv"
        write_held_out(_split(folder, recipe.data)[1], recipe.front_end.sample_rate, recipe.data.partial_labels, labels)
        return labels, scratch
    labels = folder / "dev_scenes" / "labels.tsv"
    if not labels.is_file():
        raise DataError(f"{labels} is missing: --data must name a sound bank, as docs/training.md describes")
    return labels, labels.with_name("audio")
