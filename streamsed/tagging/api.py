"""`streamsed.tag`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from streamsed.audio.blocks import Block
from streamsed.audio.urls import is_url
from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.detection.intake import as_array
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import AudioError, UsageError
from streamsed.recordings.scan import BLOCK_SECONDS, Scan, run_scans


def _array_scan(sound: ArrayLike, sample_rate: float | None) -> Scan:
    samples = as_array(sound)
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise AudioError("`tag` takes one file's path, or samples of shape (n,) or (n, channels) with sample_rate=")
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


def _file_scan(path: str | os.PathLike[str], sample_rate: float | None) -> Scan:
    if isinstance(path, str) and is_url(path):  # it may hold a password, so it is not shown
        raise AudioError("`tag` reads files, not URLs: save the stream with `streamsed record`")
    if sample_rate is not None:
        raise UsageError("a file has its own rate: leave out sample_rate=, which is for an array")
    return Scan(Path(path))


def tag(
    path: str | os.PathLike[str] | ArrayLike,
    *,
    sample_rate: float | None = None,
    model: str | Path | None = None,
    labels: Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    provider: str = RunOptions.provider,
    threads: int = RunOptions.threads,
    hop_seconds: float | None = None,
    channel: int | None = None,
) -> list[Event]:
    """The sounds in an audio or video file, as closed events in order of onset.

    In place of a path it takes samples as `Detector.feed` does, with their `sample_rate`.
    `model` is a bundled model's name or a path. `labels` chooses classes. `threshold` is one for all classes, or a
    mapping by label. `channel` picks one channel, counted from 1.

    A file that cannot be read raises AudioError. A damaged one gives what could be read, with a warning.
    """
    scan = _file_scan(path, sample_rate) if isinstance(path, (str, os.PathLike)) else _array_scan(path, sample_rate)
    engine = Engine(load_model(model), RunOptions(provider, threads, hop_seconds))
    (scan,) = run_scans(engine, [scan], StreamOptions.of(labels, threshold), channel)
    if scan.error is not None:
        raise scan.error
    if scan.damage is not None:
        warnings.warn(f"{scan.path}: {scan.damage}", stacklevel=2)
    return scan.events
