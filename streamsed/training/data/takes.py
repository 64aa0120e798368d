"""Turns each clip of a sound bank into several takes: spectra at other speeds and in other rooms.

Scenes are then mixed from spectra, which is many times quicker than mixing and analysing waveforms.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import soxr
from rich.progress import track
from scipy.signal import oaconvolve

from streamsed.arrays import Floats
from streamsed.atomic import written_whole
from streamsed.audio.media import read_audio
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.training.data.activity import active_spans
from streamsed.training.progress import CONSOLE

TAKES_PER_KIND = {"events": 520, "other": 90, "backgrounds": 40}
FEWEST_TAKES_PER_CLIP, MOST_TAKES_PER_CLIP = 2, 20
SPEED_SPREAD = 0.2  # natural logarithm
REVERBERANT_SHARE = 0.55
TAIL_SECONDS = 0.8
CACHE_FORMAT = 1
Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Take:
    spectra: Floats  # (frames, bands) power, scaled to a mean frame sum of 1 while the sound is on
    active: Floats  # (frames,) the share of each frame in which it is on


Sources = list[list[Take]]  # the takes of one kind of sound, by the recording that they came from
Bank = dict[str, dict[str, Sources]]  # by group (events, other, backgrounds), then by kind


def pick(choices: Sequence[Choice], random: np.random.Generator) -> Choice:
    return choices[int(random.integers(len(choices)))]


def _reverberate(samples: Floats, room: Floats, rate: int, random: np.random.Generator) -> Floats:
    response = room[np.abs(room).argmax() :].copy()  # from the direct sound on, so that the labels stay in place
    response[rate // 400 :] *= 10 ** (random.uniform(-12, 3) / 20)  # nearer or farther
    response *= np.exp(-np.arange(len(response), dtype=np.float32) / (rate * random.uniform(0.2, 3)))
    wet: Floats = oaconvolve(samples, response[: 2 * rate])[: len(samples) + int(TAIL_SECONDS * rate)]
    return wet


def _take(samples: Floats, rooms: Sequence[Floats], front_end: FrontEnd, random: np.random.Generator) -> Take:
    rate, hop = front_end.settings.sample_rate, front_end.settings.hop_size
    speed = float(np.exp(random.triangular(-SPEED_SPREAD, 0, SPEED_SPREAD)))
    lead = int(random.integers(hop, 2 * hop))  # silence first, so that a sudden start is analysed like any other
    spans = active_spans(samples, rate) * rate / speed + lead
    samples = soxr.resample(samples, round(rate * speed, -1), rate, quality="LQ")
    if rooms and random.random() < REVERBERANT_SHARE:
        samples = _reverberate(samples, pick(rooms, random), rate, random)
    samples = np.pad(samples, (lead, max(hop, int(spans.max()) - lead - len(samples))))
    spectra = front_end.spectrogram(samples)[0]
    starts = np.arange(len(spectra))[:, None] * hop
    active = ((np.minimum(spans[:, 1], starts + hop) - np.maximum(spans[:, 0], starts)) / hop).clip(0).sum(1).clip(0, 1)
    return Take(spectra / np.float32(np.average(spectra.sum(1), weights=active)), active.astype(np.float32))


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def _kinds(folder: Path) -> Iterator[tuple[str, Path]]:
    for group in TAKES_PER_KIND:
        if not (kinds := sorted(kind for kind in (folder / group).glob("*") if _files(kind))):
            raise DataError(f"{folder / group} has no folders of clips: --data must name a sound bank")
        yield from ((group, kind) for kind in kinds)


def _make_bank(folder: Path, front_end: FrontEnd) -> Bank:
    random, rate = np.random.default_rng(0), front_end.settings.sample_rate
    rooms = [read_audio(path, rate) for path in _files(folder / "rooms")]
    bank: Bank = {group: {} for group in TAKES_PER_KIND}
    for group, kind in track(list(_kinds(folder)), "Preparing takes", console=CONSOLE):
        clips = _files(kind)
        count = int(np.clip(TAKES_PER_KIND[group] // len(clips), FEWEST_TAKES_PER_CLIP, MOST_TAKES_PER_CLIP))
        by_source: dict[str, list[Take]] = defaultdict(list)
        for clip in clips:
            samples = read_audio(clip, rate)
            if not samples.any():
                raise DataError(f"{clip} is silent: take it out of the sound bank")
            by_source[clip.stem.partition("__")[0]] += [_take(samples, rooms, front_end, random) for _ in range(count)]
        bank[group][kind.name] = list(by_source.values())
    return bank


def load_bank(folder: Path, front_end: FrontEnd, cache: Path) -> Bank:
    """The takes of `folder`, made once and then mapped from `cache`, so that runs share their memory."""
    clips = [(str(path.relative_to(folder)), path.stat().st_size) for path in sorted(folder.glob("*/**/*.*"))]
    key = hashlib.sha256(repr((CACHE_FORMAT, front_end.settings, clips)).encode()).hexdigest()[:16]
    frames_path, index_path = cache / f"takes-{key}.npy", cache / f"takes-{key}.json"
    if not index_path.exists():
        _save(_make_bank(folder, front_end), frames_path, index_path)
    frames = np.asarray(np.load(frames_path, mmap_mode="r"))
    return {
        group: {
            kind: [[Take(frames[start:stop, 1:], frames[start:stop, 0]) for start, stop in takes] for takes in sources]
            for kind, sources in kinds.items()
        }
        for group, kinds in json.loads(index_path.read_bytes()).items()
    }


def _save(bank: Bank, frames_path: Path, index_path: Path) -> None:
    rows: list[Floats] = []
    length = 0

    def place(take: Take) -> tuple[int, int]:
        nonlocal length
        rows.append(np.column_stack([take.active, take.spectra]))
        length += len(take.active)
        return length - len(take.active), length

    index = {
        group: {kind: [[place(take) for take in takes] for takes in sources] for kind, sources in kinds.items()}
        for group, kinds in bank.items()
    }
    frames_path.parent.mkdir(parents=True, exist_ok=True)
    np.save(frames_path, np.concatenate(rows))
    with written_whole(index_path) as partial:
        partial.write_text(json.dumps(index), encoding="utf-8")
