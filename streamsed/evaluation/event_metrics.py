"""Metrics of a list of detected events: by collar, by intersection, by segment and by any overlap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from streamsed.arrays import Doubles
from streamsed.evaluation.timeline import (
    SECONDS_PER_HOUR,
    TICKS_PER_SECOND,
    SoundsByFile,
    Spans,
    pairs_in_ranges,
    spans_by_label,
)

COLLAR_SECONDS = 0.2
COLLAR_FRACTION = 0.2  # of the true length, for the offset, where that is more than the collar
INTERSECTION_FRACTION = 0.5
SEGMENT_SECONDS = 1
SEGMENT_TICKS = SEGMENT_SECONDS * TICKS_PER_SECOND
_MEANS_OVER_CLASSES = ("collar_f1", "intersection_f1")


@dataclass(frozen=True)
class Figures:
    """Metrics by name. One that is undefined, such as the recall of a class without events, is NaN."""

    overall: dict[str, float]
    by_class: dict[str, dict[str, float]]


class _Counts(NamedTuple):
    true: Doubles
    detected: Doubles
    within_collar: Doubles
    intersected: Doubles
    not_intersecting: Doubles
    overlapped: Doubles
    overlapping: Doubles
    overlapping_pairs: Doubles
    true_segments: Doubles
    detected_segments: Doubles
    shared_segments: Doubles


def _within_collar(truth: Spans, detections: Spans) -> Spans:
    """The true events in a largest one-to-one matching with detections that begin and end near them."""
    collar = round(COLLAR_SECONDS * TICKS_PER_SECOND)
    events, near = pairs_in_ranges(
        np.searchsorted(detections.onsets, truth.onsets - collar),
        np.searchsorted(detections.onsets, truth.onsets + collar, "right"),
    )
    offset_collars = np.maximum(collar, truth.share(COLLAR_FRACTION))
    hit = np.abs(detections.offsets[near] - truth.offsets[events]) <= offset_collars[events]
    graph = csr_array((np.ones(hit.sum()), (events[hit], near[hit])), shape=(len(truth), len(detections)))
    return truth[maximum_bipartite_matching(graph, perm_type="column") >= 0]


def round_to_segments(spans: Spans) -> Spans:
    """Widened to whole segments."""
    return Spans(
        spans.onsets // SEGMENT_TICKS * SEGMENT_TICKS, -(-spans.offsets // SEGMENT_TICKS) * SEGMENT_TICKS
    ).merged()


def _count(truth: Spans, detections: Spans, files: int) -> _Counts:
    passing = truth.covers(detections, INTERSECTION_FRACTION)
    first, stop = detections.overlapping(truth)
    true_segments, detected_segments = round_to_segments(truth), round_to_segments(detections)
    return _Counts(
        true=truth.sum_by_file(files),
        detected=detections.sum_by_file(files),
        within_collar=_within_collar(truth, detections).sum_by_file(files),
        intersected=truth.sum_by_file(files, detections[passing].covers(truth, INTERSECTION_FRACTION)),
        not_intersecting=detections.sum_by_file(files, ~passing),
        overlapped=truth.sum_by_file(files, stop > first),
        overlapping=detections.sum_by_file(files, truth.overlap(detections) > 0),
        overlapping_pairs=truth.sum_by_file(files, stop - first),
        true_segments=true_segments.sum_by_file(files, true_segments.lengths // SEGMENT_TICKS),
        detected_segments=detected_segments.sum_by_file(files, detected_segments.lengths // SEGMENT_TICKS),
        shared_segments=true_segments.sum_by_file(files, detected_segments.overlap(true_segments) // SEGMENT_TICKS),
    )


def _count_insertions(truths: Sequence[Spans], detections: Sequence[Spans], files: int) -> Doubles:
    """By file, the sum over segments of how many more classes were detected than are true."""
    signed = [(round_to_segments(spans), sign) for side, sign in ((truths, -1), (detections, 1)) for spans in side]
    times = np.concatenate([np.r_[spans.onsets, spans.offsets] for spans, _ in signed])
    steps = np.concatenate([np.repeat([sign, -sign], len(spans)) for spans, sign in signed])
    order = np.argsort(times)
    stretches = Spans(times[order][:-1], times[order][1:])
    surplus = np.maximum(np.cumsum(steps[order])[:-1], 0)
    return stretches.sum_by_file(files, surplus * (stretches.lengths // SEGMENT_TICKS))


def _ratio(top: Doubles, bottom: Doubles | float) -> Doubles:
    ratio: Doubles = top / np.where(np.greater(bottom, 0), bottom, np.nan)
    return ratio


def _compute_figures(counts: _Counts, insertions: Doubles, hours: float) -> dict[str, Doubles]:
    true, detected = counts.true, counts.detected
    if_true = np.where(true > 0, 1, np.nan)
    segments = counts.true_segments + counts.detected_segments
    return {
        "collar_f1": if_true * _ratio(2 * counts.within_collar, true + detected),
        "intersection_f1": if_true
        * _ratio(2 * counts.intersected, true + counts.intersected + counts.not_intersecting),
        # Each true segment that was not detected is a substitution or a deletion.
        "segment_er": _ratio(counts.true_segments - counts.shared_segments + insertions, counts.true_segments),
        "segment_f1": if_true * _ratio(2 * counts.shared_segments, segments),
        "false_alarms_per_hour": _ratio(detected - counts.overlapping, hours),
        "overlap_precision": _ratio(counts.overlapping, detected),
        "overlap_recall": _ratio(counts.overlapped, true),
        "detections_per_event": _ratio(counts.overlapping_pairs, counts.overlapped),
        "true_events": true,
        "detections": detected,
    }


class EventCounts:
    """Hits and misses in each of the files in `truth`, from which any weighting of the files is quick."""

    def __init__(
        self,
        truth: SoundsByFile,
        events: SoundsByFile,
        classes: Sequence[str],
        durations: Mapping[str, float] | None = None,
    ) -> None:
        true_spans, detected_spans = spans_by_label(truth, truth), spans_by_label(events, truth)
        truths, detections = [true_spans[label] for label in classes], [detected_spans[label] for label in classes]
        self._classes = classes
        self._hours = np.array([durations[file] if durations else np.nan for file in truth]) / SECONDS_PER_HOUR
        self._counts = np.stack([_count(*pair, len(truth)) for pair in zip(truths, detections, strict=True)], axis=1)
        self._count_insertions = _count_insertions(truths, detections, len(truth))

    def figures(self, weights: Doubles | None = None) -> Figures:
        """`weights` says how many times each file counts."""
        weights = np.ones(len(self._hours)) if weights is None else weights
        sums, hours = self._counts @ weights, float(self._hours @ weights)
        each = _Counts(*sums)
        by_class = _compute_figures(each, each.detected_segments - each.shared_segments, hours)
        overall = _compute_figures(_Counts(*sums.sum(axis=1)), self._count_insertions @ weights, hours)
        if each.true.any():
            overall |= {name: np.asarray(by_class[name][each.true > 0].mean()) for name in _MEANS_OVER_CLASSES}
        return Figures(
            {name: float(value) for name, value in overall.items()},
            {
                label: {name: float(values[row]) for name, values in by_class.items()}
                for row, label in enumerate(self._classes)
            },
        )


def event_figures(
    truth: SoundsByFile, events: SoundsByFile, classes: Sequence[str], durations: Mapping[str, float] | None = None
) -> Figures:
    """Scores `classes` in the files of `truth`. False alarms per hour need each file's seconds in `durations`."""
    return EventCounts(truth, events, classes, durations).figures()
