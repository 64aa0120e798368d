"""Makes a rendering sound like another recording of its kind, so that a network cannot learn a few sources by heart."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from streamsed.arrays import Floats

KNOTS = 5  # of a warp, across the bands
WARP = 1 / 60  # deviation of a knot, as a share of the bands
GLIDE_SHARE = 0.3
CONTRAST = 0.18  # deviation of the natural logarithm of the power to which a spectrum is raised
MOST_BORROWED_DB = 12
SWAY_DB = 2.5
SWAY_FRAMES = (15, 120)  # between the knots of a slow change
DEEPEST_SWELL_DB = 6
FLOOR = 1e-12


def _slow_curve(frames: int, random: np.random.Generator) -> Floats:
    """(frames,) wandering about 0, by about 1."""
    places = random.random() + np.arange(frames) / random.uniform(*SWAY_FRAMES)
    knots = random.normal(size=int(places[-1]) + 2)
    return np.interp(places, np.arange(len(knots)), knots).astype(np.float32)


def _warped(spectra: Floats, random: np.random.Generator) -> Floats:
    """Resonances move, each by its own amount."""
    bands = np.arange(spectra.shape[1], dtype=np.float32)
    moves = np.interp(bands, np.linspace(0, bands[-1], KNOTS), random.normal(0, WARP * len(bands), KNOTS))
    sources = (bands + moves).clip(0, bands[-1]).astype(np.float32)
    warped: Floats = spectra @ (1 - np.abs(bands[:, None] - sources)).clip(0)
    return warped


def _gliding(spectra: Floats, random: np.random.Generator) -> Floats:
    """The pitch wanders by up to a band, as a motor's or a voice's does."""
    moves = (0.5 * _slow_curve(len(spectra), random)).clip(-1, 1)[:, None]
    padded = np.pad(spectra, ((0, 0), (1, 1)), "edge")
    glided: Floats = spectra * (1 - np.abs(moves)) + padded[:, 2:] * moves.clip(0) - padded[:, :-2] * moves.clip(max=0)
    return glided


def _outline(spectra: Floats) -> Floats:
    """The long-term spectrum in decibels, without its harmonics."""
    power = spectra[::4].sum(0) + np.float32(FLOOR)
    outline: Floats = uniform_filter1d(10 * np.log10(power / power.sum()), len(power) // 10 + 1, mode="nearest")
    return outline


def varied(spectra: Floats, kin: Floats, random: np.random.Generator) -> Floats:
    """(frames, bands) power, moved part of the way to the colour of `kin`. Each frame keeps about its level."""
    borrowed = (random.random() * (_outline(kin) - _outline(spectra))).clip(-MOST_BORROWED_DB, MOST_BORROWED_DB)
    shaped = (spectra + np.float32(FLOOR)) ** np.float32(np.exp(random.normal(0, CONTRAST)))
    shaped *= (spectra.sum(1) / shaped.sum(1))[:, None]
    shaped = _warped(shaped * 10 ** (borrowed / 10), random)
    if random.random() < GLIDE_SHARE:
        shaped = _gliding(shaped, random)
    shaped *= 10 ** (_slow_curve(len(spectra), random) * (SWAY_DB * random.random() / 10))[:, None]
    level: Floats = shaped * (spectra.sum() / (shaped.sum() + np.float32(FLOOR)))
    return level


def swelling(bed: Floats, random: np.random.Generator) -> Floats:
    """A background that rises and falls, by more at one end of the band than at the other."""
    low, high = random.uniform(0, DEEPEST_SWELL_DB, 2)
    decibels = np.outer(_slow_curve(len(bed), random), np.linspace(low, high, bed.shape[1]))
    return bed * np.asarray(10 ** (decibels / 10), np.float32)
