"""The sounds that the service is given."""

import wave
from functools import cache

import numpy as np

from streamsed.audio.media import read_audio
from streamsed.audio.pcm import as_int16
from streamsed.bundled import DEMO_RECORDING

RATE = 16_000
SPEECH_SECONDS = 5.2


@cache
def demo():
    return as_int16(read_audio(DEMO_RECORDING, RATE))


def speech():
    """A sentence, with a pause on either side."""
    return demo()[: round(SPEECH_SECONDS * RATE)]


def noise(seconds):
    return np.random.default_rng(0).normal(0, 1000, round(seconds * RATE)).astype(np.int16)


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.size // len(samples), 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path
