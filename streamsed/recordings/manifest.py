"""The manifest beside a table of events: which recordings were heard, when they were made, and by what method.

The table alone cannot tell an hour in which nothing was heard from one that was not recorded.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from streamsed.errors import DataError
from streamsed.local_time import EARLIEST, LATEST
from streamsed.recordings.inputs import MANIFEST_SUFFIX

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Method:
    """How sound was listened to."""

    model: str
    thresholds: dict[str, float]  # of the labels that were on
    model_digest: str | None = None
    calibration_db: float | None = None
    channel: int | None = None


class Entry(NamedTuple):
    """One recording."""

    file: str  # as the table names it
    path: Path
    start: float | None  # seconds since 1970
    seconds: float
    gaps: list[tuple[float, float]]  # seconds into it
    events: int
    method: Method | None  # None for one whose results an earlier version left

    @property
    def spans(self) -> list[tuple[float, float]]:
        """When it has sound, in seconds since 1970."""
        if self.start is None:
            return []
        edges = [self.start + edge for edge in (0, *(edge for gap in self.gaps for edge in gap), self.seconds)]
        return list(zip(edges[::2], edges[1::2], strict=True))


class Manifest(NamedTuple):
    zone_name: str | None
    entries: list[Entry]


def manifest_path(table: Path) -> Path:
    """For a table, or a folder of them."""
    return table / MANIFEST_SUFFIX if table.is_dir() else table.with_name(table.name + MANIFEST_SUFFIX)


def relative_path(path: Path, folder: Path) -> str:
    """As seen from `folder`, so that the two can be moved together."""
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def write_manifest(file: TextIO, folder: Path, zone_name: str | None, entries: Iterable[Entry]) -> None:
    """`folder` is where the file will lie. The entries are written as they come."""
    file.write(f'{{"version": {FORMAT_VERSION}, "timezone": {json.dumps(zone_name)}, "recordings": [')
    methods: list[Method] = []
    folder = folder.resolve()
    for number, entry in enumerate(entries):
        if entry.method and entry.method not in methods:
            methods.append(entry.method)
        method = methods.index(entry.method) if entry.method else None
        fields = {**entry._asdict(), "path": relative_path(entry.path, folder), "method": method}
        file.write(f"{',' if number else ''}\n{json.dumps(fields)}")
    file.write(f'\n], "methods": {json.dumps([asdict(method) for method in methods])}}}\n')


def read_method(fields: dict[str, Any]) -> Method:
    thresholds = {label: float(value) for label, value in fields["thresholds"].items()}
    digest, calibration_db, channel = fields["model_digest"], fields["calibration_db"], fields["channel"]
    return Method(
        str(fields["model"]),
        thresholds,
        digest and str(digest),
        calibration_db and float(calibration_db),
        channel and int(channel),
    )


def _read_entry(fields: dict[str, Any], folder: Path, methods: list[Method]) -> Entry:
    entry = Entry(
        file=str(fields["file"]),
        path=Path(os.path.normpath(folder / fields["path"])),
        start=None if fields["start"] is None else float(fields["start"]),
        seconds=float(fields["seconds"]),
        gaps=[(float(start), float(end)) for start, end in fields["gaps"]],
        events=int(fields["events"]),
        method=None if fields["method"] is None else methods[fields["method"]],
    )
    if not all(EARLIEST <= start <= end <= LATEST for start, end in entry.spans):
        raise ValueError(f"the times of {entry.file}")
    return entry


def read_manifest(path: Path) -> Manifest:
    try:
        content, folder = json.loads(path.read_bytes()), path.parent.resolve()
        if content["version"] > FORMAT_VERSION:
            raise DataError(f"{path} is from a newer streamsed; upgrade")
        methods = [read_method(fields) for fields in content["methods"]]
        entries = [_read_entry(fields, folder, methods) for fields in content["recordings"]]
        return Manifest(content["timezone"] and str(content["timezone"]), entries)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise DataError(f"{path} is not as `tag` wrote it ({error!r}); run `tag` again, or delete it") from None
