"""The head: from YAMNet's embedding and four of its inner layers, which class is in a window, and in which frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.arrays import Floats

FRAMES, FRAME_SECONDS = 24, 0.04
# The tagger's outputs that it reads: steps in time, bands, channels, and to how many bands they are averaged.
INPUTS = {
    "embedding": (1, 1, 1024, 1),
    "tap0": (24, 16, 128, 2),
    "tap1": (12, 8, 256, 2),
    "tap2": (6, 4, 512, 1),
    "tap3": (6, 4, 512, 1),
}
SIZES = [steps * channels * kept for steps, _, channels, kept in INPUTS.values()]
FEATURE_STEP = 6 / 255  # examples are kept in 8 bits, and ReLU6 bounds them
WINDOW_UNITS, STEP_UNITS, FRAME_UNITS = 384, 128, 48


def pooled_inputs(inputs: Sequence[Floats]) -> Floats:
    """(windows, sum(SIZES))"""
    means = [
        each.reshape(len(each), steps, kept, bands // kept, channels).mean(3).reshape(len(each), -1)
        for each, (steps, bands, channels, kept) in zip(inputs, INPUTS.values(), strict=True)
    ]
    return np.concatenate(means, axis=1)


def _with_neighbours(steps: Tensor) -> Tensor:
    padded = functional.pad(steps, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], steps, padded[:, 2:]], 2)


def _doubled(steps: Tensor) -> Tensor:
    return torch.cat([steps, steps], 2).reshape(steps.shape[0], 2 * steps.shape[1], steps.shape[2])


class Head(nn.Module):
    """It goes from the whole window down to its frames, and takes in a finer layer at each stage."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        widths = [size // steps for size, (steps, *_) in zip(SIZES, INPUTS.values(), strict=True)]
        self.mean, self.scale = nn.Buffer(torch.zeros(sum(widths))), nn.Buffer(torch.ones(sum(widths)))
        self._widths = widths
        self.window, self.window_scores = nn.Linear(widths[0], WINDOW_UNITS), nn.Linear(WINDOW_UNITS, outputs)
        self.context, self.coarse = nn.Linear(WINDOW_UNITS, STEP_UNITS), nn.Linear(widths[3] + widths[4], STEP_UNITS)
        self.middle, self.places = nn.Linear(widths[2], STEP_UNITS), nn.Parameter(torch.zeros(FRAMES // 2, STEP_UNITS))
        self.mixing, self.step_scores = nn.Linear(3 * STEP_UNITS, STEP_UNITS), nn.Linear(STEP_UNITS, outputs)
        self.fine, self.narrowing = nn.Linear(widths[1], FRAME_UNITS), nn.Linear(STEP_UNITS, 2 * FRAME_UNITS)
        self.sharpening = nn.Linear(3 * FRAME_UNITS, FRAME_UNITS)
        self.step_frames, self.frames = nn.Linear(STEP_UNITS, outputs), nn.Linear(FRAME_UNITS, outputs)
        nn.init.constant_(self.window_scores.bias, -4)  # most kinds are absent from most windows

    def split(self, features: Tensor) -> list[Tensor]:
        """(windows, sum(SIZES)) to (windows, steps, width) for each input."""
        parts = features.split(SIZES, 1)
        return [part.unflatten(1, (-1, width)) for part, width in zip(parts, self._widths, strict=True)]

    def fit_scales(self, features: Tensor) -> None:
        roots = [part.sqrt().flatten(0, 1) for part in self.split(features)]
        self.mean.copy_(torch.cat([each.mean(0) for each in roots]))
        self.scale.copy_(1 / torch.cat([each.std(0) + each.std(0).mean() / 2 for each in roots]))

    def _dropped(self, inputs: Tensor, share: float) -> Tensor:
        """Whole channels, so that a neighbouring step cannot stand in."""
        if not self.training:
            return inputs
        return inputs * functional.dropout(torch.ones_like(inputs[:, :1]), share)

    def forward(self, parts: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of presence by the embedding alone, and by all; and, given presence, of being on in each frame."""
        scales = zip(parts, self.mean.split(self._widths), self.scale.split(self._widths), strict=True)
        embedding, fine, middle, *coarse = (
            (part.sqrt() - mean.to(part.dtype)) * scale.to(part.dtype) for part, mean, scale in scales
        )
        window = self._dropped(self.window(self._dropped(embedding, 0.45)).relu(), 0.2)
        steps = _doubled(self.coarse(self._dropped(torch.cat(coarse, 2), 0.2)) + self.context(window))
        steps = (steps + self.middle(self._dropped(middle, 0.1)) + self.places.to(steps.dtype)).relu()
        steps = steps + self.mixing(_with_neighbours(steps)).relu()
        frames = (self.narrowing(steps).reshape(-1, FRAMES, FRAME_UNITS) + self.fine(fine)).relu()
        frames = frames + self.sharpening(_with_neighbours(frames)).relu()
        by_embedding = self.window_scores(window)[:, 0]
        on = _doubled(self.step_frames(steps)) + self.frames(frames)
        return by_embedding, by_embedding + self.step_scores(steps.amax(1)), on
