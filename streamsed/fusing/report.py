"""Prints what `fuse` has fitted."""

import logging

from streamsed.evaluation.event_metrics import Figures
from streamsed.evaluation.report import print_table
from streamsed.fusing.fitting import FitProblem
from streamsed.fusing.fuse import FusingResult
from streamsed.tuning.report import format_figure, print_labels, print_unfitted

WEIGHTINGS = {"mse": "Weights go by 1 / MSE.", "joint": "Weights give the sum its least MSE."}
log = logging.getLogger(__name__)


def _loss(figures: Figures, problem: FitProblem) -> float:
    return figures.overall["segment_er"] if problem.objective == "er" else -figures.overall["segment_f1"]


def print_fusion(result: FusingResult) -> None:
    alone, fused, problem, held_out = result.alone, result.fused, result.problem, result.held_out
    several = len(alone) > 1
    sets = {"fitted": problem.truth} | ({"held out": held_out} if held_out else {})
    fits = [*alone, fused] if several else [fused]
    figures = [[fit.figures(truth) for truth in sets.values()] for fit in fits]
    print(", ".join(f"Recordings {name}: {len(truth)}" for name, truth in sets.items()), end="\n\n")
    rows = []
    for place, (fit, own) in enumerate(zip(fits, figures, strict=True)):
        row = ["fused" if several and fit is fused else fit.card.name, str(len(fit.scored))]
        if several and fit is not fused:
            row += [f"{fused.mse[place] or 0:.4f}", format_figure(fused.weight(place))]
        elif several:
            row += ["", ""]
        rows.append(row + [format_figure(each.overall[key]) for each in own for key in ("segment_er", "segment_f1")])
    scores = [f"Segm. {metric}\n{name}" for name in sets for metric in ("ER", "F1")]
    print_table(["Model", "Classes", *(["MSE", "Weight"] if several else []), *scores], rows)
    print()
    by_class = [
        [
            label,
            f"{fused.card.decoder[label].threshold:.3f}",
            f"{own['true_events']:.0f}",
            *(format_figure(each.by_class[label]["segment_f1"]) for each in figures[-1]),
        ]
        for label, own in figures[-1][0].by_class.items()
    ]
    print_table(["Class", "Threshold", "True\nevents", *scores[1::2]], by_class)
    print()
    if several:
        print(f"Each model alone has its thresholds fitted in the same way. {WEIGHTINGS[fused.weighting]}")
    for places in dict.fromkeys(tuple(each) for each in fused.shares.values() if len(each) < len(alone)):
        names = " and ".join(alone[place].card.name for place in places)
        print_labels(f"From {names} alone", [label for label, each in fused.shares.items() if tuple(each) == places])
    print_unfitted(figures[-1][0])
    if not held_out:
        print("These figures flatter: --hold-out 0.3 keeps recordings apart to measure on.")
    for fit, own in zip(alone, figures, strict=False):
        if several and fit.scored == fused.scored and _loss(own[-1], problem) < _loss(figures[-1][-1], problem):
            log.warning("%s alone does better than the fused model here, and costs less to run", fit.card.name)
