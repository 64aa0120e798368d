"""Distillation from a pretrained teacher: the student predicts the teacher's embedding from its own."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.data.scenes import SLOT_FRAMES, Scene
from streamsed.training.networks.crnn import PROJECTED_UNITS


class EmbeddingLoss:
    """Its targets are the principal components of the embeddings in `scenes`.

    They are whitened half-way, so that the fine differences between sounds count beside the coarse ones.
    """

    def __init__(self, scenes: Iterable[Scene], frames_per_step: int, device: torch.device) -> None:
        rows = np.concatenate([scene.embeddings[scene.covered > 0.5] for scene in scenes])
        variances, directions = (each[..., ::-1][..., :PROJECTED_UNITS] for each in np.linalg.eigh(np.cov(rows.T)))
        directions = directions * np.sign(directions.sum(0))  # a resumed run must find the same ones
        spreads = np.sqrt(variances.clip(1e-12))
        basis = np.pad(directions / np.sqrt(spreads * spreads.mean()), [(0, 0), (0, PROJECTED_UNITS - len(spreads))])
        self._mean, self._basis = (
            torch.tensor(each, dtype=torch.float32, device=device) for each in (rows.mean(0), basis)
        )
        self._steps = SLOT_FRAMES // frames_per_step

    def __call__(self, projector: nn.Module, embedding: Tensor, scenes: list[Scene]) -> Tensor:
        """`embedding` is the student's, (scenes, steps, units). Predicting the mean costs about 1."""
        theirs, covered = (
            torch.from_numpy(np.stack(parts)).to(embedding.device)
            for parts in zip(*((scene.embeddings, scene.covered) for scene in scenes), strict=True)
        )
        filled = functional.pad(embedding, (0, 0, 0, -embedding.shape[1] % self._steps))
        errors: Tensor = projector(filled.unflatten(1, (-1, self._steps)).mean(2)) - (theirs - self._mean) @ self._basis
        return (errors.square().mean(2) * covered).mean()
