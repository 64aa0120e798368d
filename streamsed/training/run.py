"""A whole training run: from a recipe to a tuned model file and its figures."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import torch

from streamsed.atomic import text_written_whole
from streamsed.detection.engine import Engine
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import Model, load_model, save_model
from streamsed.detection.options import StreamOptions
from streamsed.errors import DataError, SettingsError
from streamsed.evaluation import runs
from streamsed.evaluation.model_output import from_audio
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.results import evaluate
from streamsed.training.checkpoint import FILE_NAME, Checkpoint
from streamsed.training.export.exporter import export, training_weights
from streamsed.training.loop import resume, run_steps
from streamsed.training.mixture_course import MixtureCourse
from streamsed.training.networks.crnn import Crnn
from streamsed.training.recipe import Recipe
from streamsed.training.validation import Validation
from streamsed.tuning.defaults import tuned

log = logging.getLogger(__name__)


def _dev_scenes(bank: Path) -> tuple[Path, Path]:
    labels, audio = bank / "dev_scenes" / "labels.tsv", bank / "dev_scenes" / "audio"
    if not labels.is_file():
        raise DataError(f"{labels} is missing: --data must name a sound bank, as docs/training.md describes")
    return labels, audio


def _start(recipe: Recipe, outputs: list[str]) -> Checkpoint:
    torch.manual_seed(recipe.seed)
    weights = Crnn(recipe.network, recipe.front_end, len(outputs)).state_dict()
    if recipe.start_from:
        model = load_model(recipe.start_from)
        same_outputs = model.card.members[0].training.get("outputs") == outputs
        taken = {
            name: given.to(weights[name].dtype)
            for name, given in training_weights(model).items()
            if name in weights and given.shape == weights[name].shape and (same_outputs or "_head" not in name)
        }
        if not taken:
            raise SettingsError(f"start_from: no weight of {recipe.start_from} fits this network; take the key out")
        log.info("Starting from %s: %d of %d tensors fit", recipe.start_from, len(taken), len(weights))
        weights |= taken
    return Checkpoint(recipe, outputs, weights)


def finished_model(state: Checkpoint, path: Path, bank: Path | None) -> Model:
    """Exports and saves. With a sound bank, it tunes on the dev scenes and records how well it does there."""
    model = export(state, path)
    if bank:
        labels, audio = _dev_scenes(bank)
        truth = Truth(labels, None, {}, False)
        log.info("Tuning on %s", audio)
        model = tuned(model, truth.labels, audio, state.recipe.tuning)
        found = from_audio(truth, audio, Engine(model), StreamOptions())
        figures = evaluate(truth.labels, found.classes, scores=found.scores, events=found.events, durations=found.durations)
        model = replace(model, card=replace(model.card, evaluation=figures))
    save_model(model)
    return model


def train(recipe: Recipe, bank: Path, out: Path, cache: Path) -> Model:
    labels, audio = _dev_scenes(bank)
    out.mkdir(parents=True, exist_ok=True)
    checkpoint = out / FILE_NAME
    state = resume(recipe, checkpoint)
    if state is None or state.step < recipe.optimiser.steps:
        torch.set_flush_denormal(True)  # decaying sums reach them, and a CPU takes a hundred times as long on each
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        log.info("Training %s on %s", recipe.name, device)
        validation = Validation(labels, audio, recipe.classes, FrontEnd(recipe.front_end))
        course = MixtureCourse(recipe, bank, cache, device)
        state = state or _start(recipe, course.outputs)
        run_steps(state, state.network().to(device), course, validation, checkpoint)
    model = finished_model(state, out / "model.onnx", bank)
    results = {
        "format": runs.FORMAT,
        "name": recipe.name,
        "seed": recipe.seed,
        "parameters": model.card.members[0].training["parameters"],
        "steps": state.step,
        "evaluation": model.card.evaluation,
    }
    with text_written_whole(out / runs.FILE_NAME) as file:
        json.dump(results, file, indent=1)
    return model
