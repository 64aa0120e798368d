"""A windowed model's scores as further targets. It has heard what follows each frame, which a stream has not."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from streamsed.detection.model import load_model
from streamsed.errors import SettingsError
from streamsed.training.export.exporter import training_weights
from streamsed.training.networks.crnn import Crnn
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.recipe import DistillationSettings, Recipe


class DistillationTeacher:
    """Its outputs are matched to the student's by name. Those that it lacks learn from the labels alone."""

    def __init__(
        self, settings: DistillationSettings, recipe: Recipe, outputs: Sequence[str], device: torch.device
    ) -> None:
        model = load_model(settings.model)
        weights, member = training_weights(model), model.card.trained_members[0]
        shape = member.training.get("recipe", {}).get("network", {})
        if not weights or shape.get("kind") != "crnn" or shape.get("causal"):
            raise SettingsError(f"distillation.model: {settings.model} is no windowed crnn as `train` wrote it")
        if (member.front_end, member.frames_per_score) != (recipe.front_end, recipe.network.frames_per_score):
            raise SettingsError(f"distillation.model: {settings.model} must have this recipe's front_end and frames")
        theirs = member.training["outputs"]
        if not set(theirs) & set(recipe.classes):
            raise SettingsError(f"distillation.model: {settings.model} knows none of the classes; take the key out")
        self._network = Crnn(
            NetworkSettings.model_validate(shape | {"projector_units": None}), member.front_end, len(theirs)
        )
        self._network.load_state_dict(weights)
        self._network.to(device).eval()
        self._columns = [theirs.index(name) if name in theirs else 0 for name in outputs]
        self._weights = torch.tensor([settings.weight * (name in theirs) for name in outputs], device=device)
        self._share = settings.share

    def is_due(self, step: int, steps: int) -> bool:
        return step >= (1 - self._share) * steps

    @torch.no_grad()
    def scores(self, features: Tensor) -> Tensor:
        """(B, score frames, the student's outputs)"""
        logits: Tensor = self._network(features).strong
        return logits.sigmoid()[..., self._columns]

    def loss_by_output(self, logits: Tensor, scores: Tensor) -> Tensor:
        frames = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none")
        return self._weights * frames.mean((0, 1))
