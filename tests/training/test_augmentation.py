import math

import numpy as np
import pytest

from streamsed.evaluation.labels import Label
from streamsed.simulation.activity import active_spans
from streamsed.training.data import desed_augmentation as augmentation
from streamsed.training.data.desed import label_frames
from streamsed.training.optimiser import rate_at
from streamsed.training.recipe_files import load_recipe


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def batch():
    """Clip k has class k on in score frames 40 to 59, and its spectra show the same."""
    labels = np.zeros((4, 156, 4), np.float32)
    labels[range(4), 40:60, range(4)] = 1
    return labels.repeat(4, axis=1)[:, None].copy(), labels


def test_labels_roll_with_their_clips(batch, random):
    spectra, labels = batch
    augmentation.shift_frames(spectra, labels, 90, random)
    assert len({int(clip.sum(1).argmax()) for clip in labels}) > 2
    np.testing.assert_array_equal(spectra[:, 0, 3::4], labels)


def test_mixup_mixes_spectra_and_labels_alike(batch, random):
    spectra, labels = batch
    augmentation.mix_up(spectra, labels, 5.0, random)
    assert ((labels > 0.1) & (labels < 0.9)).any()
    np.testing.assert_allclose(spectra[:, 0, ::4], labels)
    np.testing.assert_allclose(labels[:, 50].sum(1), 1, atol=1e-6)


def test_one_span_is_masked_in_spectra_and_labels(random):
    widths = set()
    for _ in range(200):
        spectra, labels = np.ones((2, 1, 624, 3), np.float32), np.ones((2, 156, 3), np.float32)
        augmentation.mask_time(spectra, labels, (7, 30), random)
        np.testing.assert_array_equal(spectra[:, 0], labels.repeat(4, axis=1))
        widths.add(int((labels[0, :, 0] == 0).sum()))
    assert widths == set(range(7, 31))


def test_filter_augment_has_two_to_four_steps_with_shared_edges(random):
    counts = set()
    for _ in range(50):
        decibels = 20 * np.log10(augmentation.filter_gains(3, 128, (-4.5, 6), random)[:, 0, 0])
        edges = [np.flatnonzero(np.diff(row, prepend=99, append=99)).tolist() for row in decibels]
        assert edges[0] == edges[1] == edges[2]
        assert min(np.diff(edges[0])) >= 4
        assert -4.5 <= decibels.min() < decibels.max() <= 6
        counts.add(len(edges[0]) - 1)
    assert counts == {2, 3, 4}


def test_an_event_fills_every_frame_that_it_touches():
    labels = label_frames([Label(0.1, 0.2, "b"), Label(0, math.inf, "a")], ["a", "b"], 6, 0.064)
    assert labels.T.tolist() == [[1] * 6, [0, 1, 1, 1, 0, 0]]


def test_the_papers_rate_ramps_up_over_a_quarter_of_the_run_and_stays():
    rates = [rate_at(step, 200, load_recipe("desed/tfd").optimiser) for step in (0, 25, 50, 199)]
    assert rates == pytest.approx([1e-3 * math.exp(-5), 1e-3 * math.exp(-1.25), 1e-3, 1e-3])


def test_short_gaps_are_merged_and_short_sounds_lengthened(random):
    samples = random.normal(0, 1e-4, 48_000).astype(np.float32)
    for start, stop in [(0.32, 0.64), (0.8, 0.96), (1.92, 1.952)]:
        samples[round(start * 16_000) : round(stop * 16_000)] *= 1000
    np.testing.assert_allclose(active_spans(samples, 16_000), [[0.32, 0.96], [1.92, 2.17]])
