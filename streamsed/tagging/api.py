"""`streamsed.tag`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.tagging.scan import Scan, run_scans


def tag(
    path: str | os.PathLike[str],
    *,
    model: str | Path | None = None,
    labels: Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    provider: str = RunOptions.provider,
    threads: int = RunOptions.threads,
    hop_seconds: float | None = None,
    channel: int | None = None,
) -> list[Event]:
    """The sounds in an audio or video file, as closed events in order of onset.

    `model` is a bundled model's name or a path. `labels` chooses classes. `threshold` is one for all classes, or a
    mapping by label. `channel` picks one channel, counted from 1.

    A file that cannot be read raises AudioError. A damaged one gives what could be read, with a warning.
    """
    engine = Engine(load_model(model), RunOptions(provider, threads, hop_seconds))
    (scan,) = run_scans(engine, [Scan(Path(path))], StreamOptions.of(labels, threshold), channel)
    if scan.error is not None:
        raise scan.error
    if scan.damage is not None:
        warnings.warn(f"{scan.path}: {scan.damage}", stacklevel=2)
    return scan.events
