"""Replay and the threshold search, on synthetic scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.thresholds import with_threshold
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.recordings.replay import replay_events
from streamsed.recordings.score_set import ScoreSet, Stretch
from streamsed.tuning.search import THRESHOLDS, UNREGULARISED, search_thresholds
from tests.tuning.made_scores import CLASSES, FRAME, card_of, made_scores, made_truth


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
    found = search_thresholds(score_set, truth, start, objective, UNREGULARISED).decoder
    others = [found | {"cat": with_threshold(found["cat"], float(each))} for each in THRESHOLDS[10:45]]
    assert loss(found) < loss(start)
    assert loss(found) <= min(map(loss, others))
