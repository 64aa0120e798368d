"""A whole training run: from a recipe to a model file and its figures."""

import json
import logging
from pathlib import Path

import torch

from streamsed.atomic import text_written_whole
from streamsed.detection.model import Model, save_model
from streamsed.errors import SettingsError
from streamsed.evaluation import runs
from streamsed.training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from streamsed.training.data.settings import DesedSettings, TutSettings
from streamsed.training.distributed import Team
from streamsed.training.finishing.finish import finished_model
from streamsed.training.loop import Trainer
from streamsed.training.networks.build import build_network
from streamsed.training.networks.scaling import Standardiser
from streamsed.training.recipe import Recipe
from streamsed.training.tasks.base import Course
from streamsed.training.tasks.mean_teacher import TeacherCourse
from streamsed.training.tasks.mixtures import MixtureCourse
from streamsed.training.tasks.tut import TutCourse
from streamsed.training.warm_start import warm_started

log = logging.getLogger(__name__)


def make_course(recipe: Recipe, folder: Path, cache: Path, team: Team) -> Course:
    with team.leader_first():
        if isinstance(recipe.data, DesedSettings):
            return TeacherCourse(recipe, recipe.data, folder, cache, team)
        if isinstance(recipe.data, TutSettings):
            return TutCourse(recipe, recipe.data, folder, team)
        return MixtureCourse(recipe, recipe.data, folder, cache, team)


def first_state(recipe: Recipe, course: Course) -> Checkpoint:
    torch.manual_seed(recipe.seed)
    network = build_network(recipe, len(course.outputs))
    for layer in network.modules():
        if isinstance(layer, Standardiser):
            layer.fit(course.training_features())
    weights = network.state_dict()
    if recipe.start_from:
        weights = warm_started(weights, course.outputs, recipe.start_from)
    steps = recipe.optimiser.steps or (recipe.optimiser.epochs or 0) * (course.steps_per_epoch or 0)
    with_teacher = isinstance(recipe.data, DesedSettings) and recipe.data.mean_teacher
    return Checkpoint(recipe, course.outputs, dict.fromkeys(["student", *["teacher"] * with_teacher], weights), steps)


def _resumed(recipe: Recipe, path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    state = load_checkpoint(path)
    if changed := [key for key, value in recipe if value != getattr(state.recipe, key)]:
        raise SettingsError(f"{path} was trained with another `{changed[0]}`: restore it, or choose a new --out")
    log.info("Resuming from step %d of %d", state.step, state.steps)
    return state


def train(recipe: Recipe, folder: Path, out: Path, cache: Path, team: Team) -> Model | None:
    """Gives the model to the team's leader alone."""
    state = _resumed(recipe, out / FILE_NAME)
    if state is None or state.step < state.steps:
        torch.set_flush_denormal(True)  # decaying sums reach them, and a CPU takes a hundred times as long on each
        log.info("Training %s on %s", recipe.name, team.device)
        course = make_course(recipe, folder, cache, team)
        state = state or first_state(recipe, course)
        Trainer(state, course, team, out).run()
    if not team.leads:
        return None
    models = {name: finished_model(state, name, out / "model.onnx", folder) for name in state.weights}
    model = models[state.best_network]
    save_model(model)
    results = {
        "format": runs.FORMAT,
        "name": recipe.name,
        "seed": recipe.seed,
        "parameters": model.card.trained_members[0].training["parameters"],
        "steps": state.step,
        "chosen": state.best_network,
        "evaluation": model.card.evaluation,
        "networks": {name: each.card.evaluation for name, each in models.items()},
    }
    with text_written_whole(out / runs.FILE_NAME) as file:
        json.dump(results, file, indent=1)
    return model
