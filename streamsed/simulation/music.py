"""Tunes, chords and ringing glass: the tones that are no alarm."""

import numpy as np
from numpy.random import Generator

from streamsed.arrays import Doubles
from streamsed.simulation.synthesis import (
    RATE,
    between,
    drift,
    lagged,
    normalise_power,
    resonant,
    ring,
    struck,
    timbre,
    times,
    tone,
)

SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9))
LOWEST_KEY_HZ = 65.4


def _voice(random: Generator, pitches: Doubles, beat: float, length: int, chord: int) -> Doubles:
    """One instrument, which walks about among `pitches`, `chord` notes at a time."""
    strengths, total = timbre(random, (0.7, 3.5)), np.zeros(length)
    attack, fade = between(random, 0.002, 0.12), between(random, 0.12, 8)
    vibrato, sustain = random.choice([0, 0, between(random, 0.003, 0.025)]), random.uniform(0.55, 1.1)
    top = len(pitches) - 2 * chord + 1
    start, place = 0, int(random.integers(top))
    while start < length:
        seconds = beat * random.choice([0.5, 0.5, 1, 1, 1, 2, 3])
        time = times(seconds * sustain + 0.15)
        shape = lagged((time < seconds * sustain) * 1.0, min(attack, 0.04)) * -np.expm1(-time / attack)
        for hz in pitches[place::2][: chord * (random.random() > 0.08)]:
            note = tone(hz * (1 + vibrato * np.sin(35 * time)), strengths) * shape * np.exp(-time / fade)
            total[start : start + len(note)] += random.uniform(0.5, 1) * note[: length - start]
        start, place = start + round(seconds * RATE), abs(place + round(random.normal(0, 2))) % top
    return normalise_power(total)


def _drums(random: Generator, beat: float, length: int) -> Doubles:
    time, beats = times(0.25), np.arange(0, length / RATE, beat)
    kick = np.sin(2 * np.pi * np.cumsum(50 + 110 * np.exp(-time / 0.03)) / RATE) * np.exp(-time / 0.07)
    hiss = np.diff(random.normal(0, 0.2, len(time) + 1)) * np.exp(-time / between(random, 0.01, 0.08))
    total = np.zeros(length + RATE)
    for body, moments in ((kick, beats), (hiss, beats + beat / 2)):
        part = struck(body, moments, random.uniform(0.5, 1, len(moments)))
        total[: len(part)] += part
    return normalise_power(total[:length])


def music(random: Generator) -> Doubles:
    length, beat = round(random.uniform(4, 8) * RATE), between(random, 0.25, 0.8)
    scale = SCALES[random.integers(len(SCALES))]
    pitches = LOWEST_KEY_HZ * 2 ** ((np.add.outer(12 * np.arange(5), scale).ravel() + random.uniform(0, 12)) / 12)
    octave = len(scale)
    total = _voice(random, pitches[random.integers(2, 4) * octave :][: 2 * octave], beat, length, 1)
    for own, pace, chord in ((pitches[octave : 3 * octave], 2, 3), (pitches[:octave], 1, 1)):
        if random.random() < 0.6:
            total += between(random, 0.3, 1.5) * _voice(random, own, pace * beat, length, chord)
    if random.random() < 0.4:
        total += between(random, 0.3, 1.2) * _drums(random, beat, length)
    return resonant(random, total, (200, 3000), 6)


def chime(random: Generator) -> Doubles:
    """A glass that is struck or rubbed, a wind chime, a doorbell's bars."""
    if random.random() < 0.2:
        time = times(random.uniform(2, 6))
        swell = np.sqrt(time * (time[-1] - time)) * (1 + 0.4 * np.sin(between(random, 6, 30) * time))
        hz = between(random, 400, 1800) * drift(random, time, 0.001)
        return normalise_power(swell * tone(hz, timbre(random, (2, 4), 1)))
    total = np.zeros(8 * RATE)
    for _ in range(random.integers(1, 4)):
        moments = np.sort(random.uniform(0, random.uniform(0.05, 3.5), random.integers(1, 4)))
        body = ring(random, between(random, 500, 3600), between(random, 1.2, 4), int(random.integers(2, 6)))
        part = struck(body, moments, random.uniform(0.3, 1, len(moments)))
        total[: len(part)] += part
    return np.trim_zeros(total)
