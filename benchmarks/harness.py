"""What the benchmarks that run beside YAMNet share."""

import argparse
import importlib
import os
import sys
import time
from pathlib import Path

import numpy as np

from streamsed.audio.media import read_audio
from streamsed.detection.model import bundled_models
from streamsed.evaluation.labels import read_labels

RATE = 16_000
STEP = 1536  # 96 ms, at which YAMNet does best


class Shared:
    """The folder with peers/yamnet.py and soundbank/."""

    def __init__(self, folder):
        self.folder, self.bank = folder, folder / "soundbank"
        self.truth = read_labels(self.bank / "dev_scenes" / "labels.tsv")

    def scene(self, name):
        return read_audio(self.bank / "dev_scenes" / "audio" / name, RATE)

    def sound(self, seconds):
        """The dev scenes one after another, over and over."""
        scenes = [self.scene(name) for name in list(self.truth)[: int(seconds // 30) + 1]]
        return np.resize(np.concatenate(scenes), round(seconds * RATE))

    def peer(self):
        sys.path.append(str(self.folder / "peers"))
        return importlib.import_module("yamnet")


def cpu_seconds(work, repeats=3):
    """The median, after a first call that is not counted."""
    times = []
    for _ in range(repeats + 1):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return float(np.median(times[1:]))


def show(name, **figures):
    cells = (f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in figures.items())
    print(f"{name:<36} {'  '.join(cells)}", flush=True)


def run_cases(description, cases):
    """Runs the cases that the command line names, on one core where the system can confine them to one."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help=Shared.__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)} (default: all)")
    parser.add_argument("--model", action="append", help="in place of the bundled ones; may be repeated")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    shared = Shared(arguments.shared)
    shared.models = arguments.model or bundled_models()
    for name in arguments.cases or cases:
        cases[name](shared)
