"""Checks and times the CUDA path against the CPU, and exits with 1 if their results differ.

    python benchmarks/gpu.py [CASE...] [--rehearse]

It needs the `gpu`, `train` and `benchmark` extras and a CUDA build of torch, but no data. `--rehearse` runs the same
code on small sizes with the CPU in the GPU's place, which shows only that the script works.
"""

import argparse
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import torch
from archives import demo_samples, link_copies, tag, write_recording
from harness import RATE, STEP, show
from networks import FULL_SIZE, exported, plain_form, untrained

import streamsed
from streamsed.detection.model import bundled_models, save_model
from streamsed.detection.session import has_cuda_build
from streamsed.tagging.executors import usable_cores
from streamsed.training.export.exporter import export

TOLERANCE = 1e-4
FULL = {"device": "cuda", "streams": [1, 64, 500], "windows": 32, "clips_per_core": 150, "long_seconds": 1800}
REHEARSAL = {"device": "cpu", "streams": [2], "windows": 1, "clips_per_core": 2, "long_seconds": 20}


def demo():
    return demo_samples() / np.float32(2**15)


def spans(events):
    return sorted((event.label, event.onset, event.offset) for event in events if event.offset is not None)


def files(given):
    """Each bundled model's scores and events for a file."""
    path = write_recording(given.folder / "minute.wav", 60)
    for name in bundled_models():
        ours, cpu = (streamsed.score(path, model=name, provider=each).scores for each in (given.device, "cpu"))
        events = [spans(streamsed.tag(path, model=name, provider=each)) for each in (given.device, "cpu")]
        gap, same = float(np.abs(ours - cpu).max()), events[0] == events[1] != []
        show(f"a file, {name}", largest_gap=gap, events=len(events[0]), same_events=same)
        yield gap <= TOLERANCE and same


def listen(provider, count):
    """The seconds that a step takes, and each stream's scores. One stream skips some steps, and then catches up."""
    engine = streamsed.Engine("home", streamsed.RunOptions(provider))
    sounds = {engine.open(RATE): np.roll(demo(), 997 * number) for number in range(count)}
    fed, scores, times = dict.fromkeys(sounds, 0), {stream: [] for stream in sounds}, []
    for step, stop in enumerate(range(STEP, len(demo()), STEP)):
        pieces = {stream: sound[fed[stream] : stop] for stream, sound in list(sounds.items())[step % 40 == 39 :]}
        fed |= dict.fromkeys(pieces, stop)
        began = time.perf_counter()
        updates = engine.step(pieces)
        times.append(time.perf_counter() - began)
        for stream, update in updates.items():
            scores[stream].append(update.scores)
    return float(np.median(times)), np.array([np.concatenate(own) for own in scores.values()])


def streams(given):
    """Live streams, 96 ms at a time."""
    for count in given.streams:
        (ours, scores), (cpu, expected) = listen(given.device, count), listen("cpu", count)
        gap = float(np.abs(scores - expected).max())
        show(f"{count} live streams", ms_per_step=1000 * ours, on_one_core=1000 * cpu, largest_gap=gap)
        yield gap <= TOLERANCE


def windows(given):
    """The paper's networks, with random weights. The target is twice plain torch, in float32 like ours."""
    torch.backends.cudnn.allow_tf32 = False
    for name in FULL_SIZE:
        state, network, features = untrained(name, demo(), given.windows)
        forms = exported(state, features, given.device), plain_form(network, features, given.device)
        gap = float(np.abs(forms[0]() - forms[1]()).max())
        ours, plain = (1000 * min(timeit.repeat(run, number=1, repeat=3)) / given.windows for run in forms)
        show(f"windows, {name}", ms=ours, plain_ms=plain, times_plain=plain / ours, largest_gap=gap)
        yield gap <= TOLERANCE


def archive(given):
    """`tag` with TAP+MDFD, as a whole command. The target is twice the speed of 16 cores."""
    model = export(untrained("desed/tap-mdfd", demo())[0], "student", given.folder / "tap-mdfd.onnx")
    save_model(model)
    clip, count = write_recording(given.folder / "clip.wav", 10), given.clips_per_core * usable_cores()
    inputs = {
        f"{count} clips of 10 s": link_copies(given.folder / "clips", [clip], count),
        f"one file of {given.long_seconds} s": write_recording(given.folder / "long.wav", given.long_seconds),
    }
    for title, path in inputs.items():
        ours, cpu = (tag(path, f"--model={model.path}", f"--provider={each}").seconds for each in (given.device, "cpu"))
        show(f"tag, {title}", seconds=ours, cores=usable_cores(), on_those_cores=cpu, times_cpu=cpu / ours)
    return []


def main():
    cases = {case.__name__: case for case in (files, streams, windows, archive)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)} (default: all)")
    parser.add_argument("--rehearse", action="store_true", help="with the CPU in the GPU's place")
    parser.set_defaults(**(REHEARSAL if parser.parse_args().rehearse else FULL))
    given = parser.parse_args()
    if unknown := set(given.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    if not (given.rehearse or (has_cuda_build() and torch.cuda.is_available())):
        sys.exit("This needs a GPU, with CUDA builds of ONNX Runtime and torch. --rehearse runs it without one.")
    print("A rehearsal on the CPU" if given.rehearse else torch.cuda.get_device_name())
    with tempfile.TemporaryDirectory() as folder:
        given.folder = Path(folder)
        agreed = [each for name in given.cases or cases for each in cases[name](given)]
    if not all(agreed):
        sys.exit(f"{agreed.count(False)} of {len(agreed)} checks differ from the CPU")


if __name__ == "__main__":
    main()
