"""Scores recordings by the path of `tag`, and keeps the scores in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.engine import Engine
from streamsed.detection.events import Update
from streamsed.detection.features import SILENCE_DBFS
from streamsed.detection.options import StreamOptions
from streamsed.errors import AudioError
from streamsed.recordings.inputs import Recording
from streamsed.recordings.progress import Progress
from streamsed.recordings.scan import Scan, run_scans
from streamsed.recordings.score_set import ScoreSet, Stretch, join_stretches

SILENCE_SECONDS = 21  # over two of the papers' windows
Skip = Callable[[list[str], str], None]  # is told of files that cannot be read to their end, and of the cause


def _concatenate(pieces: Sequence[Stretch]) -> Stretch:
    early = [piece.early_scores for piece in pieces if piece.early_scores is not None]
    scores = np.concatenate([piece.scores for piece in pieces])
    return replace(pieces[0], scores=scores, early_scores=np.concatenate(early) if early else None)


@dataclass(eq=False)
class ScoredFile(Scan):
    """A scan that keeps its scores, but for the updates that `is_idle` holds to be of no interest."""

    file: str = ""
    labels: tuple[str, ...] = ()
    keeps_early_scores: bool = False
    is_idle: Callable[[Update], bool] | None = None
    stretches: list[Stretch] = field(default_factory=list)
    muted_seconds: float = 0.0
    _pieces: list[Stretch] = field(default_factory=list)

    @property
    def edges(self) -> Doubles:
        """(frames + 1,) seconds, from 0 and without gaps."""
        return join_stretches(self.stretches, [])[0]

    @property
    def scores(self) -> Floats:
        """(frames, labels)"""
        return join_stretches(self.stretches, range(len(self.labels)))[1]

    def add_update(self, update: Update, ends_stream: bool) -> None:
        super().add_update(update, ends_stream)
        self.muted_seconds += float(np.diff(update.edges)[update.levels_dbfs <= SILENCE_DBFS].sum())
        idle = self.is_idle is not None and self.is_idle(update)
        if len(update.scores) and not idle:
            early = update.early_scores.copy() if self.keeps_early_scores and update.early_scores is not None else None
            self._pieces.append(Stretch(self.file, update.clock, update.first_frame, update.scores.copy(), early))
        if self._pieces and (idle or ends_stream):
            self.stretches.append(_concatenate(self._pieces))
            self._pieces.clear()


def score_files(
    engine: Engine, paths: Iterable[Path | str], options: StreamOptions | None = None, channel: int | None = None
) -> Iterator[ScoredFile]:
    """One result for each path, in order. Raises AudioError for a file that cannot be read."""
    options = options or StreamOptions()
    labels = engine.open(engine.model.sample_rate, options).labels
    for scan in run_scans(engine, (ScoredFile(Path(path), labels=labels) for path in paths), options, channel):
        if scan.error:
            raise scan.error
        yield scan


def score_file(
    engine: Engine, path: Path | str, options: StreamOptions | None = None, channel: int | None = None
) -> ScoredFile:
    return next(score_files(engine, [path], options, channel))


def scan_recordings(
    engine: Engine,
    recordings: Mapping[str, Recording],
    options: StreamOptions,
    keep_early_scores: bool = True,
    is_idle: Callable[[Update], bool] | None = None,
) -> Iterator[ScoredFile]:
    """Each recording's scan, in order, whether or not it could be read. Shows how far it is on stderr."""
    progress = Progress(len(recordings), sum(recording.size for recording in recordings.values()))
    new_scan = partial(ScoredFile, keeps_early_scores=keep_early_scores, is_idle=is_idle)

    def advance(scan: ScoredFile) -> None:
        progress.advance(0, round(scan.share_done * recordings[scan.file].size))

    try:
        scans = (new_scan(recording.path, file=file) for file, recording in recordings.items())
        for scan in run_scans(engine, scans, options, on_step=advance):
            progress.finish(0, [recordings[scan.file]])
            if scan.error or scan.damage:
                progress.hide()
            yield scan
    finally:
        progress.hide()


def collect_scores(engine: Engine, options: StreamOptions, scans: Collection[ScoredFile], for_replay: bool) -> ScoreSet:
    rate = engine.model.sample_rate
    stream = engine.open(rate, options)
    scores = ScoreSet(
        stream.labels,
        [stretch for scan in scans for stretch in scan.stretches],
        {scan.file: scan.duration_seconds for scan in scans},
        np.zeros(len(stream.labels), np.float32),
        engine.frame_seconds,
        early_lead=engine.early_lead,
        events={scan.file: scan.events for scan in scans},
    )
    if not for_replay:
        return scores
    silence = engine.step({stream: np.zeros(SILENCE_SECONDS * rate, np.float32)}, ending=[stream])[stream]
    early = None if silence.early_scores is None else silence.early_scores.max(0)
    return replace(scores, silence=silence.scores.max(0), early_silence=early)


def score_recordings(
    engine: Engine,
    recordings: Mapping[str, Recording],
    options: StreamOptions,
    skip: Skip | None = None,
    *,
    for_replay: bool = True,
) -> ScoreSet:
    """The scores of the recordings that can be read to their end. With no `skip`, any other raises AudioError.

    Only a set `for_replay` has early scores and those of silence, which trying other decoder settings takes.
    """
    whole = []
    for scan in scan_recordings(engine, recordings, options, for_replay):
        if not (scan.error or scan.damage):
            whole.append(scan)
            continue
        cause = str(scan.error or f"{scan.path}: {scan.damage}")
        if skip is None:
            raise AudioError(cause)
        skip([scan.file], cause)
    return collect_scores(engine, options, whole, for_replay)


def score_paths(engine: Engine, paths: Iterable[Path | str], labels: Sequence[str]) -> ScoreSet:
    """As `score_recordings`, for files that go by their whole paths."""
    recordings = {str(path): Recording(Path(path), str(path), Path(path).stat().st_size) for path in paths}
    return score_recordings(engine, recordings, StreamOptions(labels))
