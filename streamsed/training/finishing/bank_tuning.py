"""Tunes a model that was trained on a sound bank, and decides which of its further classes are on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.evaluation.event_metrics import event_figures
from streamsed.recordings.replay import replay_events
from streamsed.recordings.score_set import ScoreSet
from streamsed.recordings.scoring import score_paths
from streamsed.training.data.bank import held_out_clips
from streamsed.training.data.datasets import read_dev_scenes
from streamsed.training.data.settings import BankSettings
from streamsed.training.finishing.tuning_sets import TuningSet, label_clips, write_backgrounds, write_extra_scenes
from streamsed.training.finishing.unmixed import UnmixedClips, peaks_of
from streamsed.training.recipe import Recipe
from streamsed.tuning.defaults import with_best_decoders, with_best_smoothing

FEWEST_CLIPS_TO_BE_ON = 10


def _mute_unsure(scores: ScoreSet, recordings: TuningSet) -> None:
    """So that a class is neither right nor wrong where nobody knows. Its labels there go too."""
    for stretch in scores.stretches:
        unsure = recordings.unsure[stretch.file]
        columns = [column for column, label in enumerate(scores.classes) if label in unsure]
        stretch.scores[:, columns] = 0
        if stretch.early_scores is not None:
            stretch.early_scores[:, columns] = 0
    for file, sounds in recordings.truth.items():
        sounds[:] = [sound for sound in sounds if sound.label not in recordings.unsure[file]]


def _weak_classes(recipe: Recipe, clips: UnmixedClips, precisions: dict[str, float]) -> list[str]:
    """The further classes that rank the clips worse than the median of the others does, or have too few to tell."""
    bar = np.median([each for label, each in precisions.items() if label not in recipe.further_classes] or [0])
    counts = dict(zip(clips.classes, clips.true.sum(0), strict=True))
    return [
        label for label in recipe.further_classes if counts[label] < FEWEST_CLIPS_TO_BE_ON or precisions[label] < bar
    ]


def _notes(weak: Sequence[str], lacking: Sequence[str], scenes: int) -> list[str]:
    notes = []
    if weak:
        notes.append(f"Off by default, as they are not yet good, or were tried on too few clips: {', '.join(weak)}.")
    if lacking and scenes:
        notes.append(
            f"The dev scenes have no labels for {', '.join(lacking)}. Those figures are of {scenes} extra scenes."
        )
    return notes


def tune_on_bank(model: Model, recipe: Recipe, bank: Path, scratch: Path) -> tuple[Model, dict[str, dict[str, Any]]]:
    """The tuned model; and by class, its AP on the unmixed clips, and its figures if the dev scenes lack it.

    It must not have been trained on the recipe's held-out collections.
    """
    data, dev = recipe.data, bank / "dev"
    assert isinstance(data, BankSettings)
    assert recipe.tuning
    truth = read_dev_scenes(bank)
    labelled = {sound.label for sounds in truth.values() for sound in sounds}
    lacking = [label for label in model.classes if label not in labelled]
    extra = write_extra_scenes(dev, lacking, data.scenes, scratch / "extra")
    model = with_best_smoothing(model, truth, recipe.tuning)
    only_lacking = {path: [each for each in own if each.label in lacking] for path, own in extra.truth.items()}
    model = with_best_smoothing(model, only_lacking, recipe.tuning)
    paths = sorted({*dev.glob("*/*/[!.]*.*"), *held_out_clips(bank, data.held_out)})
    clips = UnmixedClips(paths, model.classes, data.scenes)
    recordings = (
        TuningSet(truth, {path: {*lacking} for path in truth})
        | TuningSet(only_lacking, {path: own | labelled for path, own in extra.unsure.items()})
        | write_backgrounds(dev, data.scenes, scratch / "idle")
        | label_clips(clips.paths, data.scenes)
    )
    scores = score_paths(Engine(model), recordings.truth, model.classes)
    peaks = peaks_of(scores.only([*map(str, clips.paths)]), model.classes)
    precisions = clips.average_precisions(peaks, model.classes)
    _mute_unsure(scores, recordings)
    model = with_best_decoders(model, scores, recordings.truth, recipe.tuning, recipe.decoder)

    figures: dict[str, dict[str, Any]] = {label: {"unmixed_ap": round(own, 4)} for label, own in precisions.items()}
    if extra.truth:
        in_extra = scores.only(extra.truth)
        events = replay_events(in_extra, {label: model.card.decoder[label] for label in lacking})
        for label, own in event_figures(only_lacking, events, lacking, in_extra.durations).by_class.items():
            known = {key: value for key, value in own.items() if not np.isnan(value)}
            figures[label] = known | figures.get(label, {})
    weak = _weak_classes(recipe, clips, precisions)
    card = replace(
        model.card,
        off_by_default=tuple(label for label in model.classes if label in {*weak, *recipe.off_by_default}),
        notes=(*_notes(weak, lacking, len(extra.truth)), *model.card.notes),
    )
    return replace(model, card=card), figures
