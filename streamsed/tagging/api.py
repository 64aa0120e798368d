"""`streamsed.tag` and `streamsed.score`."""

import io
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import ArrayLike

from streamsed.arrays import Doubles, Floats
from streamsed.audio.blocks import Block
from streamsed.audio.urls import is_url
from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.detection.intake import as_array
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import AudioError, UsageError
from streamsed.recordings.scan import BLOCK_SECONDS, Scan, run_scans

Sound = str | os.PathLike[str] | IO[bytes] | ArrayLike


@dataclass(frozen=True, eq=False)
class Frames:
    """What a model says of each frame of a sound. One frame of zeros stands for any stretch of missing audio."""

    labels: tuple[str, ...]
    edges: Doubles  # (frames + 1,) seconds
    scores: Floats  # (frames, labels)
    embeddings: Floats | None = None  # (frames, units)


def _array_scan(sound: ArrayLike, sample_rate: float | None) -> Scan:
    samples = as_array(sound)
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise AudioError(
            "give one file's path, an open file, or samples of shape (n,) or (n, channels) with sample_rate="
        )
    if not isinstance(sample_rate, Real) or not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(
            f"samples need their rate, from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}: give sample_rate=16_000"
        )
    samples = samples if samples.ndim == 2 else samples[:, None]
    if samples.shape[1] > max(len(samples), MAX_CHANNELS):
        raise AudioError(f"samples must be (n, channels), not {samples.shape}: transpose them")
    size = round(BLOCK_SECONDS * sample_rate)
    blocks = (
        Block(samples[at : at + size], cast(int, sample_rate), at / sample_rate) for at in range(0, len(samples), size)
    )
    return Scan(Path("the array"), sound=blocks)


def _make_scan(sound: Sound, sample_rate: float | None) -> Scan:
    if isinstance(sound, str) and is_url(sound):  # it may hold a password, so it is not shown
        raise AudioError("only files are read, not URLs: save the stream with `streamsed record`")
    if not isinstance(sound, (str, os.PathLike)) and not hasattr(sound, "read"):
        return _array_scan(sound, sample_rate)
    if sample_rate is not None:
        raise UsageError("a file has its own rate: leave out sample_rate=, which is for an array")
    if isinstance(sound, (str, os.PathLike)):
        return Scan(Path(sound))
    if isinstance(sound, io.TextIOBase) or getattr(sound, "closed", False):
        raise AudioError("the file must be open for reading bytes: use open(path, 'rb')")
    return Scan(Path("the open file"), file_object=cast(IO[bytes], sound))


def _run(engine: Engine, scan: Scan, options: StreamOptions, channel: int | None) -> None:
    (scan,) = run_scans(engine, [scan], options, channel)
    if scan.error is not None:
        raise scan.error
    if scan.damage is not None:
        warnings.warn(f"{scan.path}: {scan.damage}", stacklevel=3)


def tag(
    path: Sound,
    *,
    sample_rate: float | None = None,
    model: str | Path | None = None,
    labels: Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    provider: str = RunOptions.provider,
    threads: int = RunOptions.threads,
    jobs: int = RunOptions.jobs,
    hop_seconds: float | None = None,
    channel: int | None = None,
    calibration_db: float | None = None,
) -> list[Event]:
    """The sounds in an audio or video file, as closed events in order of onset.

    In place of a path it takes an open binary file, or samples as `Detector.feed` does, with their `sample_rate`.
    `model` is a bundled model's name or a path. `labels` chooses classes. `threshold` is one for all classes, or a
    mapping by label. `channel` picks one channel, counted from 1. `calibration_db` turns levels into dB(A).
    `jobs` is how many cores it may use, which changes no result.

    A file that cannot be read raises AudioError. A damaged one gives what could be read, with a warning.
    """
    scan = _make_scan(path, sample_rate)
    engine = Engine(model, RunOptions(provider, threads, hop_seconds, files=True, jobs=jobs))
    _run(engine, scan, StreamOptions.of(labels, threshold, calibration_db), channel)
    return scan.events


def score(
    path: Sound,
    *,
    sample_rate: float | None = None,
    model: str | Path | None = None,
    labels: Sequence[str] | None = None,
    embed: bool = False,
    provider: str = RunOptions.provider,
    threads: int = RunOptions.threads,
    jobs: int = RunOptions.jobs,
    hop_seconds: float | None = None,
    channel: int | None = None,
) -> Frames:
    """The frame scores that `tag` applies its thresholds to, and with `embed` the embeddings, for the same inputs."""
    scan, options = _make_scan(path, sample_rate), StreamOptions.of(labels, None)
    engine = Engine(model, RunOptions(provider, threads, hop_seconds, files=True, jobs=jobs), embed=embed)
    stream = engine.open(engine.model.sample_rate, options)
    nothing = engine.step({stream: []})[stream]  # has the shapes of a sound with no frames
    edges, scores, embeddings = [np.zeros(1)], [nothing.scores], [nothing.embeddings]

    def add_scores(new_edges: Doubles, new_scores: Floats) -> None:
        edges.append(new_edges[1:])
        scores.append(new_scores)

    scan.on_scores, scan.on_embeddings = add_scores, lambda _, new: embeddings.append(new)
    _run(engine, scan, options, channel)
    return Frames(
        stream.labels, np.concatenate(edges), np.concatenate(scores), np.concatenate(embeddings) if embed else None
    )
