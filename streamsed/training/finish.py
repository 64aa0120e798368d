"""What follows training: export, tuning, and the figures, measured the way that `evaluate` measures them."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import Model
from streamsed.detection.options import StreamOptions
from streamsed.detection.scorer import lengthened
from streamsed.errors import UsageError
from streamsed.evaluation.model_output import from_audio
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.results import evaluate
from streamsed.tagging.inputs import find_recordings
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.data.desed import locate
from streamsed.training.data.settings import DesedSettings
from streamsed.training.export.exporter import export
from streamsed.training.export.precision import to_fp16, to_int8
from streamsed.training.mixture_course import dev_scenes
from streamsed.tuning.defaults import tuned

CALIBRATION_WINDOWS = 32
log = logging.getLogger(__name__)


def measured(model: Model, labels: Path, audio: Path) -> Model:
    truth = Truth(labels, None, {}, skip_missing=True)
    found = from_audio(truth, audio, Engine(model), StreamOptions())
    figures = evaluate(truth.labels, found.classes, scores=found.scores, events=found.events, durations=found.durations)
    return replace(model, card=replace(model.card, evaluation=figures | {"files_missing": truth.missing}))


def _calibration_windows(model: Model, audio: Path) -> Iterator[Floats]:
    (member,) = model.card.members
    front_end, frames = FrontEnd(member.front_end), member.span_steps * member.frames_per_step
    recordings = list(find_recordings([audio]))
    for recording in recordings[:: max(1, len(recordings) // CALIBRATION_WINDOWS)]:
        features = front_end.features(read_audio(recording.path, model.sample_rate))
        yield lengthened(features, frames)[:, :frames]


def _labelled_sets(state: Checkpoint, folder: Path) -> tuple[tuple[Path, Path], tuple[Path, Path]]:
    """The labels and audio to fit on, and those to measure on."""
    data = state.recipe.data
    if isinstance(data, DesedSettings):
        return locate(folder, data.validation), locate(folder, data.test)
    return dev_scenes(folder), dev_scenes(folder)


def finished_model(state: Checkpoint, name: str, path: Path, folder: Path | None, precision: str = "fp32") -> Model:
    """The network `name` as a model, not yet saved. With the run's data in `folder`, it is tuned and measured."""
    if precision != "fp32" and state.recipe.network.causal:
        raise UsageError(
            f"{precision} is for windowed networks: rounding would make a stream's steps and blocks differ"
        )
    if precision == "int8" and not folder:
        raise UsageError("int8 takes its scales from real sound: give the run's --data")
    model = export(state, name, path, winograd=precision != "fp16")
    if precision == "fp16":
        to_fp16(model)
    if not folder:
        log.info("Every threshold is 0.5, and the card has no figures: --data adds what `train` would")
        return model
    (labels, audio), test_set = _labelled_sets(state, folder)
    if precision == "int8":
        to_int8(model, _calibration_windows(model, audio))
    if aims := state.recipe.tuning:
        log.info("Tuning on %s", audio)
        model = tuned(model, Truth(labels, None, {}, skip_missing=False).labels, audio, aims)
    log.info("Measuring the %s on %s", name, test_set[1])
    return measured(model, *test_set)
