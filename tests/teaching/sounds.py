"""Recordings as a phone would make them: a sound somewhere in seconds of room tone."""

import numpy as np
from scipy.io import wavfile

RATE = 16_000


def save(path, samples, rate=RATE):
    wavfile.write(path, rate, np.float32(samples))
    return path


def struck(hz, seconds, rate=RATE):
    time = np.arange(round(seconds * rate)) / rate
    return np.sin(2 * np.pi * hz * time) * np.exp(-3 * time / seconds)


def in_room(sound, at=2.0, seconds=5.0, seed=0, rate=RATE):
    samples = 0.002 * np.random.default_rng(seed).standard_normal(round(seconds * rate))
    samples[round(at * rate) :][: len(sound)] += 0.2 * sound
    return np.float32(samples)


def chime(hz=660.0):
    """Ding, dong."""
    return np.concatenate([struck(note, 0.6) + 0.4 * struck(2.76 * note, 0.6) for note in (hz, 0.8 * hz)])


def ratchet():
    return np.tile(np.random.default_rng(0).standard_normal(1200) * np.geomspace(1, 0.01, 1200), 14)


def recordings(folder, sound, count=3):
    folder.mkdir()
    clips = [in_room(sound, at=1 + 0.3 * number, seconds=3.5, seed=number) for number in range(count)]
    return [save(folder / f"{number}.wav", clip) for number, clip in enumerate(clips)]
