"""The first paper's augmentations. Spectra are linear (clips, channels, frames, bands); labels, (clips, time, K)."""

import numpy as np

from streamsed.arrays import Floats

FILTER_BANDS = (2, 3, 4)
NARROWEST_FILTER_BAND = 4


def shift_frames(spectra: Floats, labels: Floats, deviation: float, random: np.random.Generator) -> None:
    """Rolls each clip by its own amount. The first clips have `labels`, which roll along."""
    frames_per_score = spectra.shape[2] // labels.shape[1]
    for clip, shift in enumerate(random.normal(0, deviation, len(spectra)).astype(int)):
        spectra[clip] = np.roll(spectra[clip], shift, axis=1)
        if clip < len(labels):
            labels[clip] = np.roll(labels[clip], shift // frames_per_score, axis=0)


def mix_up(spectra: Floats, labels: Floats, alpha: float, random: np.random.Generator) -> None:
    share, partners = random.beta(alpha, alpha) if alpha else 1.0, random.permutation(len(spectra))
    for each in (spectra, labels):
        each[:] = share * each + (1 - share) * each[partners]


def mask_time(spectra: Floats, labels: Floats, widths: tuple[int, int], random: np.random.Generator) -> None:
    scores = labels.shape[1]
    width, frames_per_score = (
        min(scores, int(random.integers(min(widths), max(widths), endpoint=True))),
        spectra.shape[2] // scores,
    )
    start = int(random.integers(scores - width, endpoint=True))
    labels[:, start : start + width] = 0
    spectra[:, :, start * frames_per_score : (start + width) * frames_per_score] = 0


def filter_gains(clips: int, bands: int, decibels: tuple[float, float], random: np.random.Generator) -> Floats:
    """FilterAugment's step type, as (clips, 1, 1, bands) factors for magnitudes."""
    count = min(int(random.choice(FILTER_BANDS)), max(1, bands // NARROWEST_FILTER_BAND))
    slack = np.sort(random.integers(max(0, bands - count * NARROWEST_FILTER_BAND), size=count - 1, endpoint=True))
    edges = np.r_[0, slack + NARROWEST_FILTER_BAND * np.arange(1, count), bands]
    gains = 10 ** (random.uniform(min(decibels), max(decibels), (clips, 1, 1, count)) / 20)
    return np.asarray(gains.repeat(np.diff(edges), axis=3), np.float32)
