"""How long after a true event began, and ended, a detector said so."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from streamsed.arrays import Doubles
from streamsed.evaluation.event_metrics import Figures
from streamsed.evaluation.labels import ReportedEvent
from streamsed.evaluation.timeline import (
    TICKS_PER_SECOND,
    SoundsByFile,
    Spans,
    pairs_in_ranges,
    spans_by_label,
    to_ticks,
)


def _measure_delays(truth: Spans, rows: Sequence[tuple[float, ...]]) -> Doubles:
    """The onset and offset delay of each true event that a detection overlaps: (events, 2) seconds."""
    files, *times = np.array(rows).reshape(-1, 5).T
    onsets, offsets, onsets_reported, offsets_reported = (to_ticks(column, files) for column in times)
    detections, events = pairs_in_ranges(*truth.overlapping(Spans(onsets, offsets)))
    first, last = np.full(len(truth), np.iinfo(np.int64).max), np.zeros(len(truth), np.int64)
    np.minimum.at(first, events, onsets_reported[detections])
    np.maximum.at(last, events, offsets_reported[detections])
    delays: Doubles = np.column_stack([first - truth.onsets, last - truth.offsets]) / TICKS_PER_SECOND
    return delays[np.unique(events)]


def _medians(delays: Doubles) -> dict[str, float]:
    onset, offset = np.median(delays, axis=0) if len(delays) else (np.nan, np.nan)
    return {"onset_delay_seconds": float(onset), "offset_delay_seconds": float(offset)}


def delays_by_class(
    truth: SoundsByFile, events: Mapping[str, Iterable[ReportedEvent]], classes: Sequence[str]
) -> dict[str, Doubles]:
    rows: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for number, file in enumerate(truth):
        for event in events.get(file, ()):
            rows[event.label].append((number, event.onset, event.offset, event.onset_reported, event.offset_reported))
    spans = spans_by_label(truth, truth)
    return {label: _measure_delays(spans[label], rows[label]) for label in classes}


def median_delays(
    truth: SoundsByFile, events: Mapping[str, Iterable[ReportedEvent]], classes: Sequence[str]
) -> Figures:
    """Over the true events that were found: to the onset of the first detection on each, and the offset of the last."""
    delays = delays_by_class(truth, events, classes)
    return Figures(
        _medians(np.concatenate(list(delays.values()))), {label: _medians(each) for label, each in delays.items()}
    )
