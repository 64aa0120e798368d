"""A whole training run: from a recipe to a model file and its figures."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import torch

from streamsed.atomic import text_written_whole
from streamsed.detection.model import Model, save_model
from streamsed.errors import SettingsError
from streamsed.evaluation import runs
from streamsed.training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from streamsed.training.data.settings import DesedSettings, OwnSettings, TutSettings
from streamsed.training.distributed import ProcessGroup
from streamsed.training.finishing.finish import finish_model
from streamsed.training.loop import Trainer
from streamsed.training.networks.build import build_network
from streamsed.training.networks.scaling import Standardiser
from streamsed.training.own.keeping import keep_classes
from streamsed.training.recipe import Recipe
from streamsed.training.tasks.base import Task
from streamsed.training.tasks.mean_teacher import MeanTeacherTask
from streamsed.training.tasks.mixtures import MixtureTask
from streamsed.training.tasks.tut import TutTask
from streamsed.training.warm_start import warm_start

log = logging.getLogger(__name__)


def make_task(recipe: Recipe, folder: Path, cache: Path, group: ProcessGroup) -> Task:
    with group.leader_first():
        if isinstance(recipe.data, DesedSettings):
            return MeanTeacherTask(recipe, recipe.data, folder, cache, group)
        if isinstance(recipe.data, TutSettings):
            return TutTask(recipe, recipe.data, folder, group)
        return MixtureTask(recipe, recipe.data, folder, cache, group)


def make_first_state(recipe: Recipe, task: Task) -> Checkpoint:
    torch.manual_seed(recipe.seed)
    network = build_network(recipe, len(task.outputs))
    for layer in network.modules():
        if isinstance(layer, Standardiser):
            layer.fit(task.training_features())
    weights = network.state_dict()
    if recipe.start_from:
        weights = warm_start(weights, task.outputs, recipe.start_from)
    steps = recipe.optimiser.steps or (recipe.optimiser.epochs or 0) * (task.steps_per_epoch or 0)
    with_teacher = isinstance(recipe.data, DesedSettings) and recipe.data.mean_teacher
    names = ["student", "teacher"] if with_teacher else ["student"]
    return Checkpoint(recipe, task.outputs, dict.fromkeys(names, weights), steps)


def _resumed(recipe: Recipe, path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    state = load_checkpoint(path)
    if isinstance(recipe.data, OwnSettings) and isinstance(state.recipe.data, OwnSettings):  # it bears on no weight
        data = state.recipe.data.model_copy(update={"keep_classes": recipe.data.keep_classes})
        state.recipe = state.recipe.model_copy(update={"data": data})
    state.recipe = state.recipe.model_copy(update={"tuning": recipe.tuning})  # nor does this
    if changed := [key for key, value in recipe if value != getattr(state.recipe, key)]:
        raise SettingsError(f"{path} was trained with another `{changed[0]}`: restore it, or choose a new --out")
    log.info("Resuming from step %d of %d", state.step, state.steps)
    return state


def train(recipe: Recipe, folder: Path, out: Path, cache: Path, group: ProcessGroup) -> Model | None:
    """Gives the model to the group's leader alone."""
    state = _resumed(recipe, out / FILE_NAME)
    if state is None or state.step < state.steps:
        torch.set_flush_denormal(True)  # decaying sums reach them, and a CPU takes a hundred times as long on each
        log.info("Training %s on %s", recipe.name, group.device)
        task = make_task(recipe, folder, cache, group)
        state = state or make_first_state(recipe, task)
        Trainer(state, task, group, out).run()
    if not group.is_leader:
        return None
    finished = {name: finish_model(state, name, out / "model.onnx", folder) for name in state.weights}
    model, held_out = finished[state.best_network]
    if held_out:
        save_model(replace(held_out, path=out / "held-out.onnx"))
    model = keep_classes(recipe, model)
    save_model(model)
    results = {
        "format": runs.FORMAT,
        "name": recipe.name,
        "seed": recipe.seed,
        "parameters": model.card.trained_members[-1].training["parameters"],
        "steps": state.step,
        "chosen": state.best_network,
        "evaluation": model.card.evaluation,
        "networks": {name: each.model.card.evaluation for name, each in finished.items()},
    }
    with text_written_whole(out / runs.FILE_NAME) as file:
        json.dump(results, file, indent=1)
    return model
