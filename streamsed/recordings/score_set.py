"""A model's scores for some recordings: what is evaluated, and what decoder settings are tried on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.clock import Clock
from streamsed.detection.events import Event
from streamsed.evaluation.labels import Label
from streamsed.evaluation.scores import FrameScores
from streamsed.recordings.scan import bridge_gap

SPLICED = "spliced"  # the name of the one file of a spliced set
SPLICE_SECONDS = 3.0  # of zeros between recordings, so that no event runs on into the next


@dataclass(frozen=True)
class Stretch:
    """Frames of one file that follow one another. A gap in the file's sound starts a new clock."""

    file: str
    clock: Clock
    first_frame: int
    scores: Floats  # (frames, classes): what thresholds are applied to
    early_scores: Floats | None = None

    @property
    def edges(self) -> Doubles:
        return self.clock.edges(self.first_frame, len(self.scores))


def join_stretches(stretches: Iterable[Stretch], columns: Sequence[int]) -> tuple[Doubles, Floats]:
    """One file's edges and scores as `tag --scores` has them: from 0, with a frame of zeros for missing audio."""
    edges, scores = [np.zeros(1)], [np.zeros((0, len(columns)), np.float32)]
    for stretch in stretches:
        own_edges, own_scores = bridge_gap(edges[-1][-1], stretch.edges, stretch.scores[:, columns])
        edges.append(own_edges[1:])
        scores.append(own_scores)
    return np.concatenate(edges), np.concatenate(scores)


@dataclass(frozen=True)
class ScoreSet:
    classes: tuple[str, ...]
    stretches: list[Stretch]  # in the order of `durations`
    durations: dict[str, float]  # by file
    silence: Floats  # by class, the highest score that digital silence gets
    frame_seconds: float
    early_silence: Floats | None = None  # the same for early scores, if the stretches have any
    early_lead: int = 0  # how many frames before a frame's score its early score came
    events: dict[str, list[Event]] = field(default_factory=dict)  # by file, as they were detected while scoring

    def only(self, files: Collection[str]) -> Self:
        numbers = {file: number for number, file in enumerate(files)}
        stretches = sorted((each for each in self.stretches if each.file in numbers), key=lambda it: numbers[it.file])
        return replace(self, stretches=stretches, durations={file: self.durations[file] for file in numbers})

    def tables(self, labels: Collection[str]) -> dict[str, FrameScores]:
        columns = [self.classes.index(label) for label in labels]
        by_file: dict[str, list[Stretch]] = {file: [] for file in self.durations}
        for stretch in self.stretches:
            by_file[stretch.file].append(stretch)
        return {file: FrameScores(*join_stretches(own, columns)) for file, own in by_file.items()}

    def splice(self, truth: Mapping[str, Sequence[Label]]) -> tuple[Self, dict[str, list[Label]]]:
        """The files as one long one, on which a trial takes milliseconds, and their labels on its clock."""
        lengths = [round((seconds + SPLICE_SECONDS) / self.frame_seconds) for seconds in self.durations.values()]
        starts = dict(zip(self.durations, np.cumsum([0, *lengths]).tolist(), strict=False))
        scores, early_scores = np.zeros((2, sum(lengths), len(self.classes)), np.float32)
        for stretch in self.stretches:
            first = starts[stretch.file] + round(stretch.clock.start_seconds / self.frame_seconds) + stretch.first_frame
            frames = slice(first, first + len(stretch.scores))
            scores[frames] = stretch.scores
            early_scores[frames] = 0 if stretch.early_scores is None else stretch.early_scores
        sounds = [
            Label(start * self.frame_seconds + onset, start * self.frame_seconds + offset, label)
            for file, start in starts.items()
            for onset, offset, label in truth[file]
            if label in self.classes
        ]
        whole = Stretch(SPLICED, Clock(self.frame_seconds), 0, scores, early_scores if self.early_lead else None)
        durations = {SPLICED: len(scores) * self.frame_seconds}
        return replace(self, stretches=[whole], durations=durations, events={}), {SPLICED: sounds}
