"""What training on mixtures is supplied with, from a sound bank or from a folder of the user's recordings."""

from pathlib import Path

import numpy as np
import torch

from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.evaluation.labels import Label, read_labels
from streamsed.training.data.augmenter import Sources
from streamsed.training.data.bank import held_out_sources, load_renderings
from streamsed.training.data.cache import as_bank
from streamsed.training.data.pretrained import PretrainedTeacher
from streamsed.training.data.scenes import SceneMixer
from streamsed.training.data.settings import MixtureSettings, OwnSettings
from streamsed.training.own.library import Library, LibraryEntry
from streamsed.training.own.material import own_bank, write_held_out
from streamsed.training.recipe import Recipe

SUSTAINED_SECONDS = 3.0


def _split(folder: Path, data: OwnSettings) -> tuple[list[LibraryEntry], list[LibraryEntry]]:
    library = Library(folder, data.label_column)
    if library.digest != data.listing:
        raise DataError(f"the recordings or labels in {folder} are not those that this run was trained on")
    return library.split(data.held_out_share)


def _usual_frames(sources: Sources) -> float:
    return float(np.median([renderings[0].active.sum() for renderings in sources]))


def scene_mixers(
    recipe: Recipe, data: MixtureSettings, folder: Path, cache: Path, device: torch.device
) -> tuple[SceneMixer, SceneMixer]:
    """One without a bank's held-out collections, and one with them, for the last cycle."""
    front_end = FrontEnd(recipe.front_end)
    if isinstance(data, OwnSettings):
        mixer = _own_mixer(recipe, data, folder, front_end, device)
        return mixer, mixer
    teacher = PretrainedTeacher(recipe.pretrained.model) if recipe.pretrained else None
    recorded, synthetic = load_renderings(
        folder / "train", data.scenes.synthetic, front_end, data.takes, cache, teacher
    )
    held_out = held_out_sources(folder, data.held_out)
    heard = [entry for entry in recorded if entry.source not in held_out]
    # A kind that is held out whole has no output, and so stays out.
    kinds = {entry.kind for entry in (*heard, *synthetic)}
    whole = as_bank(entry for entry in recorded if entry.kind in kinds or entry.group != "other")
    last = SceneMixer(whole, as_bank(synthetic), recipe.classes, front_end, data.scenes, device)
    return last.restricted(as_bank(heard)), last


def _own_mixer(
    recipe: Recipe, data: OwnSettings, folder: Path, front_end: FrontEnd, device: torch.device
) -> SceneMixer:
    bank = own_bank(_split(folder, data)[0], recipe.classes, front_end, data)
    least = SUSTAINED_SECONDS / recipe.front_end.frame_seconds
    sustained = tuple(label for label, sources in bank["events"].items() if _usual_frames(sources) > least)
    settings = data.scenes.model_copy(update={"sustained": sustained})
    return SceneMixer(bank, {}, recipe.classes, front_end, settings, device)


def dev_set(recipe: Recipe, folder: Path, scratch: Path) -> tuple[Path, Path]:
    """The labels and the audio to validate and tune on. Held-out recordings are written to `scratch`."""
    if isinstance(recipe.data, OwnSettings):
        labels = scratch / "labels.tsv"
        write_held_out(_split(folder, recipe.data)[1], recipe.front_end.sample_rate, recipe.data.partial_labels, labels)
        return labels, scratch
    return locate_dev_scenes(folder)


def locate_dev_scenes(bank: Path) -> tuple[Path, Path]:
    """Their labels, and their audio."""
    labels = bank / "dev_scenes" / "labels.tsv"
    if not labels.is_file():
        raise DataError(f"{labels} is missing: --data must name a sound bank, as docs/how-to/training.md describes")
    return labels, labels.with_name("audio")


def read_dev_scenes(bank: Path) -> dict[str, list[Label]]:
    """The labels of each scene, by its whole path."""
    labels, audio = locate_dev_scenes(bank)
    return {str(audio / name): sounds for name, sounds in read_labels(labels).items()}
