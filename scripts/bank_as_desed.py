"""Writes a sound bank out in DESED's layout, so that the paper's experiment can run without DESED.

As in DESED, the subsets hear different recordings: the strong clips have half of the training sources, the weak clips
the other half, and the unlabelled clips all of them. Validation is mixed from dev/, and the test set is the dev scenes.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.io import wavfile

from streamsed.audio.media import read_audio
from streamsed.evaluation.labels import read_labels
from streamsed.training.data.settings import DesedSettings
from streamsed.training.data.wave_scenes import HEADER, RATE, WaveMixer, cropped

SECONDS = 10
LAYOUT = DesedSettings(kind="desed")


def scene(mixer):
    events, other = mixer.groups["events"], mixer.groups["other"]
    samples, labels = mixer.scene(
        SECONDS, [events] * mixer.random.integers(1, 4) + [other] * mixer.random.integers(0, 3)
    )
    return samples, [sound for sound in labels if sound.label in events]


def cut_scenes(folder):
    for name, labels in read_labels(folder / "labels.tsv").items():
        samples = read_audio(folder / "audio" / name, RATE)
        for start in range(0, round(len(samples) / RATE), SECONDS):
            yield samples[start * RATE :][: SECONDS * RATE], cropped(labels, start, SECONDS)


def write_subset(out, name, scenes):
    subset = getattr(LAYOUT, name)
    for folder in (out / subset.audio, (out / subset.labels).parent):
        folder.mkdir(parents=True, exist_ok=True)
    with (out / subset.labels).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow({"weak": ["filename", "event_labels"], "unlabelled": ["filename"]}.get(name, HEADER))
        for number, (samples, labels) in enumerate(track(scenes, name)):
            clip = f"Y{name}{number:05}_0.000_10.000.wav"
            wavfile.write(out / subset.audio / clip, RATE, (samples.clip(-1, 1) * 32767).round().astype(np.int16))
            if name == "weak":
                table.writerow([clip, ",".join(sorted({sound.label for sound in labels}))])
            elif name == "unlabelled" or not labels:
                table.writerow([clip])
            else:
                table.writerows([clip, f"{onset:.3f}", f"{offset:.3f}", label] for onset, offset, label in labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="for more or fewer clips")
    arguments = parser.parse_args()
    plan = {
        "strong": ("train", slice(0, None, 2), 2000),
        "weak": ("train", slice(1, None, 2), 1200),
        "unlabelled": ("train", slice(None), 2400),
        "validation": ("dev", slice(None), 200),
    }
    for seed, (name, (split, part, count)) in enumerate(plan.items()):
        mixer = WaveMixer(arguments.bank / split, part, seed)
        write_subset(arguments.out, name, (scene(mixer) for _ in range(round(count * arguments.scale))))
    write_subset(arguments.out, "test", cut_scenes(arguments.bank / "dev_scenes"))


if __name__ == "__main__":
    main()
