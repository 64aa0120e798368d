"""Augments a recording with another speed, room, microphone and background."""

import numpy as np
import soxr
from scipy import fft

from streamsed.arrays import Doubles, Floats
from streamsed.simulation.rooms import synthesise_room
from streamsed.simulation.synthesis import colour, noise

LEAD_SECONDS, TAIL_SECONDS = 1.6, 0.6  # of background alone
MOST_SPEED_CHANGE = 0.06
SNR_DB = (8.0, 35.0)
REVERBERATION_SECONDS = (0.15, 0.8)
DIRECT_DB = (-5.0, 10.0)
REVERBERANT_SHARE, NARROW_SHARE = 0.6, 0.15


def augment(
    samples: Floats, spans: Doubles, rate: int, random: np.random.Generator, speed_change: float = MOST_SPEED_CHANGE
) -> tuple[Floats, Doubles]:
    """The new recording, and where in it the (n, 2) `spans` of seconds have come to lie."""
    speed = 1 + random.uniform(-speed_change, speed_change)
    lead = round(LEAD_SECONDS * rate)
    sound = np.pad(soxr.resample(samples, round(rate * speed, -1), rate), (lead, round(TAIL_SECONDS * rate)))
    spans = spans / speed + LEAD_SECONDS
    size = fft.next_fast_len(len(sound) + rate, real=True)
    spectrum = fft.rfft(sound, size) * colour(size, 2.5, random.uniform(-1, 1), random)
    if random.random() < REVERBERANT_SHARE:
        spectrum *= fft.rfft(synthesise_room(REVERBERATION_SECONDS, rate, random, DIRECT_DB), size)
    embedded = fft.irfft(spectrum, size)[: len(sound)]
    level = np.concatenate([embedded[start:stop] for start, stop in (spans * rate).astype(int)]).std()
    mixed = embedded / max(level, 1e-9) + noise(len(embedded), random) * 10 ** (-random.uniform(*SNR_DB) / 20)
    if random.random() < NARROW_SHARE:
        mixed = soxr.resample(soxr.resample(mixed, 2, 1), 1, 2)
    return (0.05 * mixed).astype(np.float32), spans
