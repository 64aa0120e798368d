"""A model's scores for some recordings, taken once by the path of `tag`, so that any settings can be tried on them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.engine import Engine
from streamsed.detection.events import Update
from streamsed.detection.features import SILENCE_DBFS
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.scores import FrameScores
from streamsed.recordings.inputs import Recording
from streamsed.recordings.progress import Progress
from streamsed.recordings.scan import Scan, run_scans

SILENCE_SECONDS = 21  # over two of the papers' windows


@dataclass(frozen=True)
class Stretch:
    """Frames that follow one another. A gap in a file's sound starts a new clock."""

    file: str
    clock: Clock
    first_frame: int
    scores: Floats
    early_scores: Floats | None = None

    @property
    def edges(self) -> Doubles:
        return self.clock.edges(self.first_frame, len(self.scores))


@dataclass(frozen=True)
class ScoreSet:
    classes: tuple[str, ...]
    stretches: list[Stretch]
    durations: dict[str, float]  # by file
    silence: Floats  # by class, the highest score that digital silence gets
    frame_seconds: float
    early_silence: Floats | None = None  # the same for early scores, if the takes have any

    def only(self, files: Collection[str]) -> Self:
        durations = {file: self.durations[file] for file in files}
        numbers = {file: number for number, file in enumerate(durations)}
        stretches = sorted(
            (stretch for stretch in self.stretches if stretch.file in numbers),
            key=lambda stretch: numbers[stretch.file],
        )
        return replace(self, stretches=stretches, durations=durations)

    def tables(self, labels: Collection[str]) -> dict[str, FrameScores]:
        """The scores as `tag --scores` has them, with a frame of zeros for missing audio."""
        columns = [self.classes.index(label) for label in labels]
        nothing = np.zeros((1, len(columns)), np.float32)
        edges = {file: [np.zeros(1)] for file in self.durations}
        scores = {file: [nothing[:0]] for file in self.durations}
        for stretch in self.stretches:
            after_gap = bool(stretch.edges[0] > edges[stretch.file][-1][-1])
            edges[stretch.file].append(stretch.edges[not after_gap :])
            scores[stretch.file] += [nothing[:after_gap], stretch.scores[:, columns]]
        return {file: FrameScores(np.concatenate(edges[file]), np.concatenate(scores[file])) for file in edges}


def settling_frames(settings: DecoderSettings, frame_seconds: float) -> int:
    """After this many quiet frames, a decoder is as new."""
    return round((settings.gap_seconds + settings.min_seconds) / frame_seconds) + 4


def _joined(pieces: Sequence[Stretch]) -> Stretch:
    early = [piece.early_scores for piece in pieces if piece.early_scores is not None]
    scores = np.concatenate([piece.scores for piece in pieces])
    return replace(pieces[0], scores=scores, early_scores=np.concatenate(early) if early else None)


@dataclass(eq=False)
class ScoredFile(Scan):
    """Keeps the scores, but for the stretches that `is_idle` holds to be of no interest."""

    file: str = ""
    is_idle: Callable[[Update], bool] = lambda update: False
    stretches: list[Stretch] = field(default_factory=list)
    muted_seconds: float = 0.0
    _pieces: list[Stretch] = field(default_factory=list)

    def add_update(self, update: Update, ends_stream: bool) -> None:
        super().add_update(update, ends_stream)
        self.muted_seconds += float(np.diff(update.edges)[update.levels_dbfs <= SILENCE_DBFS].sum())
        idle = self.is_idle(update)
        if len(update.scores) and not idle:
            early = None if update.early_scores is None else update.early_scores.copy()
            self._pieces.append(Stretch(self.file, update.clock, update.first_frame, update.scores.copy(), early))
        if self._pieces and (idle or ends_stream):
            self.stretches.append(_joined(self._pieces))
            self._pieces.clear()


def scan_recordings(
    engine: Engine,
    recordings: Mapping[str, Recording],
    options: StreamOptions,
    is_idle: Callable[[Update], bool] = ScoredFile.is_idle,
) -> Iterator[ScoredFile]:
    """Each recording's scan, in order, whether or not it could be read."""
    progress = Progress(len(recordings), sum(recording.size for recording in recordings.values()))

    def advance(scan: Scan) -> None:
        assert isinstance(scan, ScoredFile)
        share = min(1.0, scan.duration_seconds / scan.expected_seconds) if scan.expected_seconds else 0.0
        progress.advance(0, round(share * recordings[scan.file].size))

    scans = (ScoredFile(recording.path, file=file, is_idle=is_idle) for file, recording in recordings.items())
    try:
        for scan in run_scans(engine, scans, options, on_step=advance):
            assert isinstance(scan, ScoredFile)
            progress.finish(0, [recordings[scan.file]])
            if scan.error or scan.damage:
                progress.hide()
            yield scan
    finally:
        progress.hide()


def collect_scores(engine: Engine, options: StreamOptions, scans: Collection[ScoredFile]) -> ScoreSet:
    rate = engine.model.sample_rate
    stream = engine.open(rate, options)
    silence = engine.step({stream: np.zeros(SILENCE_SECONDS * rate, np.float32)}, ending=[stream])[stream]
    early = None if silence.early_scores is None else silence.early_scores.max(0)
    stretches = [stretch for scan in scans for stretch in scan.stretches]
    durations = {scan.file: scan.duration_seconds for scan in scans}
    return ScoreSet(stream.labels, stretches, durations, silence.scores.max(0), engine.frame_seconds, early)


def score_recordings(
    engine: Engine, recordings: Mapping[str, Recording], options: StreamOptions, skip: Callable[[list[str], str], None]
) -> ScoreSet:
    """`skip` hears of each recording that cannot be read to its end, and of the cause."""
    whole = []
    for scan in scan_recordings(engine, recordings, options):
        if scan.error or scan.damage:
            skip([scan.file], str(scan.error or f"{scan.path}: {scan.damage}"))
        else:
            whole.append(scan)
    return collect_scores(engine, options, whole)
