"""Labelled scenes as waveforms, for whatever has to be heard through a file: tuning, measuring, and other layouts."""

import csv
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import soxr
from scipy.io import wavfile
from scipy.signal import oaconvolve

from streamsed.arrays import Doubles, Floats
from streamsed.atomic import text_written_whole
from streamsed.audio.media import read_audio
from streamsed.evaluation.labels import Label
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.training.data.augmenter import pick
from streamsed.training.data.bank import clips_in, kinds_in, source_of

RATE = 16_000
HEADER = ["filename", "onset", "offset", "event_label"]
Kinds = Mapping[str, Sequence[Sequence[Path]]]  # the clips of each kind, by source; a synthetic kind has none


def cropped(labels: Iterable[Label], start: float, seconds: float) -> list[Label]:
    """The labels of the stretch that begins at `start`."""
    moved = (Label(max(0, onset - start), min(seconds, offset - start), label) for onset, offset, label in labels)
    return [sound for sound in moved if sound.offset - sound.onset > 0.01]


def write_scenes(scenes: Iterable[tuple[str, Floats, Sequence[Label]]], rate: int, labels: Path, audio: Path) -> None:
    audio.mkdir(parents=True, exist_ok=True)
    with text_written_whole(labels) as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(HEADER)
        for name, samples, sounds in scenes:
            wavfile.write(audio / name, rate, samples.astype(np.float32))
            table.writerows([[name, f"{on:.3f}", f"{off:.3f}", label] for on, off, label in sounds] or [[name]])


class WaveMixer:
    """Hears the recordings of a bank's `split` that `part` slices out."""

    def __init__(self, split: Path, part: slice, seed: int) -> None:
        self.groups: dict[str, dict[str, list[list[Path]]]] = defaultdict(dict)
        for group, kind in kinds_in(split):
            sources = defaultdict(list)
            for clip in clips_in(kind):
                sources[source_of(clip)].append(clip)
            if own := list(sources.values())[part]:
                self.groups[group][kind.name] = own
        self.random = np.random.default_rng(seed)
        self.read = functools.cache(functools.partial(read_audio, sample_rate=RATE))
        self._rooms = clips_in(split / "rooms")

    def _sound(self, kinds: Kinds) -> tuple[str, Floats, Doubles]:
        kind = pick(list(kinds), self.random)
        if not kinds[kind]:
            return kind, *KINDS[kind].draw(RATE, self.random)
        clip = pick(pick(kinds[kind], self.random), self.random)
        samples = soxr.resample(self.read(clip), 100 * self.random.integers(140, 181), RATE, quality="QQ")
        return kind, samples, active_spans(samples, RATE)

    def scene(self, seconds: int, sounds: Sequence[Kinds]) -> tuple[Floats, list[Label]]:
        """Has a sound out of each of `sounds`, and labels them all."""
        dry, labels, random = np.zeros(seconds * RATE, np.float32), [], self.random
        for kinds in sounds:
            kind, samples, spans = self._sound(kinds)
            level = np.concatenate([samples[start:stop] for start, stop in (spans * RATE).astype(int)]).std()
            start = random.uniform(-len(samples) / RATE / 2, seconds - 1)
            first = round(start * RATE)
            heard = samples[max(0, -first) : len(dry) - first]
            dry[max(0, first) :][: len(heard)] += heard * 10 ** (random.uniform(6, 30) / 20) / level
            labels += cropped([Label(onset, offset, kind) for onset, offset in spans], -start, seconds)
        if random.random() < 0.5 and self._rooms:
            room = self.read(pick(self._rooms, random))
            room = room[np.abs(room).argmax() :][:RATE]
            dry = oaconvolve(dry, room / np.linalg.norm(room))[: len(dry)]
        bed = self._sound(self.groups["backgrounds"])[1]
        mixed = dry + np.pad(bed, (0, len(dry)), mode="symmetric")[: len(dry)] / bed.std()
        if random.random() < 0.2:
            mixed = soxr.resample(soxr.resample(mixed, RATE, 8000), 8000, RATE)
        return mixed * 0.5 / np.abs(mixed).max(), labels
