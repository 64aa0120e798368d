"""Prints what `tune` has fitted."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from streamsed.evaluation.event_metrics import Figures
from streamsed.evaluation.names import some_of
from streamsed.evaluation.report import format_number, print_table
from streamsed.tuning.false_alarms import CONFIDENCE, RecallCurve, format_rate, rate_bound
from streamsed.tuning.tune import TunedToBackground, TunedToLabels


def format_figure(value: float | None) -> str:
    return format_number(None if value is None or np.isnan(value) else value)


def print_labels(sentence: str, labels: Sequence[str]) -> None:
    if labels:
        print(f"{sentence}: {some_of(labels, 30)}.")


def print_unfitted(figures: Figures) -> None:
    by_class = figures.by_class.items()
    print_labels(
        "Thresholds not fitted, for want of true events", [label for label, own in by_class if not own["true_events"]]
    )
    deaf = [label for label, own in by_class if own["overlap_recall"] == 0]
    print_labels("At the fitted threshold, no true event is found of", deaf)


def print_tuned_thresholds(tuned: TunedToLabels) -> None:
    before, after, figures = tuned.before, tuned.after, tuned.figures
    keys = {"segment_f1": "Segm. F1", "overlap_recall": "Recall", "false_alarms_per_hour": "False/h"}

    def cells(sides: Sequence[Mapping[str, float]]) -> list[str]:
        return [f"{sides[0]['true_events']:.0f}", *(format_figure(side[key]) for key in keys for side in sides)]

    rows = [
        [
            label,
            *(f"{side[label].threshold:.3f}" for side in (before, after)),
            *cells([each.by_class[label] for each in figures]),
        ]
        for label in after
    ]
    headings = [f"{name}\n{side}" for name in ("Threshold", *keys.values()) for side in ("before", "after")]
    overall = ["all", "", "", *cells([each.overall for each in figures])]
    print_table(["Class", *headings[:2], "True\nevents", *headings[2:]], [*rows, overall])
    print()
    print_unfitted(figures[-1])
    print("These figures are of the recordings that it was tuned on. Expect less on others.")


def print_raised_thresholds(tuned: TunedToBackground) -> None:
    background, card, decoder, counts = tuned.background, tuned.card_before, tuned.after, tuned.counts
    if suppressed := background.suppressed(decoder):
        print("No longer reported. Listen to these: if one is real, its class should not be tuned on this recording.\n")
        lost = [
            [file, f"{event.onset:.2f}", f"{event.offset:.2f}", event.label, f"{event.score:.3f}"]
            for file, event in suppressed
        ]
        print_table(["File", "Onset", "Offset", "Class", "Score"], lost, left=(0, 3))
        print()
    before = Counter(event.label for events in background.score_set.events.values() for event in events)
    rows = []
    for label, settings in decoder.items():
        recall = RecallCurve(card, label)
        kept = f"{recall.kept(settings.threshold):.0%}" if recall.measured else "-"
        thresholds = f"{background.decoder[label].threshold:.4f}", f"{settings.threshold:.4f}"
        rows.append([label, *thresholds, str(before[label]), str(counts[label]), kept])
    headings = [f"{name}\n{side}" for name in ("Threshold", "Detections") for side in ("before", "after")]
    print_table(["Class", *headings, "True events\nstill found"], rows)
    left = sum(counts.values())
    print(
        f"\nDetections left in {background.hours:.3g} h: {left}. With {100 * CONFIDENCE:.0f} % confidence, "
        f"sound like this gives at most {format_rate(rate_bound(left, background.hours))} false alarms an hour."
    )
