"""The work on a batch of recordings: the same in this process, in a local worker and on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from streamsed.arrays import Doubles, Floats
from streamsed.atomic import text_written_whole
from streamsed.audio.media import Block, Media, MediaError, NoSoundError
from streamsed.detection.engine import Engine
from streamsed.score_tables import ScoreTableWriter
from streamsed.tagging.clips import write_clips
from streamsed.tagging.inputs import Recording
from streamsed.tagging.job import Job, Outcome, Status
from streamsed.tagging.overview import Overview
from streamsed.tagging.scan import Scan, checked_blocks, run_scans
from streamsed.tagging.start_times import find_start_time

# Is told how many of the batch's bytes are done. A worker that stops calling it is taken to hang.
Heartbeat = Callable[[int], None]


class _ScoreOutputs:
    """Takes one recording's scores as they come, so that none pile up."""

    def __init__(self, job: Job, recording: Recording, labels: Sequence[str], files: ExitStack) -> None:
        self._path, self._labels = job.scores_path(recording), labels
        self._table: ScoreTableWriter | None = None
        self.overview = Overview(len(labels)) if job.plots else None
        self.files = files.enter_context(ExitStack())

    def __call__(self, edges: Doubles, scores: Floats) -> None:
        if self._path is not None:
            if self._table is None:
                self._table = ScoreTableWriter(self.files.enter_context(text_written_whole(self._path)), self._labels)
            self._table.write(edges, scores)
        if self.overview is not None:
            self.overview.add(edges, scores)


def tag_batch(engine: Engine, job: Job, recordings: Sequence[Recording], heartbeat: Heartbeat) -> list[Outcome]:
    stream = engine.open(engine.model.sample_rate, job.stream)
    outcomes: list[Outcome] = []
    done_bytes = 0

    def on_step(scan: Scan) -> None:
        nonlocal done_bytes
        place = scans.index(scan)
        fraction = min(1.0, scan.duration_seconds / scan.expected_seconds) if scan.expected_seconds else 0.0
        done_bytes = sum(it.size for it in recordings[:place]) + round(fraction * recordings[place].size)
        heartbeat(done_bytes)

    def read_again(scan: Scan) -> Iterator[Block]:
        # What stops this second reading stopped the first too, and is in the outcome.
        with suppress(MediaError), Media(scan.path) as media:
            for block in checked_blocks(media, job.channel):
                heartbeat(done_bytes)
                yield block

    with ExitStack() as files:
        outputs = [_ScoreOutputs(job, recording, stream.labels, files) for recording in recordings]
        scans = [Scan(recording.path, output) for recording, output in zip(recordings, outputs, strict=True)]
        finished = run_scans(engine, scans, job.stream, job.channel, on_step)
        for recording, output, scan in zip(recordings, outputs, finished, strict=True):
            output.files.close()
            outcomes.append(_outcome(job, recording, scan))
            if scan.events and (folder := job.clips_folder(recording)):
                write_clips(read_again(scan), scan.events, folder, job.clip_margin_seconds)
            if scan.error is None and output.overview and (path := job.plot_path(recording)):
                from streamsed.tagging.plot import draw_plot

                draw_plot(path, recording.name, read_again(scan), output.overview, scan.events, stream.thresholds)
    return outcomes


def _outcome(job: Job, recording: Recording, scan: Scan) -> Outcome:
    if isinstance(scan.error, NoSoundError) and not recording.named:
        return Outcome(Status.SKIPPED, "no sound track")
    if scan.error is not None:
        return Outcome(Status.FAILED, scan.error.cause)
    start_time, time_warning = find_start_time(recording.path, scan.comment, job.timezone)
    gaps = f"its sound has gaps, {scan.gap_seconds:.1f} s in all" if scan.gap_seconds and not scan.damage else None
    detail = "; ".join(filter(None, (scan.damage, gaps, time_warning)))
    status = Status.DAMAGED if scan.damage else Status.WARNING if detail else Status.OK
    return Outcome(status, detail, scan.events, scan.duration_seconds, scan.sample_rate, start_time)
