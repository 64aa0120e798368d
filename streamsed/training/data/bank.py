"""The renderings of a sound bank and of the synthetic kinds."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import soxr
from joblib import Parallel, cpu_count, delayed
from rich.progress import track

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.fingerprints import content_digest
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.training.data.augmenter import (
    ALTERED,
    RENDERINGS_PER_KIND,
    UNLABELLED,
    Augmenter,
    Rendering,
    renderings_per_clip,
)
from streamsed.training.data.cache import CachedRendering, cached_entries
from streamsed.training.data.pretrained import PretrainedTeacher
from streamsed.training.progress import CONSOLE

HEARD_SCORE = 0.1  # from which a teacher makes a class unsure, in a clip that has no label
ALTERED_SPEEDS = (0.35, 0.9)  # natural logarithm, either way
LONGEST_ALTERED_SECONDS = 6
SYNTHETIC_CLIPPED_SHARE = 0.3  # alarms are made to be loud
JOBS_PER_BATCH, JOBS_PER_PROCESS = 20, 300  # a process takes a second to start


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def source_of(clip: Path) -> str:
    """The recording that a bank's clip was cut from."""
    return clip.stem.partition("__")[0]


def kinds_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The group and the folder of each kind."""
    for group in RENDERINGS_PER_KIND:
        if not (kinds := sorted(kind for kind in (folder / group).glob("*") if clips_in(kind))):
            raise DataError(f"{folder / group} has no folders of clips: --data must name a sound bank")
        yield from ((group, kind) for kind in kinds)


def held_out_sources(bank: Path, collections: Collection[str]) -> set[str]:
    """The sources whose collection, in the bank's CREDITS.tsv, has one of `collections` in its name.

    A bank without that file has no collections.
    """
    if not collections or not (bank / "CREDITS.tsv").exists():
        return set()
    with (bank / "CREDITS.tsv").open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        if not {"source", "collection"} <= {*(rows.fieldnames or ())}:
            raise DataError(f"{file.name} needs the columns source and collection: add them, or empty data.held_out")
        return {row["source"] for row in rows if any(name in row["collection"] for name in collections)}


def held_out_clips(bank: Path, collections: Collection[str]) -> list[Path]:
    """Of its train and dev splits alike."""
    sources = held_out_sources(bank, collections)
    return sorted(
        clip for split in ("train", "dev") for clip in bank.glob(f"{split}/*/*/*.*") if source_of(clip) in sources
    )


def rooms_in(folder: Path, rate: int) -> list[Floats]:
    return [read_audio(path, rate) for path in clips_in(folder / "rooms")]


def _render_altered(clip: Path, samples: Floats, augmenter: Augmenter) -> Rendering:
    """So much slower or faster, and perhaps backwards, that only the teacher can say what it is."""
    rate, random = augmenter.front_end.settings.sample_rate, augmenter.random
    speed = np.exp(random.choice([-1, 1]) * random.uniform(*ALTERED_SPEEDS))
    samples = soxr.resample(samples, round(rate * speed, -1), rate, "LQ")
    samples = samples[np.abs(samples).argmax() // 2 :][: LONGEST_ALTERED_SECONDS * rate]
    samples = samples[::-1].copy() if random.random() < 0.25 else samples
    rendering = augmenter.render(samples, active_spans(samples, rate))
    return replace(rendering, unsure=(*rendering.unsure, clip.parent.name))


def _clips(folder: Path, with_unlabelled: bool) -> list[tuple[str, Path]]:
    """Each with its group."""
    labelled = [(group, clip) for group, kind in kinds_in(folder) for clip in clips_in(kind)]
    kinds = sorted((folder / UNLABELLED).glob("*")) if with_unlabelled else []
    return labelled + [(UNLABELLED, clip) for kind in kinds for clip in clips_in(kind)]


def _in_parallel[Job](
    render: Callable[[Job, np.random.Generator], list[CachedRendering]], jobs: Sequence[Job], title: str
) -> Iterator[CachedRendering]:
    """Each job has its own seed, so any number of cores gives the same."""

    def run(batch: Sequence[tuple[int, Job]]) -> list[CachedRendering]:
        return [entry for number, job in batch for entry in render(job, np.random.default_rng([len(jobs), number]))]

    batches = [*batched(enumerate(jobs), JOBS_PER_BATCH)]
    parallel = Parallel(min(cpu_count(), 1 + len(jobs) // JOBS_PER_PROCESS), return_as="generator", max_nbytes=None)
    for entries in track(parallel(map(delayed(run), batches)), title, len(batches), console=CONSOLE):
        yield from entries


def _render_recordings(
    folder: Path, front_end: FrontEnd, scale: float, teacher: PretrainedTeacher | None
) -> Iterator[CachedRendering]:
    rate, clips = front_end.settings.sample_rate, _clips(folder, teacher is not None)
    rooms, sizes = rooms_in(folder, rate), Counter(clip.parent for _, clip in clips)

    def render(job: tuple[str, Path], random: np.random.Generator) -> list[CachedRendering]:
        group, clip = job
        samples, source = read_audio(clip, rate), source_of(clip)
        if not samples.any():
            raise DataError(f"{clip} is silent: take it out of the sound bank")
        labelled = Augmenter(front_end, rooms, random, teacher=teacher)
        unlabelled = replace(labelled, unsure_score=HEARD_SCORE)
        spans, augmenter = active_spans(samples, rate), unlabelled if group == UNLABELLED else labelled
        count = renderings_per_clip("other" if group == UNLABELLED else group, sizes[clip.parent], scale)
        altered = int(scale + random.random()) if teacher and group != "backgrounds" else 0
        return [
            *(CachedRendering(group, clip.parent.name, source, augmenter.render(samples, spans)) for _ in range(count)),
            *(
                CachedRendering(UNLABELLED, ALTERED, source, _render_altered(clip, samples, unlabelled))
                for _ in range(altered)
            ),
        ]

    return _in_parallel(render, clips, "Augmenting clips")


def synthesise(
    names: Collection[str], front_end: FrontEnd, rooms: list[Floats], scale: float, teacher: PretrainedTeacher | None
) -> Iterator[CachedRendering]:
    """Their speed stays as it is, since pitch and timing are what tell one beeper from another."""

    def render(job: tuple[str, int], random: np.random.Generator) -> list[CachedRendering]:
        name, number = job
        augmenter = Augmenter(front_end, rooms, random, 0, teacher, np.inf, SYNTHETIC_CLIPPED_SHARE)
        rendering = augmenter.render(*KINDS[name].draw(front_end.settings.sample_rate, random))
        return [CachedRendering(KINDS[name].group, name, str(number), rendering)]

    jobs = [(name, number) for name in sorted(names) for number in range(max(1, round(scale * KINDS[name].count)))]
    return _in_parallel(render, jobs, "Synthesising")


def load_renderings(
    folder: Path,
    synthetic: Collection[str],
    front_end: FrontEnd,
    scale: float,
    cache: Path,
    teacher: PretrainedTeacher | None = None,
) -> tuple[list[CachedRendering], list[CachedRendering]]:
    """The renderings of the recordings in `folder`, and those of the synthetic kinds."""
    paths = [clip for _, clip in _clips(folder, teacher is not None)] + clips_in(folder / "rooms")
    clips = [(path.relative_to(folder).as_posix(), content_digest(path)) for path in paths]
    key, rate = (front_end.settings, scale, clips, teacher and teacher.digest), front_end.settings.sample_rate
    recorded = cached_entries(key, lambda: _render_recordings(folder, front_end, scale, teacher), cache)
    if not synthetic:
        return recorded, []
    make = partial(synthesise, synthetic, front_end, rooms_in(folder, rate), scale, teacher)
    return recorded, cached_entries((key, sorted(synthetic)), make, cache)
