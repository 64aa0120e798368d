"""One run of `tag`, from the paths that were typed to the exit status."""

import logging
import sqlite3
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from streamsed.atomic import claimed, is_device, text_written_whole
from streamsed.detection.engine import Engine
from streamsed.errors import AudioError, DataError, UsageError
from streamsed.recordings.inputs import MEDIA_SUFFIXES, Inputs, holds_recordings
from streamsed.recordings.manifest import Entry, Method, write_manifest
from streamsed.recordings.progress import Progress
from streamsed.tagging.archive import tag_archive
from streamsed.tagging.destination import Destination
from streamsed.tagging.executors import Executor, InProcess, LocalWorkers
from streamsed.tagging.job import Job, Status
from streamsed.tagging.ledger import Ledger, ledger_error
from streamsed.tagging.listing import Listing
from streamsed.tagging.summary import Summary
from streamsed.tagging.tables import TableLayout, printable, write_report

log = logging.getLogger(__name__)


def _shown(path: Path) -> str:
    here = Path.cwd()
    return printable(str(path.relative_to(here) if path.is_relative_to(here) else path))


def _check_writable(flag: str, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DataError(f"{flag} cannot be written in {_shown(folder)}: {error.strerror}; name another place") from None


class Run:
    def __init__(self, job: Job, engine: Engine, destination: Destination, report: Path | None) -> None:
        self._job, self._engine, self._destination, self._report = job, engine, destination, report
        thresholds = engine.open(engine.model.sample_rate, job.stream).thresholds
        self._method = Method(engine.model.name, thresholds, job.model_digest, job.stream.calibration_db, job.channel)
        folders = {
            "--output": destination.folder,
            "--scores": job.scores,
            "--embeddings": job.embeddings,
            "--plot": job.plots,
            "--clips": job.clips,
        }
        files = {"--output": None if destination.folder else destination.path, "--report": report}
        self._folders = {flag: path for flag, path in folders.items() if path}
        self._files = {flag: path for flag, path in files.items() if path}

    def tag(self, paths: Sequence[str], cluster: str | None) -> int:
        inputs = Inputs(paths, exclude=[*self._folders.values(), *self._files.values()])
        self._check_outputs(inputs)
        report_claim = claimed(self._report) if self._report else nullcontext()  # the ledger keeps --output for one run
        try:
            with report_claim, closing(Ledger(self._destination.resume_path, self._job)) as ledger:
                ledger.list_inputs(inputs)
                files, size, name_width = ledger.totals()
                self._check_inputs(ledger, files, paths)
                ledger.note_method(self._method)
                label_width = max(map(len, self._method.thresholds))
                job, rate = self._job, self._engine.model.sample_rate
                is_calibrated = job.stream.calibration_db is not None
                layout = TableLayout(name_width, label_width, rate, job.channel, job.times.zone, is_calibrated)
                with closing(self._executor(files, cluster)) as executor:
                    progress = Progress(files, size)
                    summary = self._work(ledger, executor, progress, layout)
                self._finish(ledger, summary, layout, inputs.root)
        except sqlite3.DatabaseError as error:
            raise ledger_error(self._destination.resume_path, error) from None
        # A single file's events, on the screen, are their own summary.
        if summary.read and (files > 1 or self._destination.path or not summary.events):
            log.info("%s", summary.text(progress.resumed))
        return 1 if summary.bad or not summary.read else 0

    def _check_outputs(self, inputs: Inputs) -> None:
        for flag, folder in self._folders.items():
            is_root = inputs.root and folder.resolve() == inputs.root.resolve()
            # A folder of outputs is not searched, so recordings in it would never be read.
            if is_root or (inputs.reaches(folder) and holds_recordings(folder)):
                raise UsageError(
                    f"{flag} would write beside the recordings, over any labels there; name another folder"
                )
            if folder.exists() and not folder.is_dir():
                raise UsageError(f"{flag} {_shown(folder)} is a file; name a folder")
        for flag, file in self._files.items():
            if MEDIA_SUFFIXES.fullmatch(file.suffix) or file.is_dir():
                raise UsageError(f"{flag} {_shown(file)} names a recording or a folder; name a table, such as out.csv")
            if not is_device(file):
                _check_writable(flag, file.resolve().parent)
        if len(set(self._files.values())) < len(self._files):
            raise UsageError("--output and --report name the same file; give each its own")
        if self._destination.format == "tsv" and self._job.scores and self._job.scores == self._destination.folder:
            raise UsageError("--output and --scores would write the same files; give each its own folder")

    def _check_inputs(self, ledger: Ledger, files: int, paths: Sequence[str]) -> None:
        if not files:
            raise AudioError(f"no audio or video files in {printable(', '.join(paths[:3]))}; check the path")
        if files > 1 and self._job.times.start is not None:
            raise UsageError("--start is for one recording; for several, put the times in their names")
        if files > 1 and self._destination.format == "audacity" and not self._destination.folder:
            raise UsageError("Audacity labels belong to one recording; for several, give a folder: --output labels/")
        for flag, file in self._files.items():
            if ledger.holds(file):
                raise UsageError(f"{flag} {_shown(file)} is one of the inputs; name another file")

    def _executor(self, files: int, cluster: str | None) -> Executor:
        if cluster:
            from streamsed.tagging.cluster import Cluster

            return Cluster(self._job, cluster)
        if files == 1:
            return InProcess(self._job, self._engine)
        return LocalWorkers(self._job, files)

    def _work(self, ledger: Ledger, executor: Executor, progress: Progress, layout: TableLayout) -> Summary:
        summary = Summary()
        prints_events = self._destination.path is None and sys.stdout.isatty()
        try:
            for recording, outcome in tag_archive(ledger, executor, progress):
                summary.add(outcome)
                # Unlike a photo or a note, a silent video is a recording that the user may have counted on.
                worth_a_line = outcome.status is not Status.OK and not recording.skipped
                if worth_a_line or (prints_events and outcome.events):
                    progress.hide()
                if outcome.was_read:
                    self._destination.add(recording, outcome, layout, ledger)
                if worth_a_line:
                    log.warning("streamsed: %s: %s", _shown(recording.path), outcome.detail)
        finally:
            progress.hide()
        return summary

    def _finish(self, ledger: Ledger, summary: Summary, layout: TableLayout, root: Path | None) -> None:
        destination = self._destination
        absentees = ledger.absentees() if summary.read and destination.keeps_earlier_rows else []
        listing = Listing(ledger, absentees, root)
        if summary.read:  # or a mistyped path would wipe the last run's table
            destination.finish(listing.for_table(), replace(layout, name_width=listing.name_width()))
            if destination.manifest_path:
                self._write_manifest(destination.manifest_path, listing, ledger.methods())
            if destination.resume_path and not destination.folder:
                ledger.note_listed(absentees)
        if absentees and destination.path:
            more = f" and {len(absentees) - 1:,} more" if len(absentees) > 1 else ""
            log.warning(
                "streamsed: the earlier rows of %s%s are kept, though gone or unreadable now; delete %s to drop them",
                *(_shown(absentees[0].path), more, _shown(destination.path)),
            )
        if self._report:
            with text_written_whole(self._report) as file:
                write_report(file, listing.for_report(), "\t" if self._report.suffix.lower() == ".tsv" else ",")

    def _write_manifest(self, path: Path, listing: Listing, methods: Mapping[str, Method]) -> None:
        entries = (
            Entry(
                recording.name,
                recording.path,
                it.start_time,
                it.duration_seconds,
                it.gaps,
                len(it.events),
                methods.get(it.method_key),
            )
            for recording, it in listing.for_table()
            if it.was_read
        )
        zone = self._job.times.zone
        with text_written_whole(path) as file:
            write_manifest(file, path.parent, str(zone) if zone else None, entries)
