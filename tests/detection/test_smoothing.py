import numpy as np
import pytest
from scipy.ndimage import median_filter

from streamsed.detection.smoothing import Smoothing, hold_scores


def test_each_class_has_its_own_median():
    scores, lengths = np.random.default_rng(0).random((40, 4), np.float32), [1, 3, 7, 11]
    expected = [median_filter(scores[:, k], length, mode="reflect") for k, length in enumerate(lengths)]
    np.testing.assert_array_equal(Smoothing(lengths, 15).smooth(scores), np.transpose(expected))


def test_a_long_median_trails_when_it_may_not_look_ahead():
    scores = np.random.default_rng(0).random((40, 2), np.float32)
    got = Smoothing([3, 9], 2).smooth(scores)
    assert got[20].tolist() == [np.median(scores[19:22, 0]), np.median(scores[14:23, 1])]


@pytest.mark.parametrize("frames", [1, 5, 7, 100])
def test_holding_equals_its_recurrence(frames):
    scores, last = np.random.default_rng(0).random((frames, 3), np.float32) ** 4, np.float32([0, 0.5, 1])
    for row, got in zip(scores, hold_scores(scores, last, 6.0), strict=True):
        odds = 6 * row / (1 - row)
        last = np.clip(last, row, odds / (1 + odds))
        np.testing.assert_allclose(got, last, atol=1e-6)
