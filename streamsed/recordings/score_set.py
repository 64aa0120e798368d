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
class Take:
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
class Tape:
    classes: tuple[str, ...]
    takes: list[Take]
    durations: dict[str, float]  # by file
    silence: Floats  # by class, the highest score that digital silence gets
    frame_seconds: float
    early_silence: Floats | None = None  # the same for early scores, if the takes have any

    def only(self, files: Collection[str]) -> Self:
        durations = {file: self.durations[file] for file in files}
        numbers = {file: number for number, file in enumerate(durations)}
        takes = sorted((take for take in self.takes if take.file in numbers), key=lambda take: numbers[take.file])
        return replace(self, takes=takes, durations=durations)

    def tables(self, labels: Collection[str]) -> dict[str, FrameScores]:
        """The scores as `tag --scores` has them, with a frame of zeros for missing audio."""
        columns = [self.classes.index(label) for label in labels]
        nothing = np.zeros((1, len(columns)), np.float32)
        edges = {file: [np.zeros(1)] for file in self.durations}
        scores = {file: [nothing[:0]] for file in self.durations}
        for take in self.takes:
            after_gap = bool(take.edges[0] > edges[take.file][-1][-1])
            edges[take.file].append(take.edges[not after_gap :])
            scores[take.file] += [nothing[:after_gap], take.scores[:, columns]]
        return {file: FrameScores(np.concatenate(edges[file]), np.concatenate(scores[file])) for file in edges}


def settling_frames(settings: DecoderSettings, frame_seconds: float) -> int:
    """After this many quiet frames, a decoder is as new."""
    return round((settings.gap_seconds + settings.min_seconds) / frame_seconds) + 4


def _joined(pieces: Sequence[Take]) -> Take:
    early = [piece.early_scores for piece in pieces if piece.early_scores is not None]
    scores = np.concatenate([piece.scores for piece in pieces])
    return replace(pieces[0], scores=scores, early_scores=np.concatenate(early) if early else None)


@dataclass(eq=False)
class TapingScan(Scan):
    """Keeps the scores, but for the stretches that `is_idle` holds to be of no interest."""

    file: str = ""
    is_idle: Callable[[Update], bool] = lambda update: False
    takes: list[Take] = field(default_factory=list)
    muted_seconds: float = 0.0
    _pieces: list[Take] = field(default_factory=list)

    def take(self, update: Update, ends_stream: bool) -> None:
        super().take(update, ends_stream)
        self.muted_seconds += float(np.diff(update.edges)[update.levels_dbfs <= SILENCE_DBFS].sum())
        idle = self.is_idle(update)
        if len(update.scores) and not idle:
            early = None if update.early_scores is None else update.early_scores.copy()
            self._pieces.append(Take(self.file, update.clock, update.first_frame, update.scores.copy(), early))
        if self._pieces and (idle or ends_stream):
            self.takes.append(_joined(self._pieces))
            self._pieces.clear()


def tape_scans(
    engine: Engine,
    recordings: Mapping[str, Recording],
    options: StreamOptions,
    is_idle: Callable[[Update], bool] = TapingScan.is_idle,
) -> Iterator[TapingScan]:
    """Each recording's scan, in order, whether or not it could be read."""
    progress = Progress(len(recordings), sum(recording.size for recording in recordings.values()))

    def advance(scan: Scan) -> None:
        assert isinstance(scan, TapingScan)
        share = min(1.0, scan.duration_seconds / scan.expected_seconds) if scan.expected_seconds else 0.0
        progress.advance(0, round(share * recordings[scan.file].size))

    scans = (TapingScan(recording.path, file=file, is_idle=is_idle) for file, recording in recordings.items())
    try:
        for scan in run_scans(engine, scans, options, on_step=advance):
            assert isinstance(scan, TapingScan)
            progress.finish(0, [recordings[scan.file]])
            if scan.error or scan.damage:
                progress.hide()
            yield scan
    finally:
        progress.hide()


def tape_of(engine: Engine, options: StreamOptions, scans: Collection[TapingScan]) -> Tape:
    rate = engine.model.sample_rate
    stream = engine.open(rate, options)
    silence = engine.step({stream: np.zeros(SILENCE_SECONDS * rate, np.float32)}, ending=[stream])[stream]
    early = None if silence.early_scores is None else silence.early_scores.max(0)
    takes = [take for scan in scans for take in scan.takes]
    durations = {scan.file: scan.duration_seconds for scan in scans}
    return Tape(stream.labels, takes, durations, silence.scores.max(0), engine.frame_seconds, early)


def record_tape(
    engine: Engine, recordings: Mapping[str, Recording], options: StreamOptions, skip: Callable[[list[str], str], None]
) -> Tape:
    """`skip` hears of each recording that cannot be read to its end, and of the cause."""
    whole = []
    for scan in tape_scans(engine, recordings, options):
        if scan.error or scan.damage:
            skip([scan.file], str(scan.error or f"{scan.path}: {scan.damage}"))
        else:
            whole.append(scan)
    return tape_of(engine, options, whole)
