"""The synthesiser: noise, and oscillators, gates and resonances at RATE, from which the sounds are put together."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import lfilter, oaconvolve

from streamsed.arrays import Doubles

RATE = 16_000
TABLE_SIZE = 2048
HARMONICS = np.arange(1, 161)


def colour(size: int, spread_db: float, slope_db: float, random: Generator) -> Doubles:
    """Smooth gains for the bins of an FFT of `size`, over the eight octaves at its top."""
    octaves = np.log2(np.maximum(rfftfreq(size, 0.5), 2**-8))
    knots = np.arange(-8, 1)
    gains: Doubles = 10 ** (np.interp(octaves, knots, random.normal(slope_db * knots, spread_db)) / 20)
    return gains


def noise(length: int, random: Generator, spread_db: float = 3.0) -> Doubles:
    """Of unit power, and a colour between white and brown."""
    size = next_fast_len(length, real=True)
    spectrum = rfft(random.standard_normal(size)) * colour(size, spread_db, random.uniform(-6, 0), random)
    samples: Doubles = irfft(spectrum, size)[:length]
    samples /= samples.std()
    return samples


def times(seconds: float) -> Doubles:
    return np.arange(round(seconds * RATE)) / RATE


def between(random: Generator, low: float, high: float) -> float:
    """Evenly spread in ratio, as pitches and lengths are."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def timbre(random: Generator, fall: tuple[float, float], even: float | None = None) -> Doubles:
    """The strengths of a tone's harmonics. At a `fall` of 1 it is a sawtooth; without even ones, a square wave."""
    strengths = HARMONICS ** -random.uniform(*fall) * 10 ** (random.normal(0, 3, len(HARMONICS)) / 20)
    strengths[1::2] *= between(random, 0.03, 1.5) if even is None else even
    return np.asarray(strengths)


def tone(hz: Doubles, strengths: Doubles) -> Doubles:
    """Follows the pitch `hz`, leaving out the harmonics that would pass half the rate."""
    kept = strengths[: max(1, int(RATE / 2 / hz.max()))]
    phases = np.exp(1j * np.arange(len(kept)) ** 2)  # spread, so that a rich tone is no train of clicks
    table = irfft(np.r_[0, kept * phases], TABLE_SIZE)
    place = np.cumsum(hz) / RATE % 1 * TABLE_SIZE
    return np.asarray(np.interp(place, np.arange(TABLE_SIZE + 1), np.r_[table, table[0]]) / table.std())


def drift(random: Generator, time: Doubles, depth: float, per_second: float = 3.0) -> Doubles:
    """A factor that wanders about 1."""
    knots = np.arange(0, time[-1] + 2 / per_second, 1 / per_second)
    return np.asarray(np.exp(np.interp(time, knots, random.normal(0, depth, len(knots)))))


def normalise_power(samples: Doubles) -> Doubles:
    return np.asarray(samples / (samples.std() + 1e-9))


def lagged(values: Doubles, seconds: float) -> Doubles:
    kept = np.exp(-1 / (seconds * RATE))
    return np.asarray(lfilter([1 - kept], [1, -kept], values))


def gate(random: Generator, time: Doubles, pattern: Sequence[float]) -> Doubles:
    """Repeats `pattern`, which gives the seconds on, off, on, off..."""
    on = np.searchsorted(np.cumsum(pattern), time % sum(pattern), side="right") % 2 == 0
    return lagged(on.astype(float), between(random, 0.001, 0.012))


def bursts(count: int, on: float, off: float, pause: float) -> list[float]:
    return [*[on, off] * (count - 1), on, pause]


def resonant(random: Generator, samples: Doubles, centres_hz: tuple[float, float], decibels: float) -> Doubles:
    """Through a horn or a small speaker: a few broad peaks of about `decibels`."""
    size = next_fast_len(len(samples) + RATE // 20, real=True)
    octaves = np.log2(rfftfreq(size, 1 / RATE) + 1)
    curve = np.zeros(len(octaves))
    for _ in range(random.integers(1, 4)):
        away = (octaves - np.log2(between(random, *centres_hz))) / random.uniform(0.2, 0.9)
        curve = np.maximum(curve, decibels * random.uniform(0.6, 1.3) / (1 + away**2))
    return np.asarray(irfft(rfft(samples, size) * 10 ** (curve / 20), size)[: len(samples)])


def ring(random: Generator, lowest_hz: float, seconds: float, partials: int) -> Doubles:
    """A struck bell, bar or glass. Its partials are no harmonics, they beat, and the higher ones die first."""
    time, hz, total = times(min(4.0, 1.5 * seconds)).astype(np.float32), lowest_hz, np.zeros(1)
    for _ in range(partials):
        beat = 1 + random.uniform(0, 0.5) * np.cos(time * random.uniform(3, 50))
        fade = np.exp(time * float(-4.6 / seconds * (hz / lowest_hz) ** 0.6))
        total = total + between(random, 0.15, 1) * beat * fade * np.sin(time * (2 * np.pi * hz))
        hz *= 1 + random.uniform(0.5, 1.8) * (lowest_hz / hz) ** 0.7
        if hz > 0.48 * RATE:
            break
    return total


def struck(body: Doubles, moments: Doubles, strengths: Doubles) -> Doubles:
    hammer = np.zeros(int(moments[-1] * RATE) + 1)
    hammer[(moments * RATE).astype(int)] = strengths
    return np.asarray(oaconvolve(hammer, body))
