"""A sound bank of beeps and hisses, small enough to train on in seconds, and the same in DESED's layout."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

RATE = 16_000


def sound(kind, random):
    time = np.arange(round(random.uniform(0.6, 1.2) * RATE)) / RATE
    if kind == "hiss":
        return 0.1 * np.diff(random.normal(size=len(time) + 1))
    pitch = {"beep": 2000, "hum": 200}[kind] * random.uniform(0.9, 1.1)
    return 0.3 * np.sin(2 * np.pi * pitch * time) + random.normal(0, 0.002, len(time))


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, RATE, samples.astype(np.float32))


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("bank"), np.random.default_rng(0)
    for split in ("train", "dev"):
        for number in range(2):
            for group, kind in (("events", "beep"), ("events", "hiss"), ("other", "hum")):
                write(folder / split / group / kind / f"source{number}__0.wav", sound(kind, random))
            rumble = np.convolve(random.normal(0, 0.01, 2 * RATE), np.ones(4))
            write(folder / split / "backgrounds" / "fan" / f"source{number}__0.wav", rumble)
        write(folder / split / "rooms" / "small.wav", np.r_[1, random.normal(0, 0.02, 800)])
    rows = ["filename\tonset\toffset\tevent_label"]
    for number in range(3):
        scene = np.convolve(random.normal(0, 0.002, 10 * RATE), np.ones(4), "same")
        for start, kind in zip((1, 4, 7), random.permutation(["beep", "hiss", "hum"]), strict=True):
            samples = sound(kind, random)
            scene[start * RATE :][: len(samples)] += samples
            rows += [f"scene{number}.wav\t{start}\t{start + len(samples) / RATE}\t{kind}"] * (kind != "hum")
        write(folder / "dev_scenes" / "audio" / f"scene{number}.wav", scene)
    (folder / "dev_scenes" / "labels.tsv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def desed(bank, tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("desed"), Path(__file__).parents[2] / "scripts" / "bank_as_desed.py"
    subprocess.run([sys.executable, script, bank, folder, "--scale", "0.01"], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")
