"""Replay, the threshold search and the weights, on scores that are made up."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.fusion import member_shares
from streamsed.detection.model import load_model
from streamsed.detection.thresholds import with_threshold
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.recordings.replay import replay_events
from streamsed.recordings.score_set import ScoreSet, Stretch
from streamsed.tuning.fitting import Task, fit_alone, fit_together, split
from streamsed.tuning.search import LITERAL, THRESHOLDS, best_thresholds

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


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from([0, 0.05, 0.3, 0.5, 0.9]), min_size=2, max_size=60), min_size=1, max_size=3),
    st.builds(
        DecoderSettings,
        release_odds=st.sampled_from([1.0, 3.0]),
        min_seconds=st.sampled_from([0, 0.12]),
        gap_seconds=st.sampled_from([0, 0.04, 0.12]),
        early_threshold=st.just(0.6),
        lasting_release=st.sampled_from([1.0, 1.0, 0.02]),
        lasting_seconds=st.just(0.2),
    ),
    st.sampled_from([0, 0, 3]),
)
def test_a_replay_gives_the_decoder_s_events(files, decoding, lead):
    stretches, expected = [], {}
    for number, scores in enumerate(files):
        late, clock = np.float32(scores)[:, None], Clock(FRAME, 0, (len(scores) - 0.3) * FRAME)
        early = late[::-1] * (np.arange(len(late)) >= lead)[:, None] if lead else None
        decoder, ahead = Decoder({"dog": decoding}, clock, lead), np.roll(early, -lead, axis=0) if lead else None
        events = [event for _, event in decoder.push(late, ahead, np.zeros(len(late), np.float32))] + decoder.flush()
        expected[f"{number}"] = [Label(each.onset, each.offset, "dog") for each in events if each.offset is not None]
        stretches.append(Stretch(f"{number}", clock, 0, late, early))
    durations = {stretch.file: stretch.clock.duration_seconds for stretch in stretches}
    assert replay_events(ScoreSet(("dog",), stretches, durations, np.zeros(1), FRAME), {"dog": decoding}) == expected


@pytest.mark.parametrize(("objective", "metric", "sign"), [("er", "segment_er", 1), ("f1", "segment_f1", -1)])
def test_no_change_of_one_threshold_beats_the_literal_search(objective, metric, sign):
    truth = made_truth(6)
    score_set = made_scores(truth, 1.8, seed=1)

    def loss(decoder):
        return sign * event_figures(truth, replay_events(score_set, decoder), CLASSES).overall[metric]

    start = card_of(score_set).decoder
    found = best_thresholds(score_set, truth, start, objective, LITERAL).decoder
    others = [found | {"cat": with_threshold(found["cat"], float(each))} for each in THRESHOLDS[10:45]]
    assert loss(found) < loss(start)
    assert loss(found) <= min(map(loss, others))


def test_a_fusion_beats_each_member_on_files_held_out():
    """One member is good but inflated. Two are weak, never score near 0 or 1, and have finer frames."""
    truth = made_truth(40)
    score_sets = [
        made_scores(truth, 1.6, 1, offset=1.1),
        *(made_scores(truth, 2.6, seed, floor=0.1, frame=0.02) for seed in (2, 3)),
    ]
    fitted_on, held_out = split(truth, 0.5, CLASSES)
    cards, task = list(map(card_of, score_sets)), Task(fitted_on, CLASSES)
    fused = fit_together(cards, score_sets, task)
    alone = [
        fit_alone(card, [score_set], task).figures(held_out) for card, score_set in zip(cards, score_sets, strict=True)
    ]
    assert (len(fitted_on), len(held_out), len(fitted_on.keys() & held_out.keys())) == (20, 20, 0)
    assert fused.figures(held_out).overall["segment_er"] < min(each.overall["segment_er"] for each in alone) - 0.02
    by_mse = fit_together(cards, score_sets, replace(task, weightings=["mse"]))
    products = [member.weight * mse for member, mse in zip(by_mse.card.members, by_mse.mse, strict=True)]
    assert products == pytest.approx([products[0]] * 3, rel=1e-4)


def test_a_fused_model_counts_as_one_member_in_every_class():
    truth = made_truth(6)
    score_sets = [made_scores(truth, 1, 1), made_scores(truth, 2, 2, ("cat",)), made_scores(truth, 1.5, 3)]
    task = Task(truth, CLASSES)
    inner = fit_together(list(map(card_of, score_sets[:2])), score_sets[:2], task).card
    outer = fit_together([inner, card_of(score_sets[2])], score_sets, task)
    assert len(outer.mse) == 2
    for got, own in zip(member_shares(outer.card.members), member_shares(inner.members), strict=False):
        assert got == pytest.approx({label: outer.weight(0) * share for label, share in own.items()}, abs=1e-5)


def test_silence_stays_under_every_release_level():
    truth = made_truth(6)
    score_sets = [
        replace(made_scores(truth, 1, seed, offset=-1.0), silence=np.float32([0.6, 0, 0.3])) for seed in (1, 2)
    ]
    cards = list(map(card_of, score_sets))
    without_knocks = {file: [each for each in sounds if each.label != "knock"] for file, sounds in truth.items()}
    task = Task(without_knocks, CLASSES)
    for fit in (fit_alone(cards[0], score_sets[:1], task), fit_together(cards, score_sets, task)):
        assert fit.score_set.silence[1] == 0
        assert fit.card.decoder["cat"].threshold < 0.5 == fit.card.decoder["knock"].threshold
        assert (fit.score_set.silence < [each.release for each in fit.card.decoder.values()]).all()
