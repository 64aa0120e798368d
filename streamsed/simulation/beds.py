"""Backgrounds that a bank has little of: the hum of a quiet room, and wind on the microphone."""

import numpy as np
from numpy.random import Generator

from streamsed.arrays import Doubles
from streamsed.simulation.synthesis import between, drift, lagged, normalise_power, resonant, timbre, times, tone

SECONDS = 8


def _rumble(random: Generator, length: int, corner_hz: float) -> Doubles:
    return normalise_power(lagged(random.normal(size=length), 1 / (2 * np.pi * corner_hz)))


def hum(random: Generator) -> Doubles:
    time = times(SECONDS)
    mains = tone(random.choice([50, 60, 100, 120]) * drift(random, time, 0.0003), timbre(random, (0.5, 2.5)))
    whine = np.sin(2 * np.pi * between(random, 300, 7500) * time) * between(random, 0.001, 0.2)
    air = resonant(random, _rumble(random, len(time), between(random, 30, 1500)), (100, 4000), 8)
    return normalise_power(between(random, 0.05, 5) * mains + whine + normalise_power(air))


def wind(random: Generator) -> Doubles:
    time = times(SECONDS)
    gusts = drift(random, time, random.uniform(0.3, 0.9), between(random, 0.5, 3)) * drift(random, time, 0.3, 15)
    buffeting = lagged(_rumble(random, len(time), between(random, 30, 200)), 1 / between(random, 1500, 9000))
    return gusts * buffeting + random.normal(0, between(random, 0.003, 0.05), len(time))


def whine(random: Generator) -> Doubles:
    """A coil, a charger or a ground loop: one tone that never changes, from faint to all that there is."""
    # Half are buzzes, in the range of horns and sirens.
    pitches, fall = ((50, 7000), (0.2, 4)) if random.random() < 0.5 else ((150, 1000), (0.3, 1.6))
    time, hz = times(SECONDS), between(random, *pitches)
    steady = tone(hz * drift(random, time, between(random, 0.00005, 0.002)), timbre(random, fall))
    return normalise_power(between(random, 0.1, 30) * steady + _rumble(random, len(time), between(random, 100, 8000)))
