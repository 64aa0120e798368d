"""What a microphone and its amplifier do to a waveform."""

import numpy as np
from scipy import fft

from streamsed.arrays import Floats
from streamsed.simulation.synthesis import colour


def equalise(samples: Floats, spread_db: float, random: np.random.Generator) -> Floats:
    """Through a random, smooth frequency response."""
    size = fft.next_fast_len(len(samples), real=True)
    gains = colour(size, spread_db, random.normal(0, spread_db / 3), random).astype(np.float32)
    coloured: Floats = fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)]
    return coloured


def add_microphone(samples: Floats, rate: int, random: np.random.Generator) -> Floats:
    """As a cheap device would record it: at times band-limited or overloaded, and always quantised."""
    if random.random() < 0.4:
        hz, spectrum = fft.rfftfreq(len(samples), 1 / rate) + 1, fft.rfft(samples)
        low_hz, high_hz = random.choice([1, 100, 200, 400]), random.choice([3600, 3800, 5500, 7000, 9000])
        spectrum *= ((hz < high_hz) / np.sqrt(1 + (low_hz / hz) ** 4)).astype(np.float32)
        samples = fft.irfft(spectrum, len(samples))
    samples = samples / (np.abs(samples).max() + np.float32(1e-9))
    if random.random() < 0.12:  # overloaded, or behind an automatic gain
        driven = samples * np.float32(10 ** random.uniform(0.2, 1.5))
        samples = np.tanh(driven) if random.random() < 0.5 else driven.clip(-1, 1)
    steps = np.float32(2 ** random.uniform(7, 16))  # a quiet camera has few bits left
    rounded: Floats = 0.5 * (samples * steps).round() / steps
    return rounded
