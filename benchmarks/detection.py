"""Times Detector.feed, `tag` and start-up on one core, beside YAMNet."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
from harness import RATE, STEP, run_cases, show

import streamsed
from streamsed.audio.media import read_audio

FEED_SECONDS, TURN_STEPS = 180, 100
# YAMNet's cost is the same for every step, so it gets the first part of a long input, and its speed is scaled up.
PEER_SECONDS = 120


def cpu_ms(work, calls):
    began = time.process_time()
    for arguments in calls:
        work(*arguments)
    return 1000 * (time.process_time() - began)


def fed_beside_yamnet(shared, title, sound):
    """They take turns, a few seconds of sound at a time, so that a machine's slow moments fall on all alike."""
    peer, seconds = shared.peer().Yamnet(), len(sound) / RATE
    detectors = {(model, rate): streamsed.Detector(rate, model) for model in shared.models for rate in (RATE, 48_000)}
    costs = Counter()
    for part in np.split(sound, range(TURN_STEPS * STEP, len(sound), TURN_STEPS * STEP)):
        costs["YAMNet"] += cpu_ms(peer.scores, [(part, STEP)])
        for (model, rate), detector in detectors.items():
            pieces = np.split(part, range(STEP, len(part), STEP))
            costs[model, rate] += cpu_ms(detector.feed, [(piece.repeat(rate // RATE),) for piece in pieces])
    show(f"{title}, YAMNet", cpu_ms_per_second=costs["YAMNet"] / seconds)
    for model, rate in detectors:
        ours = costs[model, rate]
        show(f"{title}, {model}, {rate} Hz", cpu_ms_per_second=ours / seconds, share_of_yamnet=ours / costs["YAMNet"])


def feed(shared):
    fed_beside_yamnet(shared, "feed", shared.sound(FEED_SECONDS))


def mostly_quiet(shared):
    """A minute of each dev room tone, going to and fro, with twelve seconds of a dev scene in it."""
    rooms = sorted((shared.bank / "dev" / "backgrounds" / "room_tone").iterdir())
    scenes, parts = [name for name, sounds in shared.truth.items() if sounds], []
    for room, name in zip(rooms, scenes, strict=False):
        tone = read_audio(room, RATE)
        parts.append(np.pad(tone * 0.002 / tone.std(), (0, 60 * RATE), "symmetric")[: 60 * RATE])
        parts[-1][24 * RATE : 36 * RATE] += shared.scene(name)[: 12 * RATE]
    fed_beside_yamnet(shared, "quiet for 80 %", np.concatenate(parts))


def wall_seconds(*command, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def write_clips(folder, sound, count):
    folder.mkdir()
    for number, clip in enumerate(np.split(sound, count)):
        soundfile.write(folder / f"{number}.wav", clip, RATE, "PCM_16")
    return folder


def tag(shared):
    sound = shared.sound(3600)
    inputs = {"a 1 s clip": (1, 1), "a 10 s clip": (10, 1), "1,000 clips": (1000, 1000), "an hour": (3600, 1)}
    for name, (seconds, count) in inputs.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, repeats, part = Path(scratch), 5 if seconds <= 10 else 1, min(seconds, PEER_SECONDS)
            ours = write_clips(folder / "ours", sound[: seconds * RATE], count)
            theirs = write_clips(folder / "theirs", sound[: part * RATE], min(count, part))
            peer = [shared.folder / "peers" / "yamnet.py", theirs, folder / "scores"]
            peer_seconds = wall_seconds(*peer, repeats=repeats)
            if part < seconds:
                start_up = wall_seconds(peer[0], write_clips(folder / "least", sound[:STEP], 1), peer[2], repeats=3)
                peer_seconds = start_up + (peer_seconds - start_up) * seconds / part
            show(f"tag {name}, YAMNet", seconds=peer_seconds, times_real_time=seconds / peer_seconds)
            for model in shared.models:
                own = wall_seconds("-m", "streamsed", "tag", ours, "--model", model, repeats=repeats)
                figures = {"seconds": own, "times_real_time": seconds / own, "times_yamnet": peer_seconds / own}
                show(f"tag {name}, {model}", **figures)


def start(shared):
    show("start, --help", seconds=wall_seconds("-m", "streamsed", "--help", repeats=5))
    program = "import streamsed; streamsed.Detector(16000).feed([0.0] * 16000)"
    show("start, a Detector's first second", seconds=wall_seconds("-c", program, repeats=5))


if __name__ == "__main__":
    run_cases(__doc__, {"feed": feed, "mostly_quiet": mostly_quiet, "tag": tag, "start": start})
