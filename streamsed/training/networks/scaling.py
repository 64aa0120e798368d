"""Turns log spectra into the planes that the first convolution sees. No clip affects another."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEndSettings
from streamsed.training.networks.timeline import Timeline

DEPTH = 1e-5  # bands more than 50 dB under a frame's mean hold only the noise of codecs and resamplers
SHAPE_CENTRE, SHAPE_SPREAD = -2.5, 2.5
RISE_SPREAD = 6.0  # natural logarithm of power: 26 dB
FAINTEST = -18.0  # a frame below this, the logarithm of its mean band, is under the noise of 16 bits
RISE_GAIN = 3.0
MINMAX_DEPTH = 11.5  # natural logarithm: 100 dB of magnitude
MINMAX_EPSILON = 1e-8
LEAST_DEVIATION = 1e-2  # an empty filter, of which 512 mels have some, never leaves the floor


def contrast_planes(features: Tensor, timeline: Timeline) -> Tensor:
    """Each frame's spectral shape, and its rise over the background. Neither depends on the gain.

    The background is a mean of logarithms, which a dropout cannot drag far, and digital silence has no part in it. The
    shape has no memory, so a sound that has lasted long enough to become the background is still there to be heard.
    """
    power = features.exp()
    mean = power.mean(3, keepdim=True)
    floored, level = (power + DEPTH * mean).log(), mean.log()
    shape = (floored - level - SHAPE_CENTRE) / SHAPE_SPREAD
    heard = (2 * (level - FAINTEST)).sigmoid()
    means = timeline.background("background", torch.cat([floored * heard, heard], dim=3))
    rise = floored - means[..., :-1] / means[..., -1:]
    return torch.cat([shape, RISE_GAIN * (rise / RISE_SPREAD).tanh()], dim=1)


def minmax_plane(features: Tensor) -> Tensor:
    """Each band stretched over [0, 1], as in the first paper.

    The paper scales a clip to its peak and then floors it. The floor here follows the loudest band, to the same end.
    """
    features = features.maximum(features.amax((1, 2, 3), keepdim=True) - MINMAX_DEPTH)
    lowest, highest = features.amin(2, keepdim=True), features.amax(2, keepdim=True)
    return (features - lowest) / (highest - lowest + MINMAX_EPSILON)


class Standardiser(nn.Module):
    """Z-scores by channel and band, as in the second paper."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, front_end: FrontEndSettings) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(front_end.channels, 1, front_end.bands))
        self.register_buffer("deviation", torch.ones(front_end.channels, 1, front_end.bands))

    def fit(self, clips: Iterable[Floats]) -> None:
        """`clips` are equally long, each (channels, frames, bands)."""
        moments = [[(clip.astype(float) ** power).mean(1, keepdims=True) for power in (1, 2)] for clip in clips]
        mean, square = torch.tensor(np.mean(moments, axis=0))
        self.mean.copy_(mean)
        self.deviation.copy_((square - mean**2).clamp(min=LEAST_DEVIATION**2).sqrt())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation
