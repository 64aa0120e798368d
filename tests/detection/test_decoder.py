from dataclasses import replace

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.thresholds import with_threshold

SCORES = {"_": 0.0, ".": 0.1, "-": 0.4, "#": 0.9}
SETTINGS = DecoderSettings(
    threshold=0.5,
    release_odds=2,
    early_threshold=0.8,
    min_seconds=2,
    gap_seconds=1,
    lasting_release=0.05,
    lasting_seconds=4,
)
LEAD = 3


def decoded(scores, early_scores, settings, cuts=()):
    levels = -np.abs(np.arange(len(scores), dtype=np.float32) - 9)
    decoder = Decoder({"dog": settings}, Clock(1.0), LEAD)
    pieces = zip(
        *(np.split(each, sorted(cuts)) for each in (scores[:, None], early_scores[:, None], levels)), strict=True
    )
    decided = [each for piece in pieces for each in decoder.push(*piece)]
    return decided + [(len(scores), event) for event in decoder.flush()]


def decode(late, early=None, cuts=()):
    """Frames are a second long, and drawn as nothing (_), faint (.), over the release level (-) or threshold (#).

    An early score is about the frame LEAD further on.
    """
    lines = (np.float32([SCORES[mark] for mark in line]) for line in (late, early or "_" * len(late)))
    return decoded(*lines, SETTINGS, cuts)


def times(*lines):
    return [(frame, event.onset, event.offset) for frame, event in decode(*lines)]


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("_###____", [(2, 1, None), (5, 1, 4)]),
        ("_--#--___", [(3, 1, None), (7, 1, 6)]),  # hysteresis, at both ends
        ("_-----__", []),  # never sure
        ("_#______", []),  # too short
        ("_##_##___", [(2, 1, None), (7, 1, 6)]),  # a gap is closed
        ("_##__##__", [(2, 1, None), (4, 1, 3), (6, 5, None), (8, 5, 7)]),
        ("###....._", [(1, 0, None), (4, 0, 3)]),
        ("####..._..__...", [(1, 0, None), (11, 0, 10)]),  # once it has lasted, a faint score keeps it going
        ("###", [(1, 0, None), (3, 0, 3)]),
    ],
)
def test_events_from_scores(late, expected):
    assert times(late) == expected


def test_an_early_onset_comes_first_and_is_then_refined():
    assert times("___####___", "_###______") == [(1, 4, None), (8, 3, 7)]


def test_an_early_onset_that_is_not_borne_out_is_still_closed():
    assert times("__________", "_##_______") == [(1, 4, None), (7, 4, 6)]


@pytest.mark.parametrize(("late", "early_only"), [("__________", True), ("___---____", True), ("___-#-____", False)])
def test_an_offset_says_whether_only_the_early_head_raised_the_event(late, early_only):
    assert [event.early_only for _, event in decode(late, "_##_______")] == [False, early_only]


def test_an_early_onset_outlives_a_faint_run_before_it():
    assert times("-_________", "#_________") == [(0, 0, None), (5, 3, 4)]


def test_runs_are_listed_until_they_end_whether_or_not_they_are_events():
    decoder, listed = Decoder({"dog": SETTINGS}, Clock(1.0, start_seconds=10)), []
    for mark in "_-__##__":
        decoder.push(np.float32([[SCORES[mark]]]), None, np.zeros(1, np.float32))
        listed.append(decoder.list_run_onsets())
    assert listed == [[], [11], [11], [], [14], [14], [14], []]


@pytest.mark.parametrize("late", [0.0, 0.8], ids=["alone", "beside a late score over the release level"])
def test_an_early_onset_never_reports_a_score_under_the_threshold(late):
    settings = DecoderSettings(threshold=0.9, early_threshold=0.6)
    scores = []
    for early in (0.61, 0.8, 1.0):
        decoder = Decoder({"dog": settings}, Clock(1.0), LEAD)
        ((_, onset),) = decoder.push(np.float32([[late]]), np.float32([[early]]), np.zeros(1, np.float32))
        scores.append([onset.score, decoder.flush()[0].score])
    np.testing.assert_allclose(scores, [[0.9025] * 2, [0.95] * 2, [1.0] * 2], atol=1e-6)


@given(
    st.lists(st.sampled_from([a + b for a in SCORES for b in "__#"] + ["__"] * 6), min_size=1, max_size=40), st.data()
)
def test_the_events_do_not_depend_on_the_calls(frames, data):
    late, early = ("".join(line) for line in zip(*frames, strict=True))
    decided = decode(late, early)
    assert decode(late, early, data.draw(st.lists(st.integers(0, len(late))))) == decided
    assert decode(late, early, range(len(late))) == decided
    assert [event.offset is None for _, event in decided] == [True, False] * (len(decided) // 2)
    edges = [edge for _, event in decided[1::2] for edge in (event.onset, event.offset)]
    assert edges == sorted(edges)


@pytest.mark.parametrize(("early", "expected"), [(0.8, 12 / 13), (0.2, 3 / 7), (1.0, 1.0)])
def test_the_early_threshold_s_odds_follow_a_chosen_threshold_s(early, expected):
    tuned = DecoderSettings(threshold=0.5, early_threshold=early)
    assert with_threshold(tuned, 0.5) == tuned
    assert with_threshold(tuned, 0.75).early_threshold == pytest.approx(expected)
    assert with_threshold(tuned, 1.0).early_threshold == 1


LEVELS = st.sampled_from([0, 0, 0.02, 0.1, 0.3, 0.46, 0.495, 0.6, 0.9])


@hypothesis.settings(max_examples=300)
@given(
    st.lists(st.tuples(LEVELS, LEVELS), min_size=1, max_size=40),
    st.sampled_from([0.45, 0.5, 0.8, 1.0]),
    st.lists(st.sampled_from([0, 0.05, 0.2, 0.4, 0.49, 0.5, 0.51, 0.7, 0.95, 1]), min_size=2, max_size=2),
)
def test_a_lower_threshold_never_finds_less(frames, early_threshold, thresholds):
    tuned = replace(SETTINGS, early_threshold=early_threshold)

    def covered(threshold):
        events = [event for _, event in decoded(*np.float32(frames).T, with_threshold(tuned, threshold))]
        return {second for each in events if each.offset for second in range(int(each.onset), int(each.offset))}

    assert covered(min(thresholds)) >= covered(max(thresholds))
