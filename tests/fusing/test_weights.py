"""The weights and thresholds of a fusion, on synthetic scores."""

from dataclasses import replace

import numpy as np
import pytest

from streamsed.detection.fusion import member_shares
from streamsed.fusing.fitting import FitProblem, fit_alone, fit_together, split_files
from tests.tuning.made_scores import CLASSES, card_of, made_scores, made_truth


def test_a_fusion_beats_each_member_on_files_held_out():
    """One member is good but inflated. Two are weak, never score near 0 or 1, and have finer frames."""
    truth = made_truth(40)
    score_sets = [
        made_scores(truth, 1.6, 1, offset=1.1),
        *(made_scores(truth, 2.6, seed, floor=0.1, frame=0.02) for seed in (2, 3)),
    ]
    fitted_on, held_out = split_files(truth, 0.5, CLASSES)
    cards, problem = list(map(card_of, score_sets)), FitProblem(fitted_on, CLASSES)
    fused = fit_together(cards, score_sets, problem)
    alone = [
        fit_alone(card, [score_set], problem).figures(held_out)
        for card, score_set in zip(cards, score_sets, strict=True)
    ]
    assert (len(fitted_on), len(held_out), len(fitted_on.keys() & held_out.keys())) == (20, 20, 0)
    assert fused.figures(held_out).overall["segment_er"] < min(each.overall["segment_er"] for each in alone) - 0.02
    by_mse = fit_together(cards, score_sets, replace(problem, weightings=["mse"]))
    products = [member.weight * mse for member, mse in zip(by_mse.card.members, by_mse.mse, strict=True)]
    assert products == pytest.approx([products[0]] * 3, rel=1e-4)


def test_a_fused_model_counts_as_one_member_in_every_class():
    truth = made_truth(6)
    score_sets = [made_scores(truth, 1, 1), made_scores(truth, 2, 2, ("cat",)), made_scores(truth, 1.5, 3)]
    problem = FitProblem(truth, CLASSES)
    inner = fit_together(list(map(card_of, score_sets[:2])), score_sets[:2], problem).card
    outer = fit_together([inner, card_of(score_sets[2])], score_sets, problem)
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
    problem = FitProblem(without_knocks, CLASSES)
    for fit in (fit_alone(cards[0], score_sets[:1], problem), fit_together(cards, score_sets, problem)):
        assert fit.score_set.silence[1] == 0
        assert fit.card.decoder["cat"].threshold < 0.5 == fit.card.decoder["knock"].threshold
        assert (fit.score_set.silence < [each.release for each in fit.card.decoder.values()]).all()
