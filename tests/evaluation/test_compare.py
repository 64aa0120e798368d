import json

import pytest
from scipy import stats

from streamsed.evaluation.comparison import compute_significance
from streamsed.evaluation.results import evaluate
from support.metric_cases import random_case

CLASSES = ["cat", "dog"]
TRUTH, SCORES = random_case(0, files=6, classes=CLASSES)
DOG_F1 = {"crnn": [0.30, 0.31, 0.32], "fdy": [0.40, 0.42, 0.41], "tfd": [0.41, 0.43, 0.42]}


@pytest.fixture
def runs(tmp_path):
    result = evaluate(TRUTH, CLASSES, scores=SCORES, resamples=0)
    for name, values in DOG_F1.items():
        for seed, value in enumerate(values):
            result["psds1"] = result["classes"]["dog"]["collar_f1"] = value
            run = {"format": 1, "name": name, "seed": seed, "parameters": 4_427_956, "steps": 9, "evaluation": result}
            (tmp_path / f"{name}-{seed}").mkdir()
            (tmp_path / f"{name}-{seed}/metrics.json").write_text(json.dumps(run))
    return tmp_path


def test_runs_of_one_name_are_one_model(runs, command):
    result = json.loads(command("compare", runs, runs / "tfd-0", "--format", "json").out)
    assert result["models"]["tfd"]["seeds"] == [0, 1, 2]
    assert result["models"]["tfd"]["psds1"] == pytest.approx({"mean": 0.42, "deviation": 0.01, "max": 0.43})
    dog, cat = result["classes"]["dog"], result["classes"]["cat"]
    assert dog["anova_f"] == pytest.approx(111)  # 3 * 0.0037 between, over 0.0001 within
    assert dog["order"] == "crnn < fdy = tfd"
    assert (cat["anova_p"], cat["order"]) == (None, "crnn = fdy = tfd")


def test_tukey_for_two_models_is_the_t_test():
    low, high = [0.3, 0.34, 0.31], [0.33, 0.38, 0.36, 0.35]
    result = compute_significance({"high": high, "low": low, "once": [0.9]})
    p = stats.ttest_ind(low, high).pvalue
    assert result["anova_p"] == pytest.approx(p)
    assert result["pairs"] == [{"lower": "low", "higher": "high", "p": pytest.approx(p, abs=1e-6)}]


def test_a_model_between_two_that_differ():
    groups = {name: [mean - 1, mean, mean + 1] for name, mean in {"c": 4, "a": 0, "b": 2}.items()}
    assert compute_significance(groups)["order"] == "a <= b <= c"


def test_markdown(runs, command):
    lines = command("compare", runs, "--format", "markdown").out.splitlines()
    rows = {cells[0]: cells[1:] for line in lines if (cells := [cell.strip() for cell in line.split("|")[1:-1]])}
    assert rows["tfd"][:5] == ["3", "4.428", "9", "0.430", "0.420 (0.010)"]
    assert rows["dog"] == ["0.310", "0.410", "0.420", "1.8e-05", "crnn < fdy = tfd"]


def test_single_runs_get_tables_but_no_test(runs, command):
    done = command("compare", runs / "crnn-0", runs / "tfd-0")
    assert ["dog", "0.300", "0.410"] in [line.split() for line in done.out.splitlines()]
    assert "need two or more runs" in done.out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{"format": 1, "name"', '{"format": 2, "name"', "has format 2"),
        ('"seed": 1', '"seed": 0', "the same seed"),
        ("4427956", "5", "different sizes"),
        ("Y0_", "Z0_", "scored on other files"),
        ('"steps": 9, ', "", "steps: Field required"),
        ("}}", "", "is not a result"),
    ],
)
def test_a_run_that_cannot_be_compared_is_named(runs, command, old, new, message):
    path = runs / "fdy-1/metrics.json"
    path.write_text(path.read_text().replace(old, new))
    done = command("compare", runs)
    assert (done.status, done.error.count("\n")) == (1, 1)
    assert str(path) in done.error
    assert message in done.error


def test_an_unfinished_run_is_named(tmp_path, command):
    assert "holds no metrics.json" in command("compare", tmp_path).error
