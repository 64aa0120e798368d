"""What microphones, amplifiers and codecs do to power spectra, each (frames, bands)."""

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEnd
from streamsed.training.data.settings import SceneSettings

CUTOFFS = np.array([3400, 3800, 3800, 3950, 5200, 7000]) / 16_000  # as shares of the sample rate
STOP_BAND = 1e-8
RIPPLE_DEPTHS = np.array([1, 0.7, 0.5, 0.4, 0.3, 0.3, 0.25, 0.25])


class Channel:
    def __init__(self, front_end: FrontEnd, settings: SceneSettings) -> None:
        self._settings, self._sample_rate = settings, front_end.settings.sample_rate
        self.band_hz = np.maximum(front_end.band_hz, 1)
        self._rate = 1 / front_end.settings.frame_seconds
        turns = np.outer(1 + np.arange(len(RIPPLE_DEPTHS)), np.linspace(0, np.pi, len(self.band_hz)))
        self._ripples = np.cos(turns) * RIPPLE_DEPTHS[:, None]
        widths = np.gradient(self.band_hz)
        self._white = widths / widths.sum()
        self._bins_per_band = widths * front_end.settings.window_size / self._sample_rate

    def shifted(self, spectra: Floats, random: np.random.Generator, strength: float = 1.0) -> Floats:
        bands = np.arange(len(self.band_hz))
        shift = round(random.triangular(-1, 0, 1) * strength * self._settings.band_shift * len(bands))
        return spectra[:, (bands + shift).clip(0, bands[-1])] if shift else spectra

    def colour(self, random: np.random.Generator, strength: float = 1.0) -> Floats:
        decibels = random.normal(0, self._settings.equaliser_db * strength, len(self._ripples)) @ self._ripples
        gains: Floats = (10 ** (decibels / 10)).astype(np.float32)
        return gains

    def pass_band(self, random: np.random.Generator, share: float) -> Floats:
        """Some classes were recorded at 8 kHz. Unless all are cut at random, a network learns that, not the sound."""
        gains, chance = np.ones(len(self.band_hz)), share * self._settings.band_limited
        if random.random() < chance:
            above = self.band_hz / (self._sample_rate * random.choice(CUTOFFS))
            gains = gains / (1 + above ** random.choice([30, 80, 200])) + STOP_BAND
        if random.random() < chance:
            gains = gains / (1 + (random.uniform(60, 350) / self.band_hz) ** 4)
        return gains.astype(np.float32)

    def noise(self, frames: int, random: np.random.Generator) -> Floats:
        """White noise of power 1. A wider band averages more bins, and so flickers less."""
        freedom = np.maximum(1, 0.9 * self._bins_per_band).astype(np.float32)
        flicker = random.standard_gamma(freedom, (frames, len(freedom)), dtype=np.float32)
        noise: Floats = flicker * (self._white / freedom).astype(np.float32)
        return noise

    def residue(self, random: np.random.Generator) -> Floats:
        """(1, bands) What Opus may decode silence as: one faint frame of noise over and over, as steady as a tone."""
        return self.noise(1, random) * self.colour(random) * np.float32(10 ** random.uniform(-6.5, -4))

    def recorded(self, spectra: Floats, random: np.random.Generator) -> Floats:
        """A whole scene as a device would store it."""
        spectra = spectra * self.pass_band(random, 1)
        if random.random() < 0.15:
            spectra += self.noise(len(spectra), random) * np.float32(10 ** random.uniform(-3, 0))
        if random.random() < 0.14:  # automatic gain
            loudness = np.convolve(spectra.sum(1), np.exp(-np.arange(self._rate) / random.uniform(3, 25)))
            spectra *= (1 + loudness[: len(spectra), None] / 30).astype(np.float32) ** -random.uniform(0.3, 0.9)
        if random.random() < 0.08:  # a starved codec drops the bands that it takes to be masked, and coarsens the rest
            masked = spectra < spectra.max(1, keepdims=True) * 10 ** random.uniform(-4.5, -2.5)
            coarse = random.uniform(0.6, 1.4, spectra.shape)
            spectra *= np.where(masked, 10 ** random.uniform(-2.5, -0.7), coarse).astype(np.float32)
        return spectra * np.float32(10 ** random.uniform(-4, 1))
