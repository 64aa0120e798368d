"""The sounds that the release's files were made from, and are checked with."""

import numpy as np
from scipy.io import wavfile

RATE = 16_000
ARCHIVE_FILES = 64  # over a batch of `tag`
TAG_ARGUMENTS = ["in/??.wav", "in/last.wav", "--model=tuned.onnx", "--jobs=1", "--output=events.csv"]


def make_scene(seed, kinds=("beep", "hiss", "chord")):
    """Faint noise, with a sound of 0.8 s every 2 s from 1 s on."""
    random = np.random.RandomState(seed)  # its numbers are the same in every version of numpy
    time, samples = np.arange(round(0.8 * RATE)) / RATE, random.normal(0, 0.002, (2 * len(kinds) + 1) * RATE)
    for number, kind in enumerate(kinds):
        pitches = {"beep": [2000], "chord": [500, 800, 5000], "hiss": [], "hum": [200]}[kind]
        tones = [0.2 * np.sin(2 * np.pi * hz * random.uniform(0.97, 1.03) * time) for hz in pitches]
        samples[(2 * number + 1) * RATE :][: len(time)] += sum(tones) if tones else random.normal(0, 0.1, len(time))
    return samples.astype(np.float32)


def write_scene(path, seed, kinds=("beep", "hiss", "chord")):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, RATE, make_scene(seed, kinds))
    return path


def write_archive(folder):
    """The recordings of the interrupted `tag`, but for the last."""
    return [write_scene(folder / f"in/{number:02}.wav", number, ["beep"]) for number in range(ARCHIVE_FILES)]


def write_bank(folder):
    for split in ("train", "dev"):
        for seed in range(3):
            for group, kind in ("events", "beep"), ("events", "hiss"), ("other", "hum"):
                write_scene(folder / split / group / kind / f"source{seed}__0.wav", seed, [kind])
            write_scene(folder / split / "backgrounds" / "room" / f"source{seed}__0.wav", seed, [])
    rows = ["filename\tonset\toffset\tevent_label"]
    for seed in range(3):
        write_scene(folder / "dev_scenes" / "audio" / f"{seed}.wav", seed, ["beep", "hiss"])
        rows += [f"{seed}.wav\t1\t1.8\tbeep", f"{seed}.wav\t3\t3.8\thiss"]
    (folder / "dev_scenes" / "labels.tsv").write_text("\n".join(rows))
    return folder
