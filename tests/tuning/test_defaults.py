"""Pins the settings that a new model is given, on a fixed set of scores. The bundled thresholds come from this code."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from streamsed.detection.card import TrainedMember
from streamsed.detection.clock import Clock
from streamsed.detection.features import FrontEndSettings
from streamsed.evaluation.labels import Label
from streamsed.recordings.score_set import ScoreSet, Stretch
from streamsed.tuning.defaults import best_decoders, best_smoothing
from streamsed.tuning.targets import Targets

FRAME, SECONDS, LEAD = 0.04, 240, 4
# By class: how long its events last, and the deviation of the noise on its log-odds.
SOUNDS = {"knock": (0.4, 1.0), "dog": (1.5, 1.7), "water": (7.0, 1.4), "unheard": (0.0, 1.0)}
CLASSES = tuple(SOUNDS)
STREAMING = TrainedMember(
    prefix="",
    front_end=FrontEndSettings(),
    classes=CLASSES,
    frames_per_score=4,
    kind="streaming",
    frames_per_step=8,
    span_steps=16,
    median_lengths=(9,) * 4,
    median_ahead=2,
    hold_odds=(6.0,) * 4,
)


def fixed_scores(early_lead):
    random = np.random.RandomState(0)  # unlike a Generator's, its numbers are the same in every version of numpy
    centres, truth = (np.arange(round(SECONDS / FRAME)) + 0.5) * FRAME, []
    log_odds = np.full((len(centres), len(CLASSES)), -4.0)
    for column, (label, (seconds, noise)) in enumerate(SOUNDS.items()):
        for onset in (np.arange(2, SECONDS - 14, 14) + random.uniform(0, 3)).tolist() if seconds else ():
            truth.append(Label(onset, onset + seconds * random.uniform(0.6, 1.4), label))
            log_odds[(centres > onset) & (centres < truth[-1].offset), column] = random.uniform(-0.5, 3.5)
        drift = gaussian_filter1d(random.normal(size=len(centres)), 4)
        log_odds[:, column] += noise * drift / drift.std()
    log_odds[-75:] = -20
    late, early = (expit(log_odds + random.normal(0, noise, log_odds.shape)).astype(np.float32) for noise in (0.6, 0.4))
    stretch = Stretch("a", Clock(FRAME), 0, late, early if early_lead else None)
    return ScoreSet(CLASSES, [stretch], {"a": SECONDS}, 0 * late[0], FRAME, early_lead=early_lead), {"a": truth}


@pytest.mark.parametrize(
    ("member", "median_lengths", "hold_odds"),
    [
        (STREAMING, (5, 5, 15, 9), (3, 8, 5, 6.0)),
        (replace(STREAMING, kind="windowed", median_ahead=15, hold_odds=()), (11, 31, 31, 9), ()),
    ],
    ids=["streaming", "windowed"],
)
def test_the_smoothing_that_is_chosen(member, median_lengths, hold_odds):
    chosen = best_smoothing(*fixed_scores(0), member, Targets())
    assert (chosen.median_lengths, chosen.hold_odds) == (median_lengths, hold_odds)


@pytest.mark.parametrize(
    ("early_lead", "changes", "expected"),
    [
        (
            LEAD,
            {"steady": ("water",)},
            {
                "knock": (0.646, 0.504, 0.12, 0.09, 1.0),
                "dog": (0.769, 0.769, 0.13, 0.27, 1.0),
                "water": (0.574, 0.574, 0.4, 0.8, 0.015),
            },
        ),
        (
            0,
            {"precision": 0.97},
            {
                "knock": (0.646, 1.0, 0.12, 0.09, 1.0),
                "dog": (0.858, 1.0, 0.13, 0.27, 1.0),
                "water": (0.646, 1.0, 0.4, 0.8, 1.0),
            },
        ),
        (
            0,
            {"precision": 0.5, "lowest_threshold": 0.6},
            {
                "knock": (0.646, 1.0, 0.12, 0.09, 1.0),
                "dog": (0.858, 1.0, 0.13, 0.27, 1.0),
                "water": (0.646, 1.0, 0.4, 0.8, 1.0),
            },
        ),
    ],
    ids=["streaming", "precise", "with a lowest threshold"],
)
def test_the_decoder_settings_that_are_chosen(early_lead, changes, expected):
    decoder = best_decoders(*fixed_scores(early_lead), Targets(**changes))
    chosen = {
        label: (each.threshold, each.early_threshold, each.min_seconds, each.gap_seconds, each.lasting_release)
        for label, each in decoder.items()
    }
    assert chosen == expected


def test_with_a_cost_for_false_alarms_each_class_is_judged_on_its_own():
    scores, truth = fixed_scores(0)

    def thresholds(labels, **changes):
        own = {"a": [sound for sound in truth["a"] if sound.label in labels]}
        return {label: each.threshold for label, each in best_decoders(scores, own, Targets(**changes)).items()}

    cheap, dear = (thresholds(CLASSES, false_alarm_cost=cost) for cost in (1e-5, 1))
    assert cheap["dog"] < dear["dog"]
    assert thresholds(["dog"], false_alarm_cost=1) == {"dog": dear["dog"]}
    assert thresholds(["dog"], false_alarm_cost=1, least_recall=1)["dog"] < dear["dog"]
