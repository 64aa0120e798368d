"""Seeded random labels and scores, and the way to the reference scorers."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from streamsed.evaluation.labels import Label
from streamsed.evaluation.scores import FrameScores

ORACLES = Path(__file__).parents[1] / ".venv-oracles"
ORACLE_PYTHON = next((path for path in (ORACLES / "bin/python", ORACLES / "Scripts/python.exe") if path.exists()), None)
NO_ORACLES = "the reference scorers are not installed: run scripts/install-oracles"


def random_case(seed, *, files, classes, seconds=10.0, frame=0.064, decimals=6, label_step=0.001, events=3.0):
    """Labels, of which some overlap and some files have none, and the scores of a detector that is fairly right.

    Few `decimals` give many equal scores; a `label_step` of a frame gives overlaps that just meet a criterion.
    """
    random = np.random.default_rng(seed)
    truth, scores = {}, {}
    for number in range(files):
        edges = np.round(np.arange(round(seconds / frame) + 1) * frame, 6)
        logits = random.normal(-2.5, 1.8, (len(edges) - 1, len(classes)))
        labels = []
        for _ in range(random.poisson(events) if number % 5 != 4 else 0):
            onset = random.uniform(0, seconds - 0.5)
            offset = min(onset + 0.25 + random.exponential(1.0), edges[-1])
            onset, offset = (round(round(time / label_step) * label_step, 6) for time in (onset, offset))
            column = random.integers(len(classes))
            labels.append(Label(onset, offset, classes[column]))
            heard = (edges[:-1] > onset + random.normal(0, 0.15)) & (edges[:-1] < offset + random.normal(0, 0.15))
            logits[heard, column] += random.uniform(1, 6)
            logits[heard, random.integers(len(classes))] += random.uniform(0, 3)
        name = f"Y{number}_30.000_40.000.wav"
        truth[name] = labels
        scores[name] = FrameScores(edges, np.round(1 / (1 + np.exp(-median_filter(logits, (7, 1)))), decimals))
    return truth, scores


def write_labels(path, labels):
    rows = [(file, *event) for file, events in labels.items() for event in events or [("", "", "")]]
    lines = ["\t".join(map(str, row)) for row in [("filename", "onset", "offset", "event_label"), *rows]]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_case(folder, truth, scores, classes):
    """The paths of the label file and of the folder of score tables."""
    (folder / "scores").mkdir(parents=True)
    header = "\t".join(["onset", "offset", *classes])
    for name, (edges, values) in scores.items():
        table = np.column_stack([edges[:-1], edges[1:], values])
        np.savetxt(folder / "scores" / f"{Path(name).stem}.tsv", table, "%.6f", "\t", header=header, comments="")
    return write_labels(folder / "truth.tsv", truth), folder / "scores"


def ask_reference(cases, psds_settings, events=True):
    """The reference scorers' answer for each (label file, folder of score tables)."""
    psds = {name: asdict(settings) for name, settings in psds_settings.items()}
    request = [{"truth": str(truth), "scores": str(scores), "psds": psds, "events": events} for truth, scores in cases]
    command = [ORACLE_PYTHON, "-W", "ignore", Path(__file__).with_name("reference_scorers.py")]
    answer = subprocess.run(command, input=json.dumps(request), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(answer.stdout)


def differences(result, reference):
    """How far each figure of an evaluation, overall and by class, is from the reference scorers'."""
    return {
        (metric, label): abs((result if label == "overall" else result["classes"][label])[metric.split()[0]] - value)
        for metric, values in reference["figures"].items()
        for label, value in values.items()
    }
