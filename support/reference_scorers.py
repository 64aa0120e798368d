"""Scores cases with sed-scores-eval and sed-eval. Runs in .venv-oracles, and imports nothing of ours.

Reads from stdin a JSON list of {"truth": TSV, "scores": DIR, "psds": {name: settings}, "events": bool}.
Prints a JSON list with, for each, {metric: {"overall": value, class: value}} and the seconds that each PSDS took.
"""

import csv
import json
import sys
import time
from pathlib import Path

from sed_scores_eval import collar_based, intersection_based, io
from sed_scores_eval.base_modules.detection import scores_to_event_list

THRESHOLD = 0.5
# sed-eval compares floats as they are, so that 0.8 - 0.6 is outside a collar of 0.2. sed-scores-eval rounds first.
SLACK = 1e-9


def read_truth(path):
    """Both scorers want a class's events apart, so those that overlap or touch are joined first."""
    truth = {}
    with Path(path).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            events = truth.setdefault(Path(row["filename"]).stem, [])
            if row["event_label"]:
                events.append([float(row["onset"]), float(row["offset"]), row["event_label"]])
    for name, events in truth.items():
        joined = []
        for onset, offset, label in sorted(events, key=lambda event: (event[2], event[0])):
            if joined and joined[-1][2] == label and onset <= joined[-1][1]:
                joined[-1][1] = max(joined[-1][1], offset)
            else:
                joined.append([onset, offset, label])
        truth[name] = joined
    return truth


def psds(scores, truth, settings):
    durations = {name: table["offset"].iloc[-1] - table["onset"].iloc[0] for name, table in scores.items()}
    start = time.process_time()
    overall, by_class, *_ = intersection_based.psds(
        scores,
        truth,
        durations,
        dtc_threshold=settings["dtc"],
        gtc_threshold=settings["gtc"],
        cttc_threshold=settings["cttc"] if settings["alpha_ct"] else None,
        alpha_ct=settings["alpha_ct"],
        alpha_st=settings["alpha_st"],
        max_efpr=settings["max_per_hour"],
    )
    return {"overall": overall, **by_class}, time.process_time() - start


def f_scores(scores, truth, classes):
    collar, *_ = collar_based.fscore(
        scores, truth, THRESHOLD, onset_collar=0.2, offset_collar=0.2, offset_collar_rate=0.2
    )
    intersection, *_ = intersection_based.fscore(scores, truth, THRESHOLD, dtc_threshold=0.5, gtc_threshold=0.5)
    return {
        name: {"overall": each["macro_average"], **{label: each[label] for label in classes}}
        for name, each in (("collar_f1", collar), ("intersection_f1", intersection))
    }


def sed_eval_figures(scores, truth, classes):
    from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics  # slow to import

    every_class = list(next(iter(scores.values())).columns[2:])
    segments = SegmentBasedMetrics(every_class, time_resolution=1.0)
    collars = EventBasedMetrics(every_class, t_collar=0.2 + SLACK, percentage_of_length=0.2 + SLACK)
    for name, table in scores.items():
        sides = [
            [
                {"filename": name, "onset": onset, "offset": offset, "event_label": label}
                for onset, offset, label in side
            ]
            for side in (truth[name], scores_to_event_list(table, THRESHOLD))
        ]
        segments.evaluate(*sides)
        collars.evaluate(*sides)
    # By default the F1 of a class that was never detected is NaN.
    segments.empty_system_output_handling = collars.empty_system_output_handling = "zero_score"
    collar = {label: collars.class_wise_f_measure(label)["f_measure"] for label in classes}
    return {
        "segment_er": {
            "overall": segments.overall_error_rate()["error_rate"],
            **{label: segments.class_wise_error_rate(label)["error_rate"] for label in classes},
        },
        "segment_f1": {
            "overall": segments.overall_f_measure()["f_measure"],
            **{label: segments.class_wise_f_measure(label)["f_measure"] for label in classes},
        },
        "collar_f1 by sed-eval": {"overall": sum(collar.values()) / len(collar), **collar},
    }


def score(case):
    truth = read_truth(case["truth"])
    scores = {name: io.read_sed_scores(Path(case["scores"], f"{name}.tsv")) for name in truth}
    classes = sorted({label for events in truth.values() for _, _, label in events})
    with_events = {name: table[["onset", "offset", *classes]] for name, table in scores.items()}
    figures, seconds = {}, {}
    for name, settings in case["psds"].items():
        figures[name], seconds[name] = psds(with_events, truth, settings)
    if case["events"]:
        figures |= f_scores(with_events, truth, classes) | sed_eval_figures(scores, truth, classes)
    return {"figures": figures, "seconds": seconds}


if __name__ == "__main__":
    json.dump([score(case) for case in json.load(sys.stdin)], sys.stdout)
