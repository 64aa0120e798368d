"""Synthetic labels and scores, for the threshold search and the fusion."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.model import load_model
from streamsed.evaluation.labels import Label
from streamsed.recordings.score_set import ScoreSet, Stretch

FRAME, SECONDS = 0.04, 30.0
CLASSES = ("dog", "cat", "knock")
NETWORK = load_model("home-10s").card.members[0]


def made_truth(files):
    random = np.random.default_rng(0)
    return {
        f"{number:02}": [Label(onset, onset + 2.2, label) for label in CLASSES for onset in random.uniform(0, 27, 2)]
        for number in range(files)
    }


def made_scores(truth, noise, seed, classes=CLASSES, offset=0.0, floor=0.0, frame=FRAME):
    """A network whose errors are its own: slow noise on its log-odds."""
    random, stretches = np.random.default_rng(seed), []
    centres = (np.arange(round(SECONDS / frame)) + 0.5) * frame
    for file, sounds in truth.items():
        odds = np.full((len(centres), len(classes)), offset - 3)
        for onset, end, label in sounds:
            if label in classes:
                odds[(centres > onset) & (centres < end), classes.index(label)] = offset + 1.5
        drift = gaussian_filter1d(random.normal(size=odds.shape), 0.4 / frame, axis=0)
        rows = floor + (1 - 2 * floor) * expit(odds + noise * drift / drift.std())
        stretches.append(Stretch(file, Clock(frame, 0, SECONDS), 0, rows.astype(np.float32)))
    return ScoreSet(classes, stretches, dict.fromkeys(truth, SECONDS), np.zeros(len(classes), np.float32), frame)


def card_of(score_set):
    per_score = round(score_set.frame_seconds / NETWORK.front_end.frame_seconds)
    member = replace(NETWORK, classes=score_set.classes, frames_per_score=per_score)
    return Card("made", score_set.classes, (member,), dict.fromkeys(score_set.classes, DecoderSettings()))
