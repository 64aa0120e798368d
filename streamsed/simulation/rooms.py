"""What rooms and overloaded microphones do to a waveform."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy.signal import lfilter, oaconvolve

from streamsed.arrays import Floats

REVERBERANT_SHARE = 0.58
HALL_SHARE = 0.15  # of the reverberant
HALL_SECONDS, ROOM_SECONDS = (0.4, 2.2), (0.05, 0.9)  # for the echo to fall by 60 dB
DIRECT_DB = (-10.0, 8.0)  # the direct sound, over the reverberation
CLIPPED_SHARE = 0.1
TELEPHONE_RATE = 8000
TAIL_SECONDS = 0.8


def vary_room(room: Floats, rate: int, random: np.random.Generator) -> Floats:
    """A measured impulse response, at another distance and with a quicker decay."""
    response = room[np.abs(room).argmax() :].copy()  # from the direct sound on, so that the labels stay in place
    response[rate // 400 :] *= 10 ** (random.uniform(-12, 3) / 20)  # nearer or farther
    response *= np.exp(-np.arange(len(response), dtype=np.float32) / (rate * random.uniform(0.2, 3)))
    return response[: 2 * rate]


def synthesise_room(
    bounds: tuple[float, float], rate: int, random: np.random.Generator, direct_db: tuple[float, float] = DIRECT_DB
) -> Floats:
    """An impulse response: decaying noise, whose highs die first. `bounds` are those of its RT60."""
    seconds = np.exp(random.uniform(*np.log(bounds)))
    time = np.arange(int(seconds * rate)) / rate
    bright = random.normal(size=len(time)) * 10 ** (-3 * time / seconds * random.uniform(1, 2.5))
    dull = lfilter([0.45], [1, -0.8], random.normal(size=len(time))) * 10 ** (-3 * time / seconds)
    response = (bright + dull) / np.linalg.norm(bright + dull)
    response[0] = 10 ** (random.uniform(*direct_db) / 20)
    return np.asarray(response, np.float32)


def _clip(samples: Floats, rate: int, random: np.random.Generator) -> Floats:
    """The harmonics of clipping fold back from half the converter's rate, which in many cameras is a telephone's."""
    own_rate = TELEPHONE_RATE if random.random() < 0.3 else rate
    driven = soxr.resample(samples, rate, own_rate)
    driven *= np.float32(10 ** random.uniform(0.2, 1.4) / np.abs(samples).max())
    clipped = np.tanh(driven) if random.random() < 0.3 else driven.clip(-1, min(1, random.uniform(0.7, 1.3)))
    resampled: Floats = soxr.resample(clipped, own_rate, rate)
    return resampled


def add_room(
    samples: Floats,
    rooms: Sequence[Floats],
    rate: int,
    random: np.random.Generator,
    clipped_share: float = CLIPPED_SHARE,
) -> Floats:
    """Often reverberant, by one of the measured `rooms` or a synthetic one, and now and then clipped."""
    if random.random() < REVERBERANT_SHARE:
        if rooms and random.random() > HALL_SHARE:
            response = vary_room(rooms[int(random.integers(len(rooms)))], rate, random)
        else:
            response = synthesise_room(HALL_SECONDS if rooms else ROOM_SECONDS, rate, random)
        samples = oaconvolve(samples, response)[: len(samples) + int(TAIL_SECONDS * rate)]
    return _clip(samples, rate, random) if random.random() < clipped_share else samples
