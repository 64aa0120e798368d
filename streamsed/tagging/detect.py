"""The events and the frame scores of whole files, in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.detection.options import StreamOptions
from streamsed.recordings.scan import Scan, run_scans


@dataclass(frozen=True)
class Detections:
    events: list[Event]  # closed, in order of onset
    labels: tuple[str, ...]
    edges: Doubles  # (frames + 1,) seconds, from 0 and without gaps
    scores: Floats  # (frames, labels): what thresholds are applied to
    duration_seconds: float
    damage: str | None  # why only a part of the file was read


class _Frames:
    def __init__(self, label_count: int) -> None:
        self.edges: list[Doubles] = [np.zeros(1)]
        self.scores: list[Floats] = [np.zeros((0, label_count), np.float32)]

    def __call__(self, edges: Doubles, scores: Floats) -> None:
        self.edges.append(edges[1:])
        self.scores.append(scores)


def detect_files(
    engine: Engine, paths: Iterable[Path | str], options: StreamOptions | None = None, channel: int | None = None
) -> Iterator[Detections]:
    """One result per path, in order; short clips share the engine's steps. Raises AudioError for an unreadable file."""
    options = options or StreamOptions()
    labels = engine.open(engine.model.sample_rate, options).labels
    for scan in run_scans(engine, (Scan(Path(path), _Frames(len(labels))) for path in paths), options, channel):
        if scan.error is not None:
            raise scan.error
        assert isinstance(scan.on_scores, _Frames)
        edges, scores = np.concatenate(scan.on_scores.edges), np.concatenate(scan.on_scores.scores)
        yield Detections(scan.events, labels, edges, scores, scan.duration_seconds, scan.damage)


def detect_file(
    engine: Engine, path: Path | str, options: StreamOptions | None = None, channel: int | None = None
) -> Detections:
    (detections,) = detect_files(engine, [path], options, channel)
    return detections
