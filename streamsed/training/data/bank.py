"""The takes of a sound bank and of the synthetic kinds. They are made once, and then mapped from a cache."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
from rich.progress import track

from streamsed.arrays import Floats
from streamsed.atomic import written_whole
from streamsed.audio.media import read_audio
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.fingerprints import content_digest
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.training.data.array_files import write_array
from streamsed.training.data.takes import TAKES_PER_KIND, Bank, Studio, Take, takes_per_clip
from streamsed.training.progress import CONSOLE

CACHE_FORMAT = 2


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def source_of(clip: Path) -> str:
    """The recording that a bank's clip was cut from."""
    return clip.stem.partition("__")[0]


def kinds_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The group and the folder of each kind."""
    for group in TAKES_PER_KIND:
        if not (kinds := sorted(kind for kind in (folder / group).glob("*") if clips_in(kind))):
            raise DataError(f"{folder / group} has no folders of clips: --data must name a sound bank")
        yield from ((group, kind) for kind in kinds)


def rooms_in(folder: Path, rate: int) -> list[Floats]:
    return [read_audio(path, rate) for path in clips_in(folder / "rooms")]


def _recorded(folder: Path, front_end: FrontEnd, scale: float) -> Bank:
    rate = front_end.settings.sample_rate
    studio = Studio(front_end, rooms_in(folder, rate), np.random.default_rng(0))
    bank: Bank = {group: {} for group in TAKES_PER_KIND}
    for group, kind in track(list(kinds_in(folder)), "Preparing takes", console=CONSOLE):
        clips = clips_in(kind)
        by_source: dict[str, list[Take]] = defaultdict(list)
        for clip in clips:
            samples = read_audio(clip, rate)
            if not samples.any():
                raise DataError(f"{clip} is silent: take it out of the sound bank")
            spans, count = active_spans(samples, rate), takes_per_clip(group, len(clips), scale)
            by_source[source_of(clip)] += [studio.take(samples, spans) for _ in range(count)]
        bank[group][kind.name] = list(by_source.values())
    return bank


def synthesised(names: Collection[str], front_end: FrontEnd, rooms: list[Floats], scale: float) -> Bank:
    """Their speed stays as it is, since pitch and timing are what tell one beeper from another."""
    studio, rate = Studio(front_end, rooms, np.random.default_rng(1), 0), front_end.settings.sample_rate
    bank: Bank = {group: {} for group in TAKES_PER_KIND}
    for name in track(sorted(names), "Synthesising", console=CONSOLE):
        kind = KINDS[name]
        count = max(1, round(scale * kind.takes))
        bank[kind.group][name] = [[studio.take(*kind.draw(rate, studio.random))] for _ in range(count)]
    return bank


def load_banks(
    folder: Path, synthetic: Collection[str], front_end: FrontEnd, scale: float, cache: Path
) -> tuple[Bank, Bank]:
    """The takes of the recordings in `folder`, and those of the synthetic kinds."""
    paths = [path for _, kind in kinds_in(folder) for path in clips_in(kind)] + clips_in(folder / "rooms")
    clips = [(path.relative_to(folder).as_posix(), content_digest(path)) for path in paths]
    key, rate = (CACHE_FORMAT, front_end.settings, scale, clips), front_end.settings.sample_rate
    recorded = _cached(key, lambda: _recorded(folder, front_end, scale), cache)
    if not synthetic:
        return recorded, {}
    made = _cached(
        (key, sorted(synthetic)), lambda: synthesised(synthetic, front_end, rooms_in(folder, rate), scale), cache
    )
    return recorded, made


def _cached(key: object, make: Callable[[], Bank], cache: Path) -> Bank:
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    frames_path, index_path = cache / f"takes-{digest}.npy", cache / f"takes-{digest}.json"
    if not index_path.exists():
        _save(make(), frames_path, index_path)
    frames = np.asarray(np.load(frames_path, mmap_mode="r"))
    return {
        group: {
            kind: [[Take(frames[start:stop, 1:], frames[start:stop, 0]) for start, stop in takes] for takes in sources]
            for kind, sources in kinds.items()
        }
        for group, kinds in json.loads(index_path.read_bytes()).items()
    }


def _save(bank: Bank, frames_path: Path, index_path: Path) -> None:
    placed: list[Take] = []
    length = 0

    def place(take: Take) -> tuple[int, int]:
        nonlocal length
        placed.append(take)
        length += len(take.active)
        return length - len(take.active), length

    index = {
        group: {kind: [[place(take) for take in takes] for takes in sources] for kind, sources in kinds.items()}
        for group, kinds in bank.items()
    }
    with written_whole(index_path) as partial_index, written_whole(frames_path) as partial_frames:
        parts = (np.column_stack([take.active, take.spectra]) for take in placed)
        write_array(partial_frames, (length, 1 + placed[0].spectra.shape[1]), parts)
        partial_index.write_text(json.dumps(index), encoding="utf-8")
