"""The loss on frame scores. Beside the frames it weighs events, since those are what a detector is judged by."""

import torch
from torch import Tensor
from torch.nn import functional

from streamsed.training.data.settings import MixtureSettings

EDGE_SECONDS = 0.24  # on either side of an onset or offset
SMOOTHING_SECONDS = 0.2  # about the median filter's length: a briefer peak raises no alarm
SHORTEST_EVENT_SECONDS = 0.28  # of one that the clip's end cuts shorter, less is asked
RULED_OUT = -30.0  # a logit


class FrameLoss:
    """Logits and labels are (B, frames, outputs): the `classes`, and then the other kinds.

    A label under 0 is unsure, and counts for nothing.
    """

    def __init__(self, settings: MixtureSettings, classes: int, frame_seconds: float) -> None:
        self._settings, self._classes = settings, classes
        self._edge, self._smoothing = round(EDGE_SECONDS / frame_seconds), int(SMOOTHING_SECONDS / frame_seconds / 2)
        self._shortest = SHORTEST_EVENT_SECONDS / frame_seconds

    def weighted(self, by_output: Tensor) -> Tensor:
        own, others = by_output[: self._classes], by_output[self._classes :]
        return (own.sum() + self._settings.other_weight * others.sum()) / self._classes

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        settings, known, labels = self._settings, labels >= 0, labels.clamp(min=0)
        own = labels[..., : self._classes].mT.contiguous()
        near = self._widened(own) > 0
        at_edge = near & (self._widened(1 - own) > 0.5)
        weights = 1 + settings.edge_weight * functional.pad(at_edge.mT.float(), (0, labels.shape[2] - self._classes))
        positive = labels.new_full((), settings.positive_weight)
        frames = functional.binary_cross_entropy_with_logits(
            logits, labels, weights * known, reduction="none", pos_weight=positive
        )
        events = self._event_loss(logits[..., : self._classes].mT, own > 0.5, near | ~known[..., : self._classes].mT)
        return self.weighted(frames.mean((0, 1))) + settings.event_weight * events

    def _widened(self, labels: Tensor) -> Tensor:
        return functional.max_pool1d(labels, 2 * self._edge + 1, 1, self._edge)

    def _event_loss(self, logits: Tensor, on: Tensor, near: Tensor) -> Tensor:
        """Only peaks count: the best of a sound, and the hardest negative in each half of a clip."""
        smooth = functional.avg_pool1d(logits, 2 * self._smoothing + 1, 1, self._smoothing, count_include_pad=False)
        halves = smooth.masked_fill(near, RULED_OUT).chunk(2, dim=2)
        false = torch.stack([functional.softplus(half.amax(2)) for half in halves]).sum(0)
        missed = functional.softplus(-smooth.masked_fill(~on, RULED_OUT).amax(2))
        return (false + missed * (on.sum(2) / self._shortest).clamp(max=1)).mean()
