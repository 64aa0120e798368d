"""The work on a batch of recordings: the same in this process, in a local worker and on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress

from streamsed.arrays import Doubles, Floats
from streamsed.atomic import open_text
from streamsed.audio.media import Block, Media, MediaError, NoSoundError
from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.label_names import as_file_name
from streamsed.recordings.clips import Cut, write_clips
from streamsed.recordings.inputs import Recording
from streamsed.recordings.output_folder import OutputFolder, kept_warning
from streamsed.recordings.scan import Scan, checked_blocks, run_scans
from streamsed.score_tables import ScoreTableWriter, is_as_written
from streamsed.tagging.embedding_files import EmbeddingWriter
from streamsed.tagging.job import Job, Outcome, Status
from streamsed.tagging.overview import Overview
from streamsed.tagging.start_times import find_start_time

# Is told how many of the batch's bytes are done. A worker that stops calling it is taken to hang.
Heartbeat = Callable[[int], None]


def _cut(event: Event, margin_seconds: float) -> Cut:
    name = f"{event.onset:09.3f}_{as_file_name(event.label)}.wav"
    return Cut(event.onset - margin_seconds, (event.offset or event.onset) + margin_seconds, name)


class _Outputs:
    """One recording's files. It takes the scores as they come, so that none pile up."""

    def __init__(self, job: Job, recording: Recording, labels: Sequence[str], files: ExitStack) -> None:
        self._job, self._recording, self._labels = job, recording, labels
        self._table: ScoreTableWriter | None = None
        self._embeddings: EmbeddingWriter | None = None
        self._overview = Overview(len(labels)) if job.plots else None
        self._files = files.enter_context(ExitStack())
        self._folders: dict[str, OutputFolder] = {}

    def add_scores(self, edges: Doubles, scores: Floats) -> None:
        if self._table is None and self._job.scores and (path := self._job.scores_path(self._recording)):
            folder = self._folders["--scores"] = OutputFolder(self._job.scores, is_as_written)
            partial = self._files.enter_context(folder.written(path))
            self._table = ScoreTableWriter(self._files.enter_context(open_text(partial)), self._labels)
        if self._table is not None:
            self._table.write(edges, scores)
        if self._overview is not None:
            self._overview.add(edges, scores)

    def add_embeddings(self, edges: Doubles, embeddings: Floats) -> None:
        if self._job.embeddings:
            self._embeddings = self._embeddings or EmbeddingWriter(self._job.embeddings, self._files)
            self._embeddings.add(edges, embeddings)

    def finish(self, scan: Scan, read: Callable[[Scan], Iterator[Block]], thresholds: Mapping[str, float]) -> list[str]:
        """Gives a warning for each file that was in the way."""
        job, recording = self._job, self._recording
        if self._embeddings and job.embeddings and (path := job.embeddings_path(recording)):
            folder = self._folders["--embeddings"] = OutputFolder(job.embeddings)
            with folder.written(path) as partial:
                self._embeddings.write(partial)
        self._files.close()
        if scan.events and job.clips and (own := job.clips_folder(recording)):
            clips = self._folders["--clips"] = OutputFolder(job.clips)
            cuts = [_cut(event, job.clip_margin_seconds) for event in scan.events]
            write_clips(read(scan), cuts, lambda name: clips.written(own / name))
        if scan.error is None and self._overview and job.plots and (path := job.plot_path(recording)):
            from streamsed.tagging.plot import draw_plot, is_as_drawn

            plots = self._folders["--plot"] = OutputFolder(job.plots, is_as_drawn)
            with plots.written(path) as partial:
                draw_plot(partial, recording.name, read(scan), self._overview, scan.events, thresholds)
        return [kept_warning(flag, name) for flag, folder in self._folders.items() for name in folder.kept]


def tag_batch(engine: Engine, job: Job, recordings: Sequence[Recording], heartbeat: Heartbeat) -> list[Outcome]:
    stream = engine.open(engine.model.sample_rate, job.stream)
    outcomes: list[Outcome] = []
    done_bytes = 0

    def on_step(scan: Scan) -> None:
        nonlocal done_bytes
        place = scans.index(scan)
        done_bytes = sum(it.size for it in recordings[:place]) + round(scan.share_done * recordings[place].size)
        heartbeat(done_bytes)

    def read_again(scan: Scan) -> Iterator[Block]:
        # What stops this second reading stopped the first too, and is in the outcome.
        with suppress(MediaError), Media(scan.path) as media:
            for block in checked_blocks(media, job.channel):
                heartbeat(done_bytes)
                yield block

    with ExitStack() as files:
        outputs = [_Outputs(job, recording, stream.labels, files) for recording in recordings]
        scans = [
            Scan(recording.path, output.add_scores, on_embeddings=output.add_embeddings if job.embeddings else None)
            for recording, output in zip(recordings, outputs, strict=True)
        ]
        finished = run_scans(engine, scans, job.stream, job.channel, on_step)
        for recording, output, scan in zip(recordings, outputs, finished, strict=True):
            outcomes.append(_outcome(job, recording, scan, output.finish(scan, read_again, stream.thresholds)))
    return outcomes


def _outcome(job: Job, recording: Recording, scan: Scan, warnings: Sequence[str]) -> Outcome:
    if isinstance(scan.error, NoSoundError) and not recording.named:
        return Outcome(Status.SKIPPED, "no sound track")
    if scan.error is not None:
        return Outcome(Status.FAILED, scan.error.cause)
    start_time, time_warning = find_start_time(recording.path, scan.metadata, scan.duration_seconds, job.times)
    gaps = f"its sound has gaps, {scan.gap_seconds:.1f} s in all" if scan.gap_seconds and not scan.damage else None
    detail = "; ".join(filter(None, (scan.damage, gaps, time_warning, *warnings)))
    status = Status.DAMAGED if scan.damage else Status.WARNING if detail else Status.OK
    return Outcome(status, detail, scan.events, scan.duration_seconds, scan.sample_rate, start_time, scan.gaps)
