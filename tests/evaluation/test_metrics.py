"""Cases small enough to check by hand, and properties that the metrics must have."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.detection.events import Event
from streamsed.errors import DataError
from streamsed.evaluation.delays import median_delays
from streamsed.evaluation.event_metrics import EventCounts, event_figures
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.psds import PSDS1, PSDS2, PsdsCounts, PsdsSettings, psds
from streamsed.evaluation.results import evaluate
from streamsed.evaluation.scores import FrameScores, events_above
from support.metric_cases import random_case

CLASSES = ["cat", "dog", "speech"]


def seconds_of(*scores):
    return FrameScores(np.arange(len(scores) + 1.0), np.array(scores, float).reshape(-1, 1))


def dogs(*spans):
    return {"a": [Label(onset, offset, "dog") for onset, offset in spans]}


def test_psds_by_hand():
    # One event is found for nothing, and the other for one false alarm, which in this file is 40 an hour.
    scores = {"a": seconds_of(0, 0.9, 0, 0.7, 0, 0.5, 0)}
    result = psds(dogs((1, 2), (5, 6)), scores, ["dog"], PSDS1, {"a": 90})
    assert result.roc.per_hour.tolist() == pytest.approx([0, 40])
    assert result.value == result.by_class["dog"] == pytest.approx(0.4 * 0.5 + 0.6 * 1)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=70),
    st.sets(st.integers(0, 140), min_size=2, max_size=16),
    st.sampled_from([0.1, 0.5, 0.75, 1.0]),
    st.sampled_from([0.1, 0.5, 0.75, 1.0]),
)
def test_the_sweep_equals_trying_every_threshold(levels, marks, dtc, gtc):
    times = sorted(mark / 2 for mark in marks)
    truth, table = dogs(*zip(times[::2], times[1::2], strict=False)), seconds_of(*levels)

    def is_covered(event, others, fraction):
        overlap = sum(max(0, min(event.offset, other.offset) - max(event.onset, other.onset)) for other in others)
        return overlap >= fraction * (event.offset - event.onset) - 1e-9

    points = []
    for threshold in range(-1, 6):
        detections = events_above(table, {"dog": threshold})
        passing = [event for event in detections if is_covered(event, truth["a"], dtc)]
        recall = np.mean([is_covered(event, passing, gtc) for event in truth["a"]])
        points.append((len(detections) - len(passing), recall))
    expected = np.mean([max(recall for false, recall in points if false <= allowed) for allowed in range(8)])
    result = psds(truth, {"a": table}, ["dog"], PsdsSettings(dtc, gtc, max_per_hour=8), {"a": 3600})
    assert result.value == pytest.approx(expected)


def test_psds_depends_on_the_order_of_scores_alone_and_not_on_how_frames_are_cut():
    truth, scores = random_case(1, files=20, classes=CLASSES)
    halved = {
        file: FrameScores(np.linspace(0, edges[-1], 2 * len(values) + 1), np.repeat(5 * values - 3, 2, axis=0))
        for file, (edges, values) in reversed(scores.items())
    }
    assert psds(truth, halved, CLASSES, PSDS2).value == pytest.approx(psds(truth, scores, CLASSES, PSDS2).value)


def test_a_weighted_file_counts_as_its_copies():
    truth, scores = random_case(2, files=12, classes=CLASSES)
    weights = np.random.default_rng(0).integers(0, 4, 12).astype(float)
    copies = {f"{copy}{file}": file for file, weight in zip(truth, weights, strict=True) for copy in range(int(weight))}
    copied_scores = {copy: scores[file] for copy, file in copies.items()}
    expected = evaluate(
        {copy: truth[file] for copy, file in copies.items()}, CLASSES, scores=copied_scores, resamples=0
    )
    events = {file: events_above(table, dict.fromkeys(CLASSES, 0.5)) for file, table in scores.items()}
    figures = EventCounts(truth, events, CLASSES, dict.fromkeys(truth, 9.984)).figures(weights).overall
    figures["psds2"] = PsdsCounts(truth, scores, CLASSES, PSDS2).psds(weights).value
    assert figures == pytest.approx({name: expected[name] for name in figures})


def test_an_interval_is_as_wide_as_a_binomial_s_and_repeatable():
    truth = {str(file): [Label(1, 2, "dog")] for file in range(400)}
    events = dict(list(truth.items())[:200])
    result = evaluate(truth, ["dog"], events=events, resamples=600)
    assert result["intervals"]["overlap_recall"] == pytest.approx([0.5 - 0.049, 0.5 + 0.049], abs=0.008)
    assert result["classes"]["dog"]["intervals"] == result["intervals"]
    assert evaluate(truth, ["dog"], events=events, resamples=600) == result


def test_what_is_undefined_is_none_and_the_result_is_plain_json():
    truth = {**dogs((1, 2)), "b": [], "c": [Label(0, 1, "owl")]}
    table = FrameScores(np.arange(4.0), np.array([[0, 0], [0.9, 0.9], [0, 0]], np.float32))
    scores = {"a": table, "b": table, "c": FrameScores(np.zeros(1), np.zeros((0, 2)))}
    result = json.loads(json.dumps(evaluate(truth, ["cat", "dog"], scores=scores, resamples=50), allow_nan=False))
    cat, dog = result["classes"].values()
    assert (cat["psds1"], cat["collar_f1"], cat["overlap_recall"], cat["detections"]) == (None, None, None, 2)
    assert result["collar_f1"] == dog["collar_f1"] == pytest.approx(2 / 3)
    assert result["false_alarms_per_hour"] == pytest.approx(3 * 3600 / 6)
    assert (result["classes_without_events"], result["classes_unscored"]) == (["cat"], ["owl"])


def test_one_file_has_no_intervals():
    assert evaluate(dogs((1, 2)), ["dog"], events=dogs((1, 2)))["intervals"] == {}


def test_any_overlap_figures():
    truth = dogs((1, 5), (7, 8), (10, 11))
    events = dogs((0.5, 2), (3, 4), (7.9, 9), (11, 12))  # the last only touches
    figures = event_figures(truth, events, ["dog"], {"a": 1800}).overall
    assert figures["overlap_precision"] == 3 / 4
    assert figures["overlap_recall"] == 2 / 3
    assert figures["detections_per_event"] == 3 / 2
    assert figures["false_alarms_per_hour"] == 2


def test_overlapping_labels_are_one_event_and_open_events_are_ignored():
    events = {"a": [Event("dog", 1, None, 0.9, -20), Event("dog", 1, 5, 0.9, -20)]}
    figures = event_figures(dogs((1, 3), (2, 4), (4, 5)), events, ["dog"]).overall
    assert (figures["true_events"], figures["detections"], figures["collar_f1"]) == (1, 1, 1)
    assert math.isnan(figures["false_alarms_per_hour"])


@pytest.mark.parametrize(("event", "f1"), [((0.8, 11.6), 1), ((0.4, 8.6), 1), ((0.801, 10.6), 0), ((0.6, 12.601), 0)])
def test_the_collar_includes_its_edge(event, f1):
    assert event_figures(dogs((0.6, 10.6)), dogs(event), ["dog"]).overall["collar_f1"] == f1


def test_collar_matching_is_the_best_one():
    # The first detection fits both true events, and the second fits only the later.
    figures = event_figures(dogs((1.0, 1.1), (1.15, 1.25)), dogs((1.12, 1.2), (1.3, 1.4)), ["dog"]).overall
    assert figures["collar_f1"] == 1


def test_delays_run_to_the_first_onset_and_the_last_offset():
    events = [(1.1, 2, 1.5, 2.5), (3, 5.1, 3.5, 5.7), (7, 8, 7.3, 8.4), (20, 21, 20.1, 21.1), (30, 31, 30.4, 31.9)]
    reported = {"a": [ReportedEvent(onset, offset, "dog", *times) for onset, offset, *times in events]}
    delays = median_delays(dogs((1, 5), (7, 8), (10, 11), (30, 31)), reported, ["cat", "dog"])
    assert delays.overall == delays.by_class["dog"] == {"onset_delay_seconds": 0.4, "offset_delay_seconds": 0.7}
    assert math.isnan(delays.by_class["cat"]["onset_delay_seconds"])


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(DataError, match="NaN"):
        psds(dogs((1, 2)), {"a": seconds_of(0, np.nan, 0)}, ["dog"])
