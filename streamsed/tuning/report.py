"""Prints what `fuse` and `tune` have fitted."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from streamsed.detection.card import Card, DecoderSettings
from streamsed.evaluation.event_metrics import Figures
from streamsed.evaluation.names import some_of
from streamsed.evaluation.report import number, print_table
from streamsed.evaluation.timeline import SoundsByFile
from streamsed.tuning.false_alarms import CONFIDENCE, Hearing, Night, rate_bound, shown
from streamsed.tuning.fitting import Fit, Task

WEIGHTINGS = {"mse": "Weights go by 1 / MSE.", "joint": "Weights give the sum its least MSE."}
log = logging.getLogger(__name__)


def _cell(value: float | None) -> str:
    return number(None if value is None or np.isnan(value) else value)


def _loss(figures: Figures, task: Task) -> float:
    return figures.overall["segment_er"] if task.objective == "er" else -figures.overall["segment_f1"]


def _say_which(sentence: str, labels: Sequence[str]) -> None:
    if labels:
        print(f"{sentence}: {some_of(labels, 30)}.")


def _note_unfitted(figures: Figures) -> None:
    by_class = figures.by_class.items()
    _say_which(
        "Thresholds not fitted, for want of true events", [label for label, own in by_class if not own["true_events"]]
    )
    deaf = [label for label, own in by_class if own["overlap_recall"] == 0]
    _say_which("At the fitted threshold, no true event is found of", deaf)


def print_fusion(alone: Sequence[Fit], fused: Fit, task: Task, held_out: SoundsByFile) -> None:
    """With one model, `fused` is that one."""
    several = len(alone) > 1
    sets = {"fitted": task.truth} | ({"held out": held_out} if held_out else {})
    fits = [*alone, fused] if several else [fused]
    figures = [[fit.figures(truth) for truth in sets.values()] for fit in fits]
    print(", ".join(f"Recordings {name}: {len(truth)}" for name, truth in sets.items()), end="\n\n")
    rows = []
    for place, (fit, own) in enumerate(zip(fits, figures, strict=True)):
        row = ["fused" if several and fit is fused else fit.card.name, str(len(fit.scored))]
        if several and fit is not fused:
            row += [f"{fused.mse[place] or 0:.4f}", _cell(fused.weight(place))]
        elif several:
            row += ["", ""]
        rows.append(row + [_cell(each.overall[key]) for each in own for key in ("segment_er", "segment_f1")])
    scores = [f"Segm. {metric}\n{name}" for name in sets for metric in ("ER", "F1")]
    print_table(["Model", "Classes", *["MSE", "Weight"] * several, *scores], rows)
    print()
    by_class = [
        [
            label,
            f"{fused.card.decoder[label].threshold:.3f}",
            f"{own['true_events']:.0f}",
            *(_cell(each.by_class[label]["segment_f1"]) for each in figures[-1]),
        ]
        for label, own in figures[-1][0].by_class.items()
    ]
    print_table(["Class", "Threshold", "True\nevents", *scores[1::2]], by_class)
    print()
    if several:
        print(f"Each model alone has its thresholds fitted in the same way. {WEIGHTINGS[fused.weighting]}")
    for places in dict.fromkeys(tuple(each) for each in fused.shares.values() if len(each) < len(alone)):
        names = " and ".join(alone[place].card.name for place in places)
        _say_which(f"From {names} alone", [label for label, each in fused.shares.items() if tuple(each) == places])
    _note_unfitted(figures[-1][0])
    if not held_out:
        print("These figures flatter: --hold-out 0.3 keeps recordings apart to measure on.")
    for fit, own in zip(alone, figures, strict=False):
        if several and fit.scored == fused.scored and _loss(own[-1], task) < _loss(figures[-1][-1], task):
            log.warning("%s alone does better than the fused model here, and costs less to run", fit.card.name)


def print_retuning(
    before: Mapping[str, DecoderSettings], after: Mapping[str, DecoderSettings], figures: Sequence[Figures]
) -> None:
    """`figures` are those before and after."""
    keys = {"segment_f1": "Segm. F1", "overlap_recall": "Recall", "false_alarms_per_hour": "False/h"}

    def cells(sides: Sequence[Mapping[str, float]]) -> list[str]:
        return [f"{sides[0]['true_events']:.0f}", *(_cell(side[key]) for key in keys for side in sides)]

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
    _note_unfitted(figures[-1])
    print("These figures are of the recordings that it was tuned on. Expect less on others.")


def print_quietening(
    night: Night, card: Card, decoder: Mapping[str, DecoderSettings], counts: Mapping[str, int]
) -> None:
    if suppressed := night.suppressed(decoder):
        print("No longer reported. Listen to these: if one is real, its class should not be tuned on this recording.\n")
        lost = [
            [file, f"{event.onset:.2f}", f"{event.offset:.2f}", event.label, f"{event.score:.3f}"]
            for file, event in suppressed
        ]
        print_table(["File", "Onset", "Offset", "Class", "Score"], lost, left=(0, 3))
        print()
    before = Counter(event.label for events in night.score_set.events.values() for event in events)
    rows = []
    for label, settings in decoder.items():
        hearing = Hearing(card, label)
        kept = f"{hearing.kept(settings.threshold):.0%}" if hearing.measured else "-"
        thresholds = f"{night.decoder[label].threshold:.4f}", f"{settings.threshold:.4f}"
        rows.append([label, *thresholds, str(before[label]), str(counts[label]), kept])
    headings = [f"{name}\n{side}" for name in ("Threshold", "Detections") for side in ("before", "after")]
    print_table(["Class", *headings, "True events\nstill found"], rows)
    left = sum(counts.values())
    print(
        f"\nDetections left in {night.hours:.3g} h: {left}. With {100 * CONFIDENCE:.0f} % confidence, sound like this "
        f"gives at most {shown(rate_bound(left, night.hours))} false alarms an hour."
    )
