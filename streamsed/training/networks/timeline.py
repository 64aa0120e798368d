"""How layers see time: as one whole clip, or as a stream with a past. They differ in nothing else."""

from collections.abc import Hashable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from streamsed.training.networks.settings import CausalSettings

LOGIT_LIMIT = 15.0  # a running softmax cannot subtract its maximum, so its logits are bounded instead
TINY = 1e-20


class Timeline(Protocol):
    """`key` names what is remembered for the caller."""

    def pad(self, key: Hashable, x: Tensor, reach: int, stride: int) -> Tensor:
        """Adds the frames that a kernel needs which reaches `reach` frames to each side of its centre."""

    def previous(self, key: Hashable, x: Tensor) -> Tensor:
        """For each frame, the one before it."""

    def pool(self, key: Hashable, x: Tensor, logits: Tensor | None = None) -> Tensor:
        """The mean over time, weighted by softmax(logits): one frame for each cell."""

    def background(self, key: Hashable, x: Tensor) -> Tensor:
        """For each frame, the sum over the time that it knows of, up to a factor."""


class Clip:
    """A whole clip, as in the papers. It is a single cell."""

    def pad(self, key: Hashable, x: Tensor, reach: int, stride: int) -> Tensor:
        return functional.pad(x, (0, 0, reach, reach))

    def previous(self, key: Hashable, x: Tensor) -> Tensor:
        return x.roll(1, dims=2)

    def pool(self, key: Hashable, x: Tensor, logits: Tensor | None = None) -> Tensor:
        if logits is None:
            return x.mean(2, keepdim=True)
        # In the order that the memory has, which spares a copy.
        return (x * logits.movedim(1, 3).softmax(1).movedim(3, 1)).sum(2, keepdim=True)

    def background(self, key: Hashable, x: Tensor) -> Tensor:
        return x.mean(2, keepdim=True)


class StreamMemory:
    """A batch of streams, given a whole number of cells at a time. What was before their start is all zeros."""

    def __init__(self, settings: CausalSettings) -> None:
        self.settings = settings
        self.cells = 1  # in the stretch that is going through the network
        self.memory: dict[Hashable, Tensor] = {}

    def restart(self, streams: Tensor) -> None:
        """Forgets the past of the streams that are True."""
        for key, past in self.memory.items():
            self.memory[key] = past * ~streams.view(-1, *[1] * (past.dim() - 1))

    def with_past(self, key: Hashable, x: Tensor, frames: int) -> Tensor:
        past = self.memory.get(key)
        if past is None:
            past = torch.zeros_like(x[:, :, :1]).repeat(1, 1, frames, 1)
        # Joined with the channels last, since torch cannot tell that layout from a single frame and would change it.
        joined = torch.cat([past.permute(0, 2, 3, 1), x.permute(0, 2, 3, 1)], dim=1).permute(0, 3, 1, 2)
        self.memory[key] = joined[:, :, -frames:].detach()
        return joined

    def pad(self, key: Hashable, x: Tensor, reach: int, stride: int) -> Tensor:
        return self.with_past(key, x, 2 * reach + 1 - stride)

    def previous(self, key: Hashable, x: Tensor) -> Tensor:
        return self.with_past(key, x, 1)[:, :, :-1]

    def pool(self, key: Hashable, x: Tensor, logits: Tensor | None = None) -> Tensor:
        """Each cell gets the decaying mean of the cells before it."""
        weights = torch.ones_like(x[:, :1]) if logits is None else logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT).exp()
        sums = torch.cat([part.unflatten(2, (self.cells, -1)).sum(3) for part in (x * weights, weights)], dim=1)
        running = self._running_sum(key, sums, self.settings.memory_steps / self.settings.cell_steps)[:, :, :-1]
        return running[:, : x.shape[1]] / (running[:, x.shape[1] :] + TINY)

    def background(self, key: Hashable, x: Tensor) -> Tensor:
        return self._running_sum(key, x, self.settings.background_frames)[:, :, 1:]

    def _running_sum(self, key: Hashable, x: Tensor, time_constant: float) -> Tensor:
        """The decaying sum before the first frame, and after each."""
        joined = self.with_past(key, x, 1)
        growth = (torch.arange(joined.shape[2], device=x.device) / time_constant).exp()[:, None]
        running = (joined * growth).cumsum(2) / growth
        self.memory[key] = running[:, :, -1:].detach()
        return running
