"""What microphones, amplifiers and codecs do to power spectra, each (frames, bands)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamsed.detection.features import FrontEnd
from streamsed.training.data.device_random import DeviceRandom
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.variation import from_decibels
from streamsed.training.upload import upload

CUTOFFS = [hz / 16_000 for hz in (3400, 3800, 3800, 3950, 5200, 7000)]  # as shares of the sample rate
STOP_BAND = 1e-8
RIPPLE_DEPTHS = np.array([1, 0.7, 0.5, 0.4, 0.3, 0.3, 0.25, 0.25])
NOISE_FRAMES = 8192


class Channel:
    def __init__(self, front_end: FrontEnd, settings: SceneSettings, device: torch.device) -> None:
        self._settings, self._sample_rate = settings, front_end.settings.sample_rate
        self._second = round(1 / front_end.settings.frame_seconds)
        band_hz = np.maximum(front_end.band_hz, 1)
        turns = np.outer(1 + np.arange(len(RIPPLE_DEPTHS)), np.linspace(0, np.pi, len(band_hz)))
        self._band_hz, self._ripples = upload(band_hz, device), upload(np.cos(turns) * RIPPLE_DEPTHS[:, None], device)
        # A wider band averages more bins, and so flickers less.
        widths = np.gradient(band_hz)
        freedom = np.maximum(1, 0.9 * widths * front_end.settings.window_size / self._sample_rate)
        flicker = np.random.default_rng(0).standard_gamma(freedom, (NOISE_FRAMES, len(freedom)))
        self._white = upload(widths / widths.sum(), device)
        self._noise = upload(flicker / freedom, device) * self._white

    def colours(self, count: int, random: DeviceRandom, strength: float = 1.0) -> Tensor:
        """(count, bands) gains"""
        depths = random.normal(self._settings.equaliser_db * strength, count, len(self._ripples))
        return from_decibels(depths @ self._ripples)

    def pass_bands(self, count: int, random: DeviceRandom, share: float) -> Tensor:
        """Some classes were recorded at 8 kHz. Unless all are cut at random, a network learns that, not the sound."""
        low_pass, high_pass = random.chance(share * self._settings.band_limited, 2, count, 1)
        above = self._band_hz / (self._sample_rate * random.choice(CUTOFFS, count, 1))
        highs = 1 / (1 + above ** random.choice([30, 80, 200], count, 1)) + STOP_BAND
        lows = 1 / (1 + (random.uniform(60, 350, count, 1) / self._band_hz) ** 4)
        return torch.where(low_pass, highs, 1) * torch.where(high_pass, lows, 1)

    def noise(self, frames: int, random: DeviceRandom) -> Tensor:
        """White noise of power 1."""
        return self._noise.index_select(0, random.integers(NOISE_FRAMES, frames))

    def noise_colours(self, count: int, random: DeviceRandom) -> Tensor:
        """Gains that make that anything from white to a rumble, and keep its power."""
        gains = self._band_hz ** -random.uniform(0, 2.5, count, 1) * self.colours(count, random, 1.25)
        return gains / (gains @ self._white)[:, None]

    def residues(self, count: int, random: DeviceRandom) -> Tensor:
        """What Opus may decode silence as: one faint frame of noise over and over, as steady as a tone."""
        levels = from_decibels(random.uniform(-65, -40, count, 1))
        return self.noise(count, random) * self.colours(count, random) * levels

    def recorded(self, spectra: Tensor, scene: Tensor, count: int, random: DeviceRandom) -> Tensor:
        """`count` scenes as devices would store them. `scene` has the number of each frame's."""

        def sometimes(share: float, values: Tensor) -> Tensor:
            return (random.chance(share, count, 1) * values)[scene]

        def level(low_db: float, high_db: float) -> Tensor:
            return from_decibels(random.uniform(low_db, high_db, count, 1))

        spectra = spectra * self.pass_bands(count, random, 1).index_select(0, scene)
        spectra.addcmul_(self.noise(len(spectra), random), sometimes(0.15, level(-30, 0)))
        # Automatic gain follows the last second's loudness.
        past = functional.pad(spectra.sum(1), (self._second - 1, 0)).unfold(0, self._second, 1)
        fading = (torch.arange(1 - self._second, 1, device=scene.device) / random.uniform(3, 25, count, 1)).exp()
        loudness = (past * fading.index_select(0, scene)).sum(1, keepdim=True)
        spectra *= (1 + loudness / 30) ** -sometimes(0.14, random.uniform(0.3, 0.9, count, 1))
        # A starved codec drops the bands that it takes to be masked, and coarsens the rest.
        starved = random.chance(0.08, count)[scene].nonzero()[:, 0]
        own, whose = spectra[starved], scene[starved]
        masked = own < own.amax(1, keepdim=True) * level(-45, -25)[whose]
        spectra[starved] = own * torch.where(masked, level(-25, -7)[whose], random.uniform(0.6, 1.4, *own.shape))
        return spectra.mul_(level(-40, 10)[scene])
