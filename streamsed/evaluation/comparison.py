"""Compares models over several runs of each: means, and by class a one-way ANOVA with Tukey's HSD."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy import stats

from streamsed.errors import DataError
from streamsed.evaluation.runs import RunFigures, TrainingRun

FORMAT = 1
ALPHA = 0.05


def _group_by_model(runs: Sequence[TrainingRun]) -> dict[str, list[TrainingRun]]:
    models: dict[str, list[TrainingRun]] = {}
    files, classes = set(runs[0].evaluation.files_scored), runs[0].evaluation.classes.keys()
    for run in runs:
        if set(run.evaluation.files_scored) != files or run.evaluation.classes.keys() != classes:
            raise DataError(f"{run.path} was scored on other files or classes than {runs[0].path}: compare them apart")
        for other in models.setdefault(run.name, []):
            if run.seed == other.seed or run.parameters != other.parameters:
                clash = "the same seed" if run.seed == other.seed else "different sizes"
                raise DataError(
                    f"{other.path} and {run.path} are both {run.name!r} with {clash}: "
                    "give runs of one recipe different seeds, and different recipes different names"
                )
        models[run.name].append(run)
    return models


def _values(figures: Sequence[RunFigures], metric: str) -> list[float]:
    return [value for each in figures if (value := getattr(each, metric)) is not None]


def _summarise(values: Sequence[float]) -> dict[str, float | None]:
    return {
        "mean": fmean(values) if values else None,
        "deviation": stdev(values) if len(values) > 1 else None,
        "max": max(values, default=None),
    }


def _order(names: Sequence[str], differing: set[tuple[str, str]]) -> str:
    """The names, which come from the lowest mean to the highest, joined as in `a = b <= c < d`."""
    apart = {name: {other for other in names if {(name, other), (other, name)} & differing} for name in names}
    text = names[0]
    for low, high in pairwise(names):
        text += f" {'<' if high in apart[low] else '=' if apart[low] == apart[high] else '<='} {high}"
    return text


def compute_significance(groups: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Tests the groups that have two values or more. Tukey's p counts only where the ANOVA finds a difference."""
    means = {name: fmean(values) if values else None for name, values in groups.items()}
    names = sorted((name for name, values in groups.items() if len(values) > 1), key=lambda name: fmean(groups[name]))
    if len(names) < 2:
        return {"means": means, "anova_f": None, "anova_p": None, "pairs": [], "order": None}
    samples = [np.array(groups[name]) for name in names]
    pairs = list(combinations(range(len(names)), 2))
    if not any(np.ptp(sample) for sample in samples):  # as when no run ever detects a class: there is no F
        anova_f = anova_p = None
        p_values = [float(samples[low][0] == samples[high][0]) for low, high in pairs]
    else:
        anova_f, anova_p = map(float, stats.f_oneway(*samples))
        every_p = stats.tukey_hsd(*samples).pvalue
        p_values = [float(every_p[pair]) for pair in pairs]
    tested = {(names[low], names[high]): p for (low, high), p in zip(pairs, p_values, strict=True)}
    differing = {pair for pair, p in tested.items() if p < ALPHA and (anova_p or 0) < ALPHA}
    return {
        "means": means,
        "anova_f": anova_f,
        "anova_p": anova_p,
        "pairs": [{"lower": low, "higher": high, "p": p} for (low, high), p in tested.items()],
        "order": _order(names, differing),
    }


def compare(runs: Sequence[TrainingRun], metric: str) -> dict[str, Any]:
    """What `compare --format json` prints. Runs of one name are one model; `metric` is the one that is tested."""
    models = _group_by_model(runs)
    results = {name: [run.evaluation for run in each] for name, each in models.items()}
    return {
        "format": FORMAT,
        "metric": metric,
        "alpha": ALPHA,
        "models": {
            name: {
                "seeds": [run.seed for run in each],
                "parameters": each[0].parameters,
                "steps": round(fmean(run.steps for run in each)),
                **{figure: _summarise(_values(results[name], figure)) for figure in RunFigures.model_fields},
            }
            for name, each in models.items()
        },
        "overall": compute_significance({name: _values(each, metric) for name, each in results.items()}),
        "classes": {
            label: compute_significance(
                {name: _values([result.classes[label] for result in each], metric) for name, each in results.items()}
            )
            for label in runs[0].evaluation.classes
        },
    }
