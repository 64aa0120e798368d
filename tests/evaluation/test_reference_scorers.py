"""Our metrics against sed-scores-eval and sed-eval, on seeded random cases and on the bundled model's scores."""

import numpy as np
import pytest

from streamsed.evaluation.psds import NAMED_SETTINGS, PsdsSettings, psds
from streamsed.evaluation.results import evaluate
from streamsed.evaluation.scores import FrameScores
from support.metric_cases import NO_ORACLES, ORACLE_PYTHON, ask_reference, differences, random_case, write_case

pytestmark = pytest.mark.skipif(ORACLE_PYTHON is None, reason=NO_ORACLES)

CLASSES = ["alarm", "cat", "dog", "speech"]
OTHER_SETTINGS = {
    "strict": PsdsSettings(dtc=0.9, gtc=0.3, alpha_st=0.0, max_per_hour=2000),
    "cross": PsdsSettings(dtc=0.3, gtc=0.8, cttc=0.1, alpha_ct=1.0, alpha_st=0.5, max_per_hour=5000),
}
SHAPES = {
    "clips": {"files": 40},
    "equal scores": {"files": 30, "decimals": 1},
    "labels on frame edges": {"files": 30, "frame": 0.1, "label_step": 0.1, "decimals": 2},
    "crowded": {"files": 10, "events": 14},
    "long files": {"files": 3, "seconds": 120, "events": 70, "decimals": 2},
    "one file": {"files": 1, "seconds": 60, "events": 25},
    "a class without events": {"files": 25},
    "uneven frames": {"files": 25},
}


def make_case(seed, name):
    truth, scores = random_case(seed, classes=CLASSES, **SHAPES[name])
    if name == "a class without events":
        truth = {file: [event for event in events if event.label != "cat"] for file, events in truth.items()}
    if name == "uneven frames":
        random = np.random.default_rng(seed)
        for file, (edges, values) in scores.items():
            kept = np.flatnonzero(np.r_[True, random.random(len(values) - 1) < 0.6])
            scores[file] = FrameScores(np.r_[edges[kept], edges[-1]], values[kept])
    return truth, scores


@pytest.fixture(scope="module")
def answers(tmp_path_factory, recordings):
    cases = {name: make_case(seed, name) for seed, name in enumerate(SHAPES)}
    paths = [write_case(tmp_path_factory.mktemp("case"), *case, CLASSES) for case in cases.values()]
    cases["real"] = recordings / "truth.tsv", recordings / "scores"
    references = ask_reference([*paths, cases["real"]], NAMED_SETTINGS | OTHER_SETTINGS)  # once: they are slow to start
    return {name: (*case, reference) for (name, case), reference in zip(cases.items(), references, strict=True)}


@pytest.mark.parametrize("name", SHAPES)
def test_every_metric_agrees_overall_and_by_class(answers, name):
    truth, scores, reference = answers[name]
    result = evaluate(truth, CLASSES, scores=scores, resamples=0)
    for metric, settings in OTHER_SETTINGS.items():
        other = psds(truth, scores, CLASSES, settings)
        result[metric] = other.value
        for label, value in other.by_class.items():
            result["classes"][label][metric] = value
    gaps = differences(result, reference)
    assert len(gaps) == 9 * (1 + len(CLASSES) - len(result["classes_without_events"]))
    assert {key: gap for key, gap in gaps.items() if not gap < 1e-6} == {}
    assert all(0 < result[metric] < 1 for metric in NAMED_SETTINGS | OTHER_SETTINGS), (
        "the case is too easy or too hard to tell anything"
    )


def test_real_score_tables_agree(answers, evaluated):
    truth, scores, reference = answers["real"]
    figures = {metric: values for metric, values in reference["figures"].items() if metric not in OTHER_SETTINGS}
    result = evaluated(truth, "--scores", scores)
    assert all(gap < 1e-6 for gap in differences(result, {"figures": figures}).values())
    assert result["classes"]["speech"]["psds2"] > 0
