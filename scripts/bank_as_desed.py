"""Writes a sound bank out in DESED's layout, so that the paper's experiment can run without DESED.

As in DESED, the subsets hear different recordings: the strong clips have half of the training sources, the weak clips
the other half, and the unlabelled clips all of them. Validation is mixed from dev/, and the test set is the dev scenes.
"""

import argparse
import csv
import functools
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
from rich.progress import track
from scipy.io import wavfile
from scipy.signal import oaconvolve

from streamsed.audio.media import read_audio
from streamsed.evaluation.labels import Label, read_labels
from streamsed.training.data.activity import active_spans
from streamsed.training.data.settings import DesedSettings

RATE, SECONDS = 16_000, 10
LAYOUT = DesedSettings(kind="desed")
STRONG_HEADER = ["filename", "onset", "offset", "event_label"]


@functools.cache
def samples_of(path):
    return read_audio(path, RATE)


def clips_by_source(group, part):
    """For each kind, the clips of the recordings that `part` slices out."""
    kinds = {}
    for kind in sorted(group.iterdir()):
        sources = defaultdict(list)
        for clip in sorted(kind.iterdir()):
            sources[clip.stem.partition("__")[0]].append(clip)
        if own := list(sources.values())[part]:
            kinds[kind.name] = own
    return kinds


class Mixer:
    def __init__(self, split, part, seed):
        self.groups = {group: clips_by_source(split / group, part) for group in ("events", "other", "backgrounds")}
        self.rooms = sorted((split / "rooms").iterdir())
        self.random = np.random.default_rng(seed)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def sound(self, group):
        kind = self.pick(list(self.groups[group]))
        samples = samples_of(self.pick(self.pick(self.groups[group][kind])))
        return kind, soxr.resample(samples, 100 * self.random.integers(140, 181), RATE, quality="QQ")

    def scene(self):
        dry, labels = np.zeros(SECONDS * RATE, np.float32), []
        for group in ["events"] * self.random.integers(1, 4) + ["other"] * self.random.integers(0, 3):
            kind, samples = self.sound(group)
            spans = active_spans(samples, RATE)
            level = np.concatenate([samples[start:stop] for start, stop in (spans * RATE).astype(int)]).std()
            start = self.random.uniform(-len(samples) / RATE / 2, SECONDS - 1)
            first = round(start * RATE)
            heard = samples[max(0, -first) : len(dry) - first]
            dry[max(0, first) :][: len(heard)] += heard * 10 ** (self.random.uniform(6, 30) / 20) / level
            labels += cropped([Label(*span, kind) for span in spans if group == "events"], -start)
        if self.random.random() < 0.5:
            room = samples_of(self.pick(self.rooms))
            room = room[np.abs(room).argmax() :][:RATE]
            dry = oaconvolve(dry, room / np.linalg.norm(room))[: len(dry)]
        bed = self.sound("backgrounds")[1]
        mixed = dry + np.pad(bed, (0, len(dry)), mode="symmetric")[: len(dry)] / bed.std()
        if self.random.random() < 0.2:
            mixed = soxr.resample(soxr.resample(mixed, RATE, 8000), 8000, RATE)
        return mixed * 0.5 / np.abs(mixed).max(), labels


def cropped(labels, start):
    """The labels of the clip that begins at `start`."""
    moved = (Label(max(0, onset - start), min(SECONDS, offset - start), label) for onset, offset, label in labels)
    return [sound for sound in moved if sound.offset - sound.onset > 0.01]


def cut_scenes(folder):
    for name, labels in read_labels(folder / "labels.tsv").items():
        samples = read_audio(folder / "audio" / name, RATE)
        for start in range(0, round(len(samples) / RATE), SECONDS):
            yield samples[start * RATE :][: SECONDS * RATE], cropped(labels, start)


def write_subset(out, name, scenes):
    subset = getattr(LAYOUT, name)
    for folder in (out / subset.audio, (out / subset.labels).parent):
        folder.mkdir(parents=True, exist_ok=True)
    with (out / subset.labels).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow({"weak": ["filename", "event_labels"], "unlabelled": ["filename"]}.get(name, STRONG_HEADER))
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
        mixer = Mixer(arguments.bank / split, part, seed)
        write_subset(arguments.out, name, (mixer.scene() for _ in range(round(count * arguments.scale))))
    write_subset(arguments.out, "test", cut_scenes(arguments.bank / "dev_scenes"))


if __name__ == "__main__":
    main()
