"""Takes a model's weights as the start of a new run."""

import logging
from collections.abc import Sequence

import torch

from streamsed.detection.model import load_model
from streamsed.errors import SettingsError
from streamsed.training.checkpoint import Weights
from streamsed.training.export.exporter import training_weights

log = logging.getLogger(__name__)


def _head(fresh: torch.Tensor, given: torch.Tensor, ours: Sequence[str], theirs: Sequence[str]) -> torch.Tensor | None:
    """A head has a row for each output, for each score of a step.

    Outputs of the same name keep their rows. A new one starts as the mean of the rest, which is low for any sound.
    """
    if (
        len(fresh) % len(ours)
        or len(given) * len(ours) != len(fresh) * len(theirs)
        or fresh.shape[1:] != given.shape[1:]
    ):
        return None
    known = torch.unflatten(given.float(), 0, (-1, len(theirs)))
    rows = [known[:, theirs.index(name)] if name in theirs else known.mean(1) for name in ours]
    return torch.stack(rows, dim=1).flatten(0, 1)


def warm_start(fresh: Weights, outputs: Sequence[str], start_from: str) -> Weights:
    """`fresh`, with the model's weights wherever their names and shapes fit."""
    model = load_model(start_from)
    weights, taken = training_weights(model), {}
    theirs = model.card.trained_members[0].training.get("outputs", [])
    for name, given in weights.items():
        if name not in fresh:
            continue
        fitting = _head(fresh[name], given, outputs, theirs) if "_head" in name and theirs != outputs else given
        if fitting is not None and fitting.shape == fresh[name].shape:
            taken[name] = fitting.to(fresh[name].dtype)
    if not taken:
        raise SettingsError(f"start_from: no weight of {start_from} fits this network; take the key out")
    log.info("Starting from %s: %d of %d tensors fit", start_from, len(taken), len(fresh))
    return fresh | taken
