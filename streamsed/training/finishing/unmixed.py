"""Judges a detector on clips as they were recorded, each by its peak score."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats, Indices
from streamsed.detection.card import DecoderSettings
from streamsed.recordings.replay import Replay
from streamsed.recordings.score_set import ScoreSet
from streamsed.training.data.settings import SceneSettings

FEWEST_CLIPS = 3  # of a class, for its average precision to count


def average_precision(true: NDArray[np.bool_], scores: Floats) -> float:
    ranked = true[np.argsort(-scores, kind="stable")]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


class UnmixedClips:
    """A bank's clips, and which of `classes` each is known to hold or to lack."""

    def __init__(self, paths: Iterable[Path], classes: Sequence[str], settings: SceneSettings) -> None:
        self.paths, self.classes = [path for path in paths if path.parts[-3] != "unlabelled"], classes
        self.kinds = np.array([path.parent.name for path in self.paths])
        self.true = np.array([np.isin(classes, settings.labels_of(kind)) for kind in self.kinds.tolist()])
        self.false = ~self.true & ~np.array([np.isin(classes, settings.unsure.get(kind, ())) for kind in self.kinds])

    def average_precisions(self, peaks: Floats, labels: Iterable[str]) -> dict[str, float]:
        """`peaks` is (clips, classes)."""
        columns, known = {label: self.classes.index(label) for label in labels}, self.true | self.false
        return {
            label: average_precision(self.true[known[:, at], at], peaks[known[:, at], at])
            for label, at in columns.items()
            if self.true[:, at].sum() >= FEWEST_CLIPS
        }


def peaks_of(score_set: ScoreSet, classes: Sequence[str]) -> Floats:
    """(clips, classes), with 0 for a class that the set lacks."""
    peaks = np.array([table.scores.max(0) for table in score_set.tables(score_set.classes).values()])
    columns = [
        peaks[:, score_set.classes.index(label)] if label in score_set.classes else 0 * peaks[:, 0] for label in classes
    ]
    return np.stack(columns, axis=1)


def event_counts(score_set: ScoreSet, label: str, settings: Iterable[DecoderSettings]) -> Indices:
    """(settings, clips)"""
    trials = list(settings)
    replay = Replay(score_set, label, trials[0])
    return np.array([np.bincount(replay.spans(each).files, minlength=len(score_set.durations)) for each in trials])
