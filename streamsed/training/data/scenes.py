"""Draws labelled scenes from a bank of takes, by adding power spectra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Doubles, Floats, Indices
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.training.data.activity import LONGEST_GAP_SECONDS
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.takes import Bank, Take, pick

CUTOFFS_HZ = (3400.0, 3800.0, 3800.0, 3950.0, 5200.0, 7000.0)
STOP_BAND = 1e-8
EDGE_FRAMES = 6  # a take fades in and out at its ends, which a loop must leave out
LONGEST_TAKE_SECONDS = 5.0


@dataclass(frozen=True)
class Scene:
    spectra: Floats  # (frames, bands) linear power
    labels: Floats  # (frames, outputs) the share of each frame in which a sound is on


class SceneMixer:
    """The outputs are the classes, then the bank's other kinds: naming those teaches a network what to ignore."""

    def __init__(self, bank: Bank, classes: Sequence[str], front_end: FrontEnd, settings: SceneSettings) -> None:
        if missing := sorted(set(classes) - set(bank["events"])):
            raise DataError(f"the sound bank has no events/{missing[0]}: add it, or take the class out of the recipe")
        kinds = bank["other"] | bank["events"]
        self.outputs = [*classes, *sorted(set(kinds) - set(classes))]
        self._settings = settings
        self._sources = [kinds[name] for name in self.outputs]
        self._backgrounds = list(bank["backgrounds"].values())
        self._class_count = len(classes)
        self._class_shares = _shares([settings.weights.get(name, 1.0) for name in classes])
        # A kind with a single recording should not be heard as often as one with fifty.
        self._other_shares = _shares([len(sources) ** 0.5 for sources in self._sources[len(classes) :]])
        self._background_shares = _shares([len(sources) ** 0.5 for sources in self._backgrounds])
        self._band_hz = front_end.band_hz
        self._rate = 1 / front_end.settings.frame_seconds
        self._ripples = np.cos(np.outer(np.arange(1, 9), np.linspace(0, np.pi, len(self._band_hz))))
        self._ripples *= np.array([1, 0.7, 0.5, 0.4, 0.3, 0.3, 0.25, 0.25])[:, None]
        self._white = np.gradient(self._band_hz) / np.gradient(self._band_hz).sum()
        self._bins_per_band = (
            np.gradient(self._band_hz) * front_end.settings.window_size / front_end.settings.sample_rate
        )

    def draw(self, frames: int, random: np.random.Generator) -> Scene:
        scene = Scene(self._background(frames, random), np.zeros((frames, len(self.outputs)), np.float32))
        lead_in = LONGEST_TAKE_SECONDS / 2 * self._rate  # sounds may have begun before the scene
        minutes = (frames + lead_in) / self._rate / 60 * random.choice([0.15, 0.6, 1.0, 1.0, 1.5, 1.75])
        targets = random.poisson(self._settings.events_per_minute * minutes)
        others = random.poisson(self._settings.others_per_minute * minutes)
        for output in (
            *random.choice(self._class_count, targets, p=self._class_shares),
            *self._class_count + random.choice(len(self._other_shares), others, p=self._other_shares),
        ):
            self._add_bout(scene, int(output), int(random.uniform(-lead_in, frames)), random)
        scene = Scene(self._record(scene.spectra, random), scene.labels)
        if random.random() < 0.15:
            self._interrupt(scene, random)
        return scene

    def _interrupt(self, scene: Scene, random: np.random.Generator) -> None:
        """Lost packets, a codec's priming, a noise gate, a mute button, or the padding of an edited clip."""
        for _ in range(random.integers(1, 4)):
            start = 0 if random.random() < 0.35 else random.integers(len(scene.spectra))
            length = int(np.exp(random.uniform(0, np.log(4 * self._rate))))
            scene.spectra[start : start + length] *= 0 if random.random() < 0.6 else 10 ** random.uniform(-7, -4)
            scene.spectra[start + length : start + length + 1] *= 10 ** random.uniform(-4, 0)
            if length > LONGEST_GAP_SECONDS * self._rate or start == 0:
                scene.labels[start : start + length] = 0

    def _background(self, frames: int, random: np.random.Generator) -> Floats:
        choice = random.random()
        if choice < 0.04:
            return np.zeros((frames, len(self._band_hz)), np.float32)
        if choice < 0.14:
            bed = self._noise(frames, random) * (self._band_hz ** -random.uniform(0, 2.5)).astype(np.float32)
        else:
            sources = self._backgrounds[random.choice(len(self._backgrounds), p=self._background_shares)]
            take = pick(pick(sources, random), random)
            bed = self._shift(take.spectra[_looped(take, frames, random)], random)
        bed = bed * self._colour(random, 1.25)
        scaled: Floats = bed * np.float32((0.03 if random.random() < 0.1 else 1) / bed.sum(1).mean())
        return scaled

    def _add_bout(self, scene: Scene, output: int, start: int, random: np.random.Generator) -> None:
        """One sound, or a few in a row from the same recording."""
        takes = pick(self._sources[output], random)
        colour = self._colour(random) * self._pass_band(random, 0.12)
        level = 10 ** (random.uniform(*self._settings.snr_db) / 10)
        sustained = self.outputs[output] in self._settings.sustained
        while start < len(scene.spectra):
            take = pick(takes, random)
            order = self._frame_order(take, sustained, len(scene.spectra) - start, random)
            heard = order[max(0, -start) : len(scene.spectra) - start]
            where = slice(max(0, start), max(0, start) + len(heard))
            gain = level / (take.spectra[::4].sum(0) @ colour / take.spectra[::4].sum())
            scene.spectra[where] += self._shift(take.spectra[heard], random) * (colour * np.float32(gain))
            np.maximum(scene.labels[where, output], take.active[heard], out=scene.labels[where, output])
            if random.random() > 0.2:
                return
            start += len(order) + int(random.uniform(0.2, 1.2) * self._rate)

    def _frame_order(self, take: Take, sustained: bool, room: int, random: np.random.Generator) -> Indices:
        length = len(take.active)
        if sustained and take.active.mean() > 0.7 and (choice := random.random()) < 0.35:
            longest = max(room, 1) if choice < 0.025 else LONGEST_TAKE_SECONDS * self._rate * random.uniform(0.3, 2)
            return _looped(take, int(longest), random)
        tempo = np.exp(random.triangular(-1, 0, 1) * self._settings.stretch)
        return np.arange(0, length, tempo).astype(np.intp).clip(max=length - 1)

    def _shift(self, spectra: Floats, random: np.random.Generator) -> Floats:
        bands = np.arange(len(self._band_hz))
        shift = round(random.triangular(-1, 0, 1) * self._settings.band_shift)
        return spectra[:, (bands + shift).clip(0, bands[-1])] if shift else spectra

    def _colour(self, random: np.random.Generator, strength: float = 1.0) -> Floats:
        decibels = random.normal(0, self._settings.equaliser_db * strength, len(self._ripples)) @ self._ripples
        gains: Floats = (10 ** (decibels / 10)).astype(np.float32)
        return gains

    def _pass_band(self, random: np.random.Generator, chance: float) -> Floats:
        """Some classes were recorded at 8 kHz. Unless all are cut at random, a network learns that, not the sound."""
        gains = np.ones(len(self._band_hz))
        if random.random() < chance:
            gains = (
                gains / (1 + (self._band_hz / random.choice(CUTOFFS_HZ)) ** random.choice([30, 80, 200])) + STOP_BAND
            )
        if random.random() < chance:
            gains = gains / (1 + (random.uniform(60, 350) / (self._band_hz + 1)) ** 4)
        return gains.astype(np.float32)

    def _noise(self, frames: int, random: np.random.Generator) -> Floats:
        """White noise of power 1. A wider band averages more bins, and so flickers less."""
        freedom = np.maximum(1, 0.9 * self._bins_per_band).astype(np.float32)
        flicker = random.standard_gamma(freedom, (frames, len(freedom)), dtype=np.float32)
        noise: Floats = flicker * (self._white / freedom).astype(np.float32)
        return noise

    def _record(self, spectra: Floats, random: np.random.Generator) -> Floats:
        """What a microphone, its amplifier and a codec do to the whole scene."""
        spectra = spectra * self._pass_band(random, 0.2)
        if random.random() < 0.15:
            spectra += self._noise(len(spectra), random) * np.float32(10 ** random.uniform(-3, 0))
        if random.random() < 0.1:  # automatic gain
            loudness = np.convolve(spectra.sum(1), np.exp(-np.arange(self._rate) / random.uniform(3, 25)))
            spectra *= (1 + loudness[: len(spectra), None] / 30).astype(np.float32) ** -random.uniform(0.3, 0.9)
        return spectra * np.float32(10 ** random.uniform(-4, 1))


def _shares(weights: Sequence[float]) -> Doubles:
    return np.array(weights, np.float64) / float(sum(weights))


def _looped(take: Take, frames: int, random: np.random.Generator) -> Indices:
    """Goes to and fro over the part of a take in which the sound is on."""
    on = np.flatnonzero(take.active > 0.5)
    edge = min(EDGE_FRAMES, (on[-1] - on[0]) // 4)
    forth = np.arange(on[0] + edge, on[-1] - edge + 1)
    cycle = np.concatenate([forth, forth[-2:0:-1]])
    return cycle[(np.arange(frames) + random.integers(len(cycle))) % len(cycle)]
