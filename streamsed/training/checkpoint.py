"""A run's state on disk."""

import io
import logging
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from streamsed.atomic import written_whole
from streamsed.errors import ModelError
from streamsed.settings_files import checked
from streamsed.training.data.settings import OwnSettings
from streamsed.training.networks.base import Network
from streamsed.training.networks.build import build_network
from streamsed.training.recipe import Recipe

CHECKPOINT_FORMAT = 2  # the recipe of format 1 has fewer keys
FILE_NAME = "checkpoint.pt"
log = logging.getLogger(__name__)

Weights = dict[str, torch.Tensor]


@dataclass
class Checkpoint:
    """Networks go by name: the "student", and the "teacher" where there is one."""

    recipe: Recipe
    outputs: list[str]  # the classes, then whatever else the network was taught to name
    weights: dict[str, Weights]
    steps: int
    step: int = 0
    seconds: float = 0.0
    best_weights: dict[str, Weights] = field(default_factory=dict)
    best_scores: dict[str, float] = field(default_factory=dict)
    optimisers: list[dict[str, Any]] = field(default_factory=list)
    log: list[dict[str, float]] = field(default_factory=list)

    @property
    def best_network(self) -> str:
        return max(self.best_scores, key=self.best_scores.__getitem__, default="student")

    @property
    def has_last_cycle(self) -> bool:
        """Whether `weights` have finished one. `best_weights` are from before it."""
        return self.step == self.steps > self.recipe.optimiser.main_steps(self.steps)

    def network(self, weights: Weights) -> Network:
        network = build_network(self.recipe, len(self.outputs))
        network.load_state_dict(weights)
        return network

    def complete_listing(self, digest: str) -> bool:
        """Early checkpoints have half of their library's digest. It gets the whole one, if that half is right."""
        data = self.recipe.data
        if not isinstance(data, OwnSettings) or data.listing == digest or not digest.startswith(data.listing):
            return False
        self.recipe = self.recipe.model_copy(update={"data": data.model_copy(update={"listing": digest})})
        return True

    def save(self, path: Path) -> None:
        plain = vars(self) | {"format": CHECKPOINT_FORMAT, "recipe": self.recipe.model_dump(mode="json")}
        data = io.BytesIO()  # torch reports a full disk as a fault of its own
        torch.save(plain, data)
        with written_whole(path) as partial:
            partial.write_bytes(data.getbuffer())


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        plain = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError):
        plain = None
    if not isinstance(plain, dict) or "format" not in plain:
        raise ModelError(f"{path} is damaged, or no checkpoint of streamsed: give the checkpoint.pt of a training run")
    if plain.pop("format") > CHECKPOINT_FORMAT:
        raise ModelError(f"{path} was written by a newer streamsed: upgrade to open it")
    return Checkpoint(recipe=checked(Recipe, plain.pop("recipe"), path), **plain)


def recipe_to_resume(recipe: Recipe, path: Path) -> Recipe:
    """A run goes on in the precision that it began in, whatever its recipe has come to say."""
    if not path.exists():
        return recipe
    state = load_checkpoint(path)
    if isinstance(recipe.data, OwnSettings) and state.complete_listing(recipe.data.listing):
        state.save(path)
    began_with = state.recipe.optimiser.mixed_precision
    if began_with != recipe.optimiser.mixed_precision:
        log.info("optimiser.mixed_precision stays %s, as when this run began", str(began_with).lower())
    return recipe.model_copy(update={"optimiser": recipe.optimiser.model_copy(update={"mixed_precision": began_with})})
