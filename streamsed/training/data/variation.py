"""Makes a rendering sound like another recording of its kind, so that a network cannot learn a few sources by heart.

It works on the frames of many sounds at once: `sound` and `step` say whose each frame is, and which of that sound's.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from streamsed.training.data.device_random import DeviceRandom

KNOTS = 5  # of a warp, across the bands
WARP = 1 / 60  # deviation of a knot, as a share of the bands
GLIDE_SHARE = 0.3
CONTRAST = 0.18  # deviation of the natural logarithm of the power to which a spectrum is raised
MOST_BORROWED_DB = 12
SWAY_DB = 2.5
SWAY_FRAMES = (15, 120)  # between the knots of a slow change
SLOW_KNOTS = 4096
DEEPEST_SWELL_DB = 6
FLOOR = 1e-12


def from_decibels(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 10)).exp_()


def _across_bands(knots: Tensor, bands: int) -> Tensor:
    each_alone = torch.eye(knots.shape[1], device=knots.device)[None]  # on a GPU, interpolating many rows is slow
    return knots @ functional.interpolate(each_alone, bands, mode="linear", align_corners=True)[0]


class Variation:
    def __init__(self, sound: Tensor, step: Tensor, varied: Tensor, random: DeviceRandom) -> None:
        """`varied` says which sounds are."""
        self._sound, self._step, self._varied, self._random = sound, step, varied[:, None], random
        self._count = len(varied)

    def _by_frame(self, by_sound: Tensor) -> Tensor:
        return by_sound.index_select(0, self._sound)

    def _slow_curves(self) -> Tensor:
        """(frames, 1) wandering about 0, by about 1."""
        random, count = self._random, self._count
        knots, periods = random.normal(1, SLOW_KNOTS), random.uniform(*SWAY_FRAMES, count)
        places = self._by_frame(random.uniform(0, SLOW_KNOTS, count)) + self._step / self._by_frame(periods)
        before = places.long()
        return torch.lerp(knots[before % SLOW_KNOTS], knots[(before + 1) % SLOW_KNOTS], places - before)[:, None]

    def with_contrast(self, spectra: Tensor) -> Tensor:
        """Each frame keeps its level."""
        exponents = (self._random.normal(CONTRAST, self._count, 1) * self._varied).exp()
        shaped = (spectra + FLOOR).log_().mul_(self._by_frame(exponents)).exp_()
        return shaped.mul_(spectra.sum(1, keepdim=True) / shaped.sum(1, keepdim=True))

    def moved(self, spectra: Tensor, largest_shift: float) -> Tensor:
        """Any sound's pitch shifts by whole bands. A varied one's resonances move too, and its pitch may wander."""
        random, count, bands = self._random, self._count, spectra.shape[1]
        shifts = (random.uniform(-0.5, 0.5, count, 2).sum(1, keepdim=True) * largest_shift * bands).round()
        warps = _across_bands(random.normal(WARP * bands, count, KNOTS), bands) * self._varied
        glides = self._by_frame(self._varied & random.chance(GLIDE_SHARE, count, 1)) * self._slow_curves() / 2
        places = self._by_frame(torch.arange(bands, device=random.device) + shifts + warps)
        places.add_(glides.clamp(-1, 1)).clamp_(0, bands - 1)
        below = places.clamp(max=bands - 2).long()
        return torch.lerp(spectra.gather(1, below), spectra[:, 1:].gather(1, below), places.sub_(below))

    def borrowed_colours(self, own: Tensor, kin: Tensor) -> Tensor:
        """(sounds, bands) gains that move the long-term spectrum `own` part of the way to that of `kin`."""
        own, kin = (10 * (each / each.sum(1, keepdim=True) + FLOOR).log10() for each in (own, kin))
        reach = own.shape[1] // 20  # smooths the harmonics away
        outline = functional.avg_pool1d(kin - own, 2 * reach + 1, 1, reach, count_include_pad=False)
        share = self._random.uniform(0, 1, self._count, 1) * self._varied
        return from_decibels((share * outline).clamp(-MOST_BORROWED_DB, MOST_BORROWED_DB))

    def level_changes(self, swells: Tensor, bands: int) -> Tensor:
        """(frames, bands) gains. A varied sound sways, and a swell is deeper at one end of the band."""
        random, count = self._random, self._count
        depths = _across_bands(random.uniform(0, DEEPEST_SWELL_DB, count, 2), bands) * swells[:, None]
        depths += random.uniform(0, SWAY_DB, count, 1) * self._varied
        return from_decibels(self._by_frame(depths).mul_(self._slow_curves()))
