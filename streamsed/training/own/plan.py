"""The recipe for a folder of recordings: that of the model which it starts from, with the folder's classes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamsed.detection.features import FrontEndSettings
from streamsed.detection.limits import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.detection.model import DEFAULT_MODEL, load_model
from streamsed.errors import DataError, ModelError, UsageError
from streamsed.evaluation.names import some_of
from streamsed.recordings.band import check_band
from streamsed.training.data.settings import OwnSettings
from streamsed.training.export.exporter import training_weights
from streamsed.training.own.library import Library
from streamsed.training.recipe import Recipe
from streamsed.training.recipe_files import changed_recipe, load_recipe

FINE_TUNING = {"steps": 600, "rate": 0.002, "weight_decay": 0.02, "decay_share": 0.8}
FROM_SCRATCH = {"steps": 2000, "rate": 0.006, "weight_decay": 0.1, "decay_share": 1, "static_share": 0.85}
SCENES = {"snr_db": (0, 28), "band_shift": 1 / 64, "stretch": 0.15, "others_per_minute": 12}
TUNING = {"lowest_threshold": 0.65, "median_lengths": (3, 5, 7, 9)}
HOP_SECONDS = 0.02
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FolderOptions:
    model: str | None = None
    sample_rate: int | None = None
    partial_labels: bool = False
    label_column: str | None = None
    from_scratch: bool = False
    only_new_classes: bool = False


def _from_model(name: str) -> dict[str, Any]:
    model = load_model(name)
    if not training_weights(model):
        raise ModelError(f"{name} holds no weights to go on from: give --model a model as `train` wrote it")
    earlier = model.card.trained_members[0].training["recipe"]
    if len(model.card.members) > 1:
        log.info("%s is fused: starting from its first network", model.name)
    return {
        "front_end": earlier["front_end"],
        "network": {key: value for key, value in earlier["network"].items() if key != "projector_units"},
        "start_from": name,
        "licence": model.card.licence,  # the new weights derive from these
        "credits": model.card.credits and f"Fine-tuned from {model.name}. {model.card.credits}",
        "optimiser": FINE_TUNING,
    }


def _from_scratch(rate: int) -> dict[str, Any]:
    """The default model's network and frames, over the whole of the band."""
    if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise UsageError(f"--sample-rate is in hertz, from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}, as in 48000")
    hop = round(HOP_SECONDS * rate)
    front_end = {"sample_rate": rate, "fft_size": 2 * hop, "window_size": 2 * hop, "hop_size": hop}
    return {
        "front_end": front_end | {"mels": 96 if rate > 24_000 else 64, "high_hz": round(0.4875 * rate)},
        "network": load_recipe(DEFAULT_MODEL).network.model_dump(mode="json", exclude={"projector_units"}),
        "optimiser": FROM_SCRATCH,
    }


def _notes(library: Library, data: OwnSettings) -> list[str]:
    """Also refuses a library that cannot give a model worth trusting."""
    if data.partial_labels and not library.has_background:
        raise DataError(
            "with --partial-labels nothing says what is no class: "
            f"add a folder `background` to {library.folder}, or label some stretches `background`"
        )
    measured = {label for entry in library.split(data.held_out_share)[1] for label in entry.classes}
    if not (measured := measured.intersection(library.classes)):
        raise DataError(
            f"no recording in {library.folder} can be held out to set thresholds on: "
            "give each class two or more, or use `streamsed teach`"
        )
    notes = ["Onsets and offsets in its training data were set by level, not by ear."] if library.by_folder else []
    if unmeasured := [label for label in library.classes if label not in measured]:
        notes.append(f"Neither tuned nor measured, for want of a second recording: {', '.join(unmeasured)}.")
    if library.by_folder and not library.has_background:
        notes.append("It was trained without a `background` folder, so expect it to take other sounds for its classes.")
    return notes


def own_recipe(folder: Path, choices: FolderOptions, assignments: Sequence[str]) -> Recipe:
    rate = FrontEndSettings.sample_rate if choices.from_scratch and choices.sample_rate is None else choices.sample_rate
    if choices.model and rate is not None:
        flag = "--from-scratch" if choices.from_scratch else "--sample-rate"
        raise UsageError(f"{flag} trains from scratch, so it cannot start from --model: leave one out")
    start = None if rate is None else _from_scratch(rate)
    library = Library(folder, choices.label_column)
    if library.left_out:
        cause = "they are in no class's folder" if library.by_folder else "no table of labels lists them"
        log.warning("Left out, as %s: %s", cause, some_of(library.left_out))
    data = {
        "kind": "own",
        "listing": library.digest,
        "keep_classes": start is None and not choices.only_new_classes,
        "partial_labels": choices.partial_labels,
        "label_column": choices.label_column,
        # A band limit would wipe out the very sounds that a high rate was chosen for.
        "scenes": SCENES | ({"band_limited": 0} if choices.sample_rate else {}),
    }
    tree = (start or _from_model(choices.model or DEFAULT_MODEL)) | {
        "name": folder.resolve().name or "model",
        "description": f"Trained on {len(library.entries)} recordings, of which a part was held out.",
        "classes": library.classes,
        "data": data,
        "tuning": TUNING,
        "validate_every": 200,
    }
    recipe = changed_recipe(tree, assignments, folder)
    assert isinstance(recipe.data, OwnSettings)
    notes = _notes(library, recipe.data)
    for label in library.classes:
        own = [entry for entry in library.entries if label in entry.classes]
        spans = {entry.path: [sound[:2] for sound in entry.labels if sound.label == label] for entry in own}
        check_band(label, list(spans), [recipe.front_end], spans)
    return recipe.model_copy(update={"notes": (*recipe.notes, *notes)})
