"""Compares the A-weighted levels with phonometry's, and times what measuring them adds to `tag` and to feeding."""

import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
import soxr
from harness import RATE, STEP, run_cases, show

import streamsed
from streamsed.detection.loudness import LevelMeter, Levels

PEER_RATE = 192_000  # at which its digital filter is the standard's analogue one
ROUNDS = 7


def peer_levels(sound, spans):
    from phonometry.filters import time_weighting, weighting_filter

    weighted = weighting_filter(sound, PEER_RATE, "A")
    fast = time_weighting(weighted, PEER_RATE, "fast")
    for start, stop in np.rint(PEER_RATE * np.array(spans).reshape(-1, 2)).astype(int):
        before = fast[PEER_RATE // 2 : start] if start >= PEER_RATE else [np.nan]
        yield 10 * np.log10([np.mean(weighted[start:stop] ** 2), fast[start:stop].max(), np.percentile(before, 10)])


def difference(sound, start, stop):
    meter = LevelMeter(RATE)
    meter.add(np.float32(soxr.resample(sound, PEER_RATE, RATE))[None], last=True)
    return np.array(meter.measure(start, stop)[:3], float) - next(peer_levels(sound, [(start, stop)]))


def show_differences(name, differences):
    for title, values in (
        ("largest", np.nanmax(np.abs(differences), 0)),
        ("99 %", np.nanpercentile(np.abs(differences), 99, 0)),
    ):
        show(
            f"{name}, {title}",
            n=len(differences),
            **dict(zip(("laeq_db", "lafmax_db", "la90_db"), values, strict=True)),
        )


def agreement(shared):
    times = np.arange(4 * PEER_RATE) / PEER_RATE
    tones = [0.1 * np.sin(2 * np.pi * hz * times) for hz in [*10 ** (np.arange(10, 39) / 10), 7000]]
    show_differences("tones, 10 Hz to 7 kHz", [difference(tone, 2, 3.6) for tone in tones])
    bursts = [
        np.sin(2 * np.pi * hz * (times - start)) * ((times >= start) & (times < start + seconds)) + tones[17] / 100
        for hz in (500, 1000, 4000)
        for seconds in (1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.004, 0.002)
        for start in (2.0, 2.0131)
    ]
    show_differences("bursts, 2 ms to 1 s", [difference(burst, 2, 3.2) for burst in bursts])
    differences = []
    for name in list(shared.truth)[:20]:
        events = streamsed.tag(sound := shared.scene(name), sample_rate=RATE)
        theirs = peer_levels(soxr.resample(sound, RATE, PEER_RATE), [(event.onset, event.offset) for event in events])
        differences += [
            np.array([it.laeq, it.lafmax, it.la90], float) - own for it, own in zip(events, theirs, strict=True)
        ]
    show_differences("events of dev scenes", differences)


class NoMeter:
    unit, is_full = "dBFS", False

    def __init__(self, rate, *_):
        self.rate = rate

    def add(self, *_):
        pass

    def measure(self, *_):
        return Levels(0.0, 0.0, None, self.unit)


def show_cost(name, work):
    """With the meter and without it take turns, and each one's best time counts."""
    best = Counter()
    for has_meter in [True, False] * ROUNDS:
        with nullcontext() if has_meter else patch("streamsed.detection.stream.LevelMeter", NoMeter):
            began = time.process_time()
            work()
            best[has_meter] = min(best[has_meter] or np.inf, time.process_time() - began)
    show(name, cpu_seconds=best[True], without=best[False], added_percent=100 * (best[True] / best[False] - 1))


def cost(shared):
    from streamsed.recordings.scan import Scan, run_scans

    sound, engine = shared.sound(600), streamsed.Engine(shared.models[0])

    def feed():
        detector = streamsed.Detector(RATE, shared.models[0])
        for start in range(0, 180 * RATE, STEP):
            detector.feed(sound[start : start + STEP])

    def tag_often(path, count):
        list(run_scans(engine, (Scan(path) for _ in range(count)), streamsed.StreamOptions()))

    show_cost("feed", feed)
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(long := Path(scratch, "long.wav"), sound, RATE, "PCM_16")
        soundfile.write(short := Path(scratch, "short.wav"), sound[:RATE], RATE, "PCM_16")
        show_cost("tag ten minutes", lambda: tag_often(long, 1))
        show_cost("tag 300 clips of 1 s", lambda: tag_often(short, 300))


if __name__ == "__main__":
    run_cases(__doc__, {"agreement": agreement, "cost": cost})
