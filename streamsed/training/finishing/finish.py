"""What follows training: export, tuning, and the figures, measured the way that `evaluate` measures them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.evaluation.labels import Label
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.results import evaluate
from streamsed.recordings.labelled import from_audio, labelled_recordings
from streamsed.teaching.reference import with_reference_sounds
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.data.bank import clips_in, kinds_in
from streamsed.training.data.datasets import dev_set
from streamsed.training.data.desed import locate
from streamsed.training.data.settings import BankSettings, DesedSettings, TutSettings
from streamsed.training.data.tut import fold_list
from streamsed.training.export.exporter import export
from streamsed.training.finishing.bank_tuning import tune_on_bank
from streamsed.training.recipe import Recipe
from streamsed.tuning.defaults import tune_model

LAST_CYCLE_NOTE = (
    "Its thresholds and its AP are those of the network before the last steps of its training, "
    "which added the collections that had been held out."
)
ByClass = dict[str, dict[str, Any]]
Recordings = dict[str, list[Label]]
log = logging.getLogger(__name__)


class Finished(NamedTuple):
    model: Model
    held_out: Model | None  # the same before a last cycle, which has not heard the held-out collections


def _figures(model: Model, labels: Path, audio: Path, classes: Sequence[str]) -> dict[str, Any]:
    truth = Truth(labels, None, {}, skip_missing=True)
    found = from_audio(truth, audio, Engine(model, RunOptions(files=True)), StreamOptions(labels=tuple(classes)))
    figures = evaluate(truth.labels, found.classes, scores=found.scores, events=found.events, durations=found.durations)
    return figures | {"files_missing": truth.missing}


def _labelled_sets(recipe: Recipe, folder: Path, scratch: Path) -> tuple[tuple[Path, Path], tuple[Path, Path]]:
    """The labels and audio to fit on, and those to measure on."""
    data = recipe.data
    if isinstance(data, DesedSettings):
        return locate(folder, data.validation), locate(folder, data.test)
    if isinstance(data, TutSettings):
        audio = folder / "audio" / data.scene
        return (fold_list(folder, data, "evaluate", folds_on=1), audio), (fold_list(folder, data, "evaluate"), audio)
    both = dev_set(recipe, folder, scratch)
    return both, both


def _recordings(labels: Path, audio: Path, classes: Sequence[str]) -> Recordings:
    """The labels of each recording, by its whole path."""
    truth = Truth(labels, None, {}, skip_missing=False)
    return {str(each.path): truth.labels[name] for name, each in labelled_recordings(truth, audio, classes).items()}


def _with_tuning_of(tuned: Model, model: Model) -> Model:
    """`model` has other weights of the same run."""
    (theirs,), (own,) = tuned.card.trained_members, model.card.trained_members
    member = replace(own, median_lengths=theirs.median_lengths, hold_odds=theirs.hold_odds)
    return replace(model, card=replace(tuned.card, members=(member,), notes=(*tuned.card.notes, LAST_CYCLE_NOTE)))


def measure(model: Model, recipe: Recipe, folder: Path, test_set: tuple[Path, Path], by_class: ByClass) -> Model:
    """With its figures, and its reference sounds for `teach`."""
    figures = _figures(model, *test_set, model.card.on_by_default)
    for label, own in by_class.items():
        figures["classes"][label] = figures["classes"].get(label, {}) | own
    if recipe.reference_clips and isinstance(recipe.data, BankSettings):
        clips = (clip for _, kind in kinds_in(folder / "train") for clip in clips_in(kind))
        model = with_reference_sounds(model, clips, most=recipe.reference_clips)
    return replace(model, card=replace(model.card, evaluation=figures))


def finish_model(state: Checkpoint, name: str, path: Path, folder: Path | None) -> Finished:
    """The network `name` as a model, not yet saved. With the run's data in `folder`, it is tuned and measured."""
    recipe = state.recipe
    if not folder:
        log.info("Every threshold is 0.5, and the card has no figures: --data adds what `train` would")
        return Finished(export(state, name, path, state.has_last_cycle), None)
    with TemporaryDirectory() as temporary:
        scratch, model = Path(temporary), export(state, name, path)
        (labels, audio), test_set = _labelled_sets(recipe, folder, scratch)
        by_class: ByClass = {}
        if recipe.tuning:
            log.info("Tuning the thresholds")
            if isinstance(recipe.data, BankSettings):
                model, by_class = tune_on_bank(model, recipe, folder, scratch)
            else:
                model = tune_model(model, _recordings(labels, audio, model.classes), recipe.tuning, recipe.decoder)
        log.info("Measuring the %s", name)
        if not state.has_last_cycle:
            return Finished(measure(model, recipe, folder, test_set, by_class), None)
        last = _with_tuning_of(model, export(state, name, path, last=True))
        return Finished(measure(last, recipe, folder, test_set, by_class), model)
