"""The polyphonic sound detection score (Bilen et al. 2020), exact over all thresholds (Ebbers et al. 2022)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Doubles
from streamsed.errors import DataError
from streamsed.evaluation.scores import FrameScores
from streamsed.evaluation.threshold_sweep import Sweep
from streamsed.evaluation.timeline import (
    SECONDS_PER_HOUR,
    TICKS_PER_FILE,
    TICKS_PER_SECOND,
    Ints,
    SoundsByFile,
    Spans,
    spans_by_label,
    to_ticks,
)


@dataclass(frozen=True)
class PsdsSettings:
    dtc: float  # a detection passes when true events of its class cover this fraction of it
    gtc: float  # a true event is found when passing detections cover this fraction of it
    cttc: float = 0.3  # a false one is also a cross-trigger on each other class that covers this fraction of it
    alpha_ct: float = 0.0  # the weight of cross-triggers
    alpha_st: float = 1.0  # the weight of the spread between classes
    max_per_hour: float = 100.0


PSDS1 = PsdsSettings(dtc=0.7, gtc=0.7)
PSDS2 = PsdsSettings(dtc=0.1, gtc=0.1, cttc=0.3, alpha_ct=0.5)
NAMED_SETTINGS = {"psds1": PSDS1, "psds2": PSDS2}


@dataclass(frozen=True)
class Roc:
    """A staircase: from each rate of false positives up to the next, the best recall to be had."""

    per_hour: Doubles
    recalls: Doubles

    def at(self, per_hour: Doubles) -> Doubles:
        return self.recalls[np.searchsorted(self.per_hour, per_hour, "right") - 1]

    def mean_up_to(self, max_per_hour: float) -> float:
        return float(np.diff(self.per_hour, append=max_per_hour) @ self.recalls / max_per_hour)


@dataclass(frozen=True)
class Psds:
    value: float
    by_class: dict[str, float]
    roc: Roc
    roc_by_class: dict[str, Roc]


@dataclass(frozen=True)
class _Changes:
    """How one class's counts change as the threshold falls: a row for each change, highest score first."""

    files: Ints
    kinds: Ints  # _FOUND, _FALSE, or _CROSS plus the number of the other class
    amounts: Doubles
    ends: Ints  # the last row of each distinct score


_FOUND, _FALSE, _CROSS = range(3)


def _count_changes(sweep: Sweep, truths: Sequence[Spans], own: int, settings: PsdsSettings) -> _Changes:
    passing = truths[own].covers(sweep.detections, settings.dtc)
    false = np.flatnonzero(~passing & (sweep.detections.lengths > 0))
    by_kind = {_FOUND: sweep.found_changes(truths[own], passing, settings.gtc), _FALSE: sweep.changes(false)}
    if settings.alpha_ct:
        false_files = sweep.detections.files[false]
        for other, truth in enumerate(truths):
            if other != own:
                nearby = false[np.isin(false_files, truth.files, kind="table")]
                by_kind[_CROSS + other] = sweep.changes(nearby[truth.covers(sweep.detections[nearby], settings.cttc)])
    frames = np.concatenate([frames for frames, _ in by_kind.values()])
    amounts = np.concatenate([amounts for _, amounts in by_kind.values()])
    kinds = np.repeat(list(by_kind), [len(frames) for frames, _ in by_kind.values()])
    scores = sweep.scores[frames]
    order = np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)]
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    return _Changes(sweep.times[frames[order]] // TICKS_PER_FILE, kinds[order], amounts[order], ends)


def _sweeps(scores: Mapping[str, FrameScores], columns: Sequence[int]) -> Iterator[Sweep]:
    # A file's last edge is the onset of the frame that parts it from the next file.
    times = np.concatenate([[0.0], *(edges for edges, _ in scores.values())])
    sizes = [len(edges) for edges, _ in scores.values()]
    ticks = to_ticks(times, np.r_[0, np.repeat(np.arange(len(sizes)), sizes)])
    is_frame = np.ones(len(ticks), bool)
    is_frame[np.cumsum([0, *sizes])] = False
    for column in columns:
        values = np.full(len(ticks), -np.inf)
        values[is_frame] = np.concatenate([table[:, column] for _, table in scores.values()])
        if not np.isfinite(values[is_frame]).all():
            raise DataError("the scores hold NaN or infinity: the model that made them has diverged")
        yield Sweep.of(values, ticks)


class PsdsCounts:
    """What every file adds to the counts at every threshold, from which any weighting of the files is quick."""

    def __init__(
        self,
        truth: SoundsByFile,
        scores: Mapping[str, FrameScores],
        classes: Sequence[str],
        settings: PsdsSettings,
        durations: Mapping[str, float] | None = None,
    ) -> None:
        spans = spans_by_label(truth, scores)
        columns = [column for column, label in enumerate(classes) if spans[label]]
        if not columns:
            raise DataError("the scored files have no true event of any scored class, so there is no PSDS")
        self._settings, self._classes = settings, [classes[column] for column in columns]
        truths = [spans[label] for label in self._classes]
        seconds = [
            edges[-1] - edges[0] if durations is None else durations[file] for file, (edges, _) in scores.items()
        ]
        self._hours = np.array(seconds) / SECONDS_PER_HOUR
        self._events = np.array([truth.sum_by_file(len(scores)) for truth in truths])
        event_ticks = np.array([truth.sum_by_file(len(scores), truth.lengths) for truth in truths])
        self._event_hours = event_ticks / TICKS_PER_SECOND / SECONDS_PER_HOUR
        self._changes = [
            _count_changes(sweep, truths, own, settings) for own, sweep in enumerate(_sweeps(scores, columns))
        ]

    def psds(self, weights: Doubles | None = None) -> Psds:
        """`weights` says how many times each file counts. Classes left without true events are left out."""
        weights = np.ones(len(self._hours)) if weights is None else weights
        settings, events, event_hours = self._settings, self._events @ weights, self._event_hours @ weights
        present = np.flatnonzero(events)
        if not len(present):
            return Psds(np.nan, {}, Roc(np.zeros(1), np.zeros(1)), {})
        rate_by_kind = np.zeros(_CROSS + len(events))
        rate_by_kind[_FALSE] = 1 / (self._hours @ weights)
        rate_by_kind[_CROSS + present] = settings.alpha_ct / max(len(present) - 1, 1) / event_hours[present]
        rocs = {}
        for own in present:
            changes = self._changes[own]
            amounts = changes.amounts * weights[changes.files]
            found = np.cumsum(amounts * (changes.kinds == _FOUND))[changes.ends]
            per_hour = np.cumsum(amounts * rate_by_kind[changes.kinds])[changes.ends]
            rocs[self._classes[own]] = _best_recalls(per_hour, found / events[own], settings.max_per_hour)
        per_hour = np.unique(np.concatenate([roc.per_hour for roc in rocs.values()]))
        recalls = np.array([roc.at(per_hour) for roc in rocs.values()])
        overall = Roc(per_hour, np.maximum(recalls.mean(0) - settings.alpha_st * recalls.std(0), 0))
        by_class = {label: roc.mean_up_to(settings.max_per_hour) for label, roc in rocs.items()}
        return Psds(overall.mean_up_to(settings.max_per_hour), by_class, overall, rocs)


def _best_recalls(per_hour: Doubles, recalls: Doubles, max_per_hour: float) -> Roc:
    within = np.flatnonzero(per_hour <= max_per_hour)
    order = within[np.argsort(per_hour[within])]
    per_hour, best = np.r_[0, np.maximum(per_hour[order], 0)], np.maximum.accumulate(np.r_[0, recalls[order]])
    rises = np.diff(best, prepend=-1) > 0
    return Roc(per_hour[rises], best[rises])


def psds(
    truth: SoundsByFile,
    scores: Mapping[str, FrameScores],
    classes: Sequence[str],
    settings: PsdsSettings = PSDS1,
    durations: Mapping[str, float] | None = None,
) -> Psds:
    """Scores the files in `scores`, whose columns are `classes`. Classes without true events are left out.

    A file lasts from its first edge to its last, unless `durations` gives its seconds.
    """
    if unknown := scores.keys() - truth.keys():
        raise DataError(f"{min(unknown)} has scores but is not among the labelled files")
    return PsdsCounts(truth, scores, classes, settings, durations).psds()
