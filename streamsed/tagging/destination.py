"""Where the events go: to stdout, into one file, or into a folder with a table for each recording."""

import io
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from streamsed.atomic import is_device, open_text, text_written_whole
from streamsed.errors import UsageError
from streamsed.recordings.inputs import RESUME_SUFFIX, Recording, absolute
from streamsed.recordings.manifest import manifest_path
from streamsed.recordings.output_folder import OutputFolder, kept_warning
from streamsed.tagging.job import Outcome
from streamsed.tagging.ledger import Ledger
from streamsed.tagging.tables import TABLES, TableLayout, TableWriter, printable

FORMAT_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl"}
# A plain table under one of these names would not open in the program that it was meant for.
OTHER_SUFFIXES = (".json", ".ods", ".parquet", ".xls", ".xlsx")
log = logging.getLogger(__name__)


class Destination:
    """`output` is as the user typed it, since a slash at its end makes it a folder."""

    def __init__(self, output: str | None, format: str | None) -> None:
        self.path = None if output is None or output in ("-", "/dev/stdout") else absolute(output)
        suffix = self.path.suffix.lower() if self.path else ""
        self.format = format or FORMAT_BY_SUFFIX.get(suffix, "table")
        self.folder = None
        if self.path and output:
            per_recording = self.format in ("audacity", "raven") and not suffix and not self.path.exists()
            if per_recording or self.path.is_dir() or output.endswith(("/", os.sep)):
                self.folder = self.path
        if suffix in OTHER_SUFFIXES and not format and not self.folder:
            raise UsageError(f"--output cannot be {suffix}; end it in {', '.join(FORMAT_BY_SUFFIX)}, or give --format")
        self._stdout: TableWriter | None = None
        self._kept: list[str] = []

    @property
    def resume_path(self) -> Path | None:
        if self.path is None or is_device(self.path):
            return None
        return self.folder / RESUME_SUFFIX if self.folder else self.path.with_name(f".{self.path.name}{RESUME_SUFFIX}")

    @property
    def manifest_path(self) -> Path | None:
        """For the tables that `report` reads."""
        return manifest_path(self.path) if self.path and self.resume_path and self.format in ("csv", "jsonl") else None

    def add(self, recording: Recording, outcome: Outcome, layout: TableLayout, ledger: Ledger) -> None:
        """Writes what can be written before the run has ended."""
        kind = TABLES[self.format]
        if self.folder:
            path, root = self.folder / f"{recording.stem}{kind.suffix}", self.folder
            # People correct these tables in Audacity and Raven, and then run the command again for new recordings.
            folder = OutputFolder(root, lambda _: ledger.wrote_table(path.relative_to(root).as_posix(), path))
            with folder.written(path) as partial, open_text(partial) as file:
                kind(file, layout).add(recording, outcome)
            self._kept += folder.kept
        elif self.path is None:
            if self._stdout is None:
                if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes as in a file, on Windows too
                    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
                self._stdout = kind(sys.stdout, layout)
            self._stdout.add(recording, outcome)
            sys.stdout.flush()

    @property
    def keeps_earlier_rows(self) -> bool:
        """Whether it is a table of several recordings that is there already."""
        return self.path is not None and self.path.is_file() and self.format != "audacity"

    def finish(self, results: Iterable[tuple[Recording, Outcome]], layout: TableLayout) -> None:
        for name in self._kept:
            log.warning("streamsed: %s", kept_warning("--output", printable(name)))
        if self.path and not self.folder:
            with text_written_whole(self.path) as file:
                table = TABLES[self.format](file, layout)
                for recording, outcome in results:
                    if outcome.was_read:
                        table.add(recording, outcome)
