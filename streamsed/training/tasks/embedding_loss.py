"""Distillation from a pretrained teacher: the student predicts the teacher's embedding from its own."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.data.scenes import Scenes
from streamsed.training.data.settings import SLOT_FRAMES
from streamsed.training.networks.crnn import PROJECTED_UNITS
from streamsed.training.upload import upload


class EmbeddingLoss:
    """Its targets are the principal components of the embeddings in `batches`.

    They are whitened half-way, so that the fine differences between sounds count beside the coarse ones.
    """

    def __init__(self, batches: Iterable[Scenes], frames_per_step: int, device: torch.device) -> None:
        rows = torch.cat([each.embeddings[each.covered > 0.5] for each in batches]).cpu().numpy()
        variances, directions = (each[..., ::-1][..., :PROJECTED_UNITS] for each in np.linalg.eigh(np.cov(rows.T)))
        directions = directions * np.sign(directions.sum(0))  # a resumed run must find the same ones
        spreads = np.sqrt(variances.clip(1e-12))
        basis = np.pad(directions / np.sqrt(spreads * spreads.mean()), [(0, 0), (0, PROJECTED_UNITS - len(spreads))])
        self._mean, self._basis = upload(rows.mean(0), device), upload(basis, device)
        self._steps = SLOT_FRAMES // frames_per_step

    def __call__(self, projector: nn.Module, embedding: Tensor, scenes: Scenes) -> Tensor:
        """`embedding` is the student's, (scenes, steps, units). Predicting the mean costs about 1."""
        if missing := -embedding.shape[1] % self._steps:
            embedding = functional.pad(embedding, (0, 0, 0, missing))
        predicted: Tensor = projector(embedding.unflatten(1, (-1, self._steps)).sum(2) / self._steps)
        errors = predicted - (scenes.embeddings - self._mean) @ self._basis
        return (errors.square().mean(2) * scenes.covered).mean()
