"""Synthetic sounds of no class, at any sample rate: negatives for a model that has few real ones, or none."""

from collections.abc import Callable

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.simulation.synthesis import noise

SECONDS = 2.5
Random = np.random.Generator


def _wander(time: Doubles, knots: int, random: Random) -> Doubles:
    return np.interp(time, np.linspace(0, SECONDS, knots), random.standard_normal(knots))


def _pitch(rate: int, random: Random) -> float:
    return float(rate * 2 ** random.uniform(-7.5, -2))


def _hiss(time: Doubles, rate: int, random: Random) -> Doubles:
    return noise(len(time), random, spread_db=10)


def _voice(time: Doubles, rate: int, random: Random) -> Doubles:
    hz = _pitch(rate, random) * 2 ** (random.uniform(0, 0.4) * _wander(time, int(random.integers(2, 16)), random))
    phase = 2 * np.pi * hz.cumsum() / rate
    harmonics = np.arange(1, np.clip(rate / 2 / hz.max(), 2, 16))
    mixed: Doubles = random.random(len(harmonics)) ** 2 / harmonics @ np.sin(harmonics[:, None] * phase)
    return mixed


def _ring(time: Doubles, rate: int, random: Random) -> Doubles:
    partials = [np.sin(2 * np.pi * _pitch(rate, random) * time) for _ in range(random.integers(1, 6))]
    mixed: Doubles = np.sum(partials, axis=0)
    return mixed


def _struck(time: Doubles, random: Random) -> Doubles:
    onsets = np.r_[0, np.sort(random.uniform(0, SECONDS, random.integers(0, 12)))]
    since = time - onsets[np.searchsorted(onsets, time, side="right") - 1]
    decay: Doubles = np.exp(-since / 10 ** random.uniform(-2.2, -0.3))
    return decay


def _pulsed(time: Doubles, random: Random) -> Doubles:
    return np.maximum(0, np.sin(2 * np.pi * 10 ** random.uniform(-0.3, 1.2) * time)) ** random.uniform(0.2, 2)


def _swelling(time: Doubles, random: Random) -> Doubles:
    return np.exp(random.uniform(0, 1.5) * _wander(time, int(random.integers(2, 24)), random))


TIMBRES: dict[str, Callable[[Doubles, int, Random], Doubles]] = {"noise": _hiss, "tone": _voice, "chime": _ring}
SHAPES: dict[str, Callable[[Doubles, Random], Doubles]] = {"struck": _struck, "pulsed": _pulsed, "swelling": _swelling}


def draw_distractor(rate: int, random: Random) -> tuple[str, Floats]:
    """What kind of sound it is, and its samples."""
    time = np.arange(round(SECONDS * rate)) / rate
    timbre, shape = random.choice(list(TIMBRES)), random.choice(list(SHAPES))
    samples = TIMBRES[timbre](time, rate, random) * SHAPES[shape](time, random)
    return f"{shape} {timbre}s", (0.3 * samples / np.abs(samples).max()).astype(np.float32)
