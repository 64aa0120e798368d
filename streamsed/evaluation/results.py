"""Every metric in one object of plain data: what `evaluate --format json` prints and training saves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from streamsed.arrays import Doubles
from streamsed.errors import DataError
from streamsed.evaluation import event_metrics
from streamsed.evaluation.delays import median_delays
from streamsed.evaluation.event_metrics import EventCounts, Figures
from streamsed.evaluation.labels import ReportedEvent
from streamsed.evaluation.psds import NAMED_SETTINGS, PsdsCounts
from streamsed.evaluation.scores import DEFAULT_THRESHOLD, FrameScores, events_above, peak_scores
from streamsed.evaluation.timeline import SECONDS_PER_HOUR, SoundsByFile

FORMAT = 1
DEFAULT_RESAMPLES = 200
CONFIDENCE = 0.95
_COUNTS = ("true_events", "detections")


def evaluate(
    truth: SoundsByFile,
    classes: Sequence[str],
    *,
    scores: Mapping[str, FrameScores] | None = None,
    events: SoundsByFile | None = None,
    durations: Mapping[str, float] | None = None,
    resamples: int = DEFAULT_RESAMPLES,
) -> dict[str, Any]:
    """Scores `classes`, which name the columns of `scores`, in all the files of `truth`.

    Without `events`, they are the runs of scores above 0.5. Without `durations`, a file lasts as long as its scores.
    What cannot be told from the arguments, such as PSDS without scores, is None.
    """
    true_classes = {sound.label for sounds in truth.values() for sound in sounds}
    if scores is not None:
        if strays := truth.keys() ^ scores.keys():
            raise DataError(f"{min(strays)} must have both labels and scores")
        scores = {file: scores[file] for file in truth}
        durations = durations or {file: float(edges[-1] - edges[0]) for file, (edges, _) in scores.items()}
        if events is None:
            thresholds = dict.fromkeys(classes, DEFAULT_THRESHOLD)
            events = {file: events_above(table, thresholds) for file, table in scores.items()}
    if events is None:
        raise TypeError("evaluate() needs scores or events")
    event_counts = EventCounts(truth, events, classes, durations)
    psds_counts = {
        name: PsdsCounts(truth, scores, classes, settings, durations)
        for name, settings in NAMED_SETTINGS.items()
        if scores is not None and true_classes.intersection(classes)
    }

    def measure(weights: Doubles | None) -> list[dict[str, float]]:
        """A row for all classes together, then one for each."""
        rows = _rows(event_counts.figures(weights))
        for name, counts in psds_counts.items():
            psds = counts.psds(weights)
            for row, value in zip(rows, [psds.value, *map(psds.by_class.get, classes)], strict=True):
                row[name] = math.nan if value is None else value
        return rows

    # With one file every resample is the same, and an interval of no width would mislead.
    random, files = np.random.default_rng(0), len(truth)
    draws = [
        measure(np.bincount(random.integers(files, size=files), minlength=files).astype(np.float64))
        for _ in range(resamples if files > 1 else 0)
    ]
    reported = {file: [event for event in each if isinstance(event, ReportedEvent)] for file, each in events.items()}
    delays = _rows(median_delays(truth, reported, classes))
    overall, *by_class = (
        _to_plain(dict.fromkeys(NAMED_SETTINGS, math.nan) | row | delays[number], [draw[number] for draw in draws])
        for number, row in enumerate(measure(None))
    )
    if scores is not None:
        for figures, peaks in zip(by_class, peak_scores(truth, scores, classes), strict=True):
            figures["peak_scores"] = peaks
    return {
        "format": FORMAT,
        **overall,
        "hours": sum(durations[file] for file in truth) / SECONDS_PER_HOUR if durations else None,
        "classes": dict(zip(classes, by_class, strict=True)),
        "classes_without_events": [label for label in classes if label not in true_classes],
        "classes_unscored": sorted(true_classes.difference(classes)),
        "files_scored": list(truth),
        "files_missing": [],
        "files_unlabelled": [],
        "settings": {
            **{name: asdict(settings) for name, settings in NAMED_SETTINGS.items()},
            "collar_seconds": event_metrics.COLLAR_SECONDS,
            "collar_fraction": event_metrics.COLLAR_FRACTION,
            "intersection_fraction": event_metrics.INTERSECTION_FRACTION,
            "segment_seconds": event_metrics.SEGMENT_SECONDS,
            "resamples": len(draws),
            "confidence": CONFIDENCE,
        },
    }


def _rows(figures: Figures) -> list[dict[str, float]]:
    return [figures.overall, *figures.by_class.values()]


def _to_plain(row: Mapping[str, float], draws: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """The figures as JSON can hold them, with an interval over the resamples in which each is defined."""
    intervals = {}
    for name in row:
        values = [draw[name] for draw in draws if not math.isnan(draw.get(name, math.nan))]
        if values and name not in _COUNTS:
            intervals[name] = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    figures = {name: None if math.isnan(value) else value for name, value in row.items()}
    return {**figures, **{name: round(row[name]) for name in _COUNTS}, "intervals": intervals}
