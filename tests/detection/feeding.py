"""Feeds sound to an engine in pieces, and gathers what comes out."""

import functools
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions

RATE = 16_000
MODELS = ["home", "home-10s"]


class Heard(NamedTuple):
    events: list
    scores: np.ndarray
    edges: np.ndarray
    embeddings: np.ndarray

    @property
    def closed(self):
        return [event for event in self.events if event.offset is not None]


@functools.cache
def demo(rate=RATE):
    return read_audio(DEMO_RECORDING, rate)


@functools.cache
def engine_of(name, hop_seconds=None):
    return Engine(load_model(name), RunOptions("cpu", hop_seconds=hop_seconds), embed=True)


def gathered(updates):
    return Heard(
        [event for update in updates for event in update.events],
        np.concatenate([update.scores for update in updates]),
        np.concatenate([updates[0].edges[:1], *(update.edges[1:] for update in updates)]),
        np.concatenate([update.embeddings for update in updates]),
    )


def hear(engine, samples, cuts=(), rate=RATE, **options):
    stream = engine.open(rate, **options)
    pieces = [samples[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(samples)])]
    updates = [engine.step({stream: piece})[stream] for piece in pieces]
    return gathered([*updates, engine.step({}, ending=[stream])[stream]])


def agreement(ours, theirs):
    """The time for which both lists have the same label on, as a share of the time for which either has."""
    marks = [
        {(each.label, tick) for each in events for tick in range(round(100 * each.onset), round(100 * each.offset))}
        for events in (ours, theirs)
    ]
    return len(marks[0] & marks[1]) / len(marks[0] | marks[1])
