"""What follows training: export, tuning, and the figures, measured the way that `evaluate` measures them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamsed.arrays import Floats
from streamsed.detection.engine import Engine
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import Model
from streamsed.detection.options import StreamOptions
from streamsed.detection.scorer import mirror_pad
from streamsed.errors import UsageError
from streamsed.evaluation.labels import Label
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.results import evaluate
from streamsed.recordings.inputs import find_recordings
from streamsed.recordings.labelled import from_audio, labelled_recordings
from streamsed.teaching.reference import with_reference_sounds
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.data.bank import clips_in, kinds_in
from streamsed.training.data.datasets import dev_set
from streamsed.training.data.desed import locate
from streamsed.training.data.reading import read_features
from streamsed.training.data.settings import BankSettings, DesedSettings, TutSettings
from streamsed.training.data.tut import fold_list
from streamsed.training.export.exporter import export
from streamsed.training.export.precision import to_fp16, to_int8
from streamsed.training.finishing.tuning_sets import good_enough, write_backgrounds, write_further_scenes
from streamsed.training.recipe import Recipe
from streamsed.tuning.defaults import tuned

CALIBRATION_WINDOWS = 32
Recordings = dict[str, list[Label]]
log = logging.getLogger(__name__)


def _figures(model: Model, labels: Path, audio: Path, classes: Sequence[str]) -> dict[str, Any]:
    truth = Truth(labels, None, {}, skip_missing=True)
    found = from_audio(truth, audio, Engine(model), StreamOptions(labels=tuple(classes)))
    figures = evaluate(truth.labels, found.classes, scores=found.scores, events=found.events, durations=found.durations)
    return figures | {"files_missing": truth.missing}


def _calibration_windows(model: Model, audio: Path) -> Iterator[Floats]:
    (member,) = model.card.trained_members
    front_end, frames = FrontEnd(member.front_end), member.span_steps * member.frames_per_step
    recordings = list(find_recordings([audio]))
    for recording in recordings[:: max(1, len(recordings) // CALIBRATION_WINDOWS)]:
        features = read_features(recording.path, front_end)
        yield mirror_pad(features, frames)[:, :frames]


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


def _tuned_on_bank(
    model: Model, recipe: Recipe, truth: Recordings, dev: Path, scratch: Path
) -> tuple[Model, dict[str, Any]]:
    """Classes that the dev scenes lack are tuned on scenes mixed for them, whose figures are returned too."""
    assert recipe.tuning
    assert isinstance(recipe.data, BankSettings)
    idle, further = (scratch / name / "labels.tsv" for name in ("idle", "further"))
    write_backgrounds(dev, idle)
    model = tuned(model, truth, recipe.tuning, recipe.decoder, _recordings(idle, idle.parent, model.classes))
    labelled = {sound.label for sounds in truth.values() for sound in sounds}
    lacking = [label for label in model.classes if label not in labelled]
    if not (lacking := write_further_scenes(dev, lacking, recipe.data.scenes, further)):
        return model, {}
    model = tuned(model, _recordings(further, further.parent, lacking), recipe.tuning, recipe.decoder)
    figures = _figures(model, further, further.parent, lacking)
    note = (
        f"The dev scenes have no labels for {', '.join(lacking)}. "
        f"Those thresholds and figures come from {len(figures['files_scored'])} further scenes."
    )
    return replace(model, card=replace(model.card, notes=(note, *model.card.notes))), figures["classes"]


def _check_precision(recipe: Recipe, precision: str, folder: Path | None) -> None:
    if precision != "fp32" and recipe.network.causal:
        raise UsageError(
            f"{precision} is for windowed networks: rounding would make a stream's steps and blocks differ"
        )
    if precision != "fp32" and recipe.network.kind == "capsules":
        raise UsageError(f"a capsule network has no {precision} form: leave --precision out")
    if precision == "int8" and not folder:
        raise UsageError("int8 takes its scales from real sound: give the run's --data")


def finish_model(state: Checkpoint, name: str, path: Path, folder: Path | None, precision: str = "fp32") -> Model:
    """The network `name` as a model, not yet saved. With the run's data in `folder`, it is tuned and measured."""
    recipe = state.recipe
    _check_precision(recipe, precision, folder)
    exported = partial(export, state, name, path, precision != "fp16")
    further = good_enough(exported(recipe.further_classes), folder / "dev") if folder and recipe.further_classes else []
    model = exported(further)
    if precision == "fp16":
        to_fp16(model)
    if not folder:
        log.info("Every threshold is 0.5, and the card has no figures: --data adds what `train` would")
        return model
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        (labels, audio), test_set = _labelled_sets(recipe, folder, scratch)
        if precision == "int8":
            to_int8(model, _calibration_windows(model, audio))
        further_figures: dict[str, Any] = {}
        if recipe.tuning:
            log.info("Tuning the thresholds")
            truth = _recordings(labels, audio, model.classes)
            if isinstance(recipe.data, BankSettings):
                model, further_figures = _tuned_on_bank(model, recipe, truth, folder / "dev", scratch)
            else:
                model = tuned(model, truth, recipe.tuning, recipe.decoder)
        log.info("Measuring the %s", name)
        figures = _figures(model, *test_set, model.card.on_by_default)
    figures["classes"] |= further_figures
    if recipe.reference_clips and isinstance(recipe.data, BankSettings):
        clips = (clip for _, kind in kinds_in(folder / "train") for clip in clips_in(kind))
        model = with_reference_sounds(model, clips, most=recipe.reference_clips)
    return replace(model, card=replace(model.card, evaluation=figures))
