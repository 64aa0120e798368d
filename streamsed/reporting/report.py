"""One run of `report`, from its inputs to the written diary."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta, timezone, tzinfo
from pathlib import Path

from streamsed.atomic import claimed, text_written_whole
from streamsed.errors import DataError, UsageError
from streamsed.local_time import UnclearTimeError, find_zone, parse_clock_time
from streamsed.recordings.manifest import manifest_path, relative_path
from streamsed.reporting.bout_table import write_bout_table
from streamsed.reporting.days import Night
from streamsed.reporting.diary import Diary, Selection, lengths, make_diary
from streamsed.reporting.inputs import read_inputs
from streamsed.reporting.observations import Observations
from streamsed.reporting.wording import describe_left_out, format_count, format_length

SUFFIXES = ".html", ".htm", ".csv"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """`start` and `end` are as the user typed them, since their zone may be known only from the inputs."""

    inputs: Sequence[Path]
    out: Path
    selection: Selection = field(default_factory=Selection)
    zone: tzinfo | None = None
    start: str | None = None
    end: str | None = None
    night: Night = field(default_factory=Night)
    title: str = "Noise diary"
    clips: Path | None = None
    audio: Path | None = None


def _check_out(request: Request) -> None:
    out = request.out
    if out.suffix.lower() not in SUFFIXES or out.is_dir():
        raise UsageError("--out must be a file that ends in .html or .csv; for a PDF, print the .html from a browser")
    if out.exists() and (
        manifest_path(out).exists() or any(each.exists() and out.samefile(each) for each in request.inputs)
    ):
        raise UsageError(f"--out {out} is a table of events; name another file")
    if request.clips and request.clips.is_file():
        raise UsageError(f"--clips {request.clips} is a file; name a folder")
    if request.audio and not (request.clips and request.audio.is_dir()):
        raise UsageError("--audio is the folder of the recordings that --clips cuts from; give both")


def _parse_limit(flag: str, text: str | None, zone: tzinfo | None) -> float | None:
    if text is None:
        return None
    try:
        clock = parse_clock_time(text)
    except UnclearTimeError as error:
        raise UsageError(f"{flag} {text}: {error}") from None
    if flag == "--to" and len(text.strip()) <= len("2026-07-06"):  # a date alone is meant whole
        clock += timedelta(days=1)
    return clock.replace(tzinfo=clock.tzinfo or zone).timestamp()


def _choose_zone(found: Observations) -> tzinfo:
    """The one that `tag` was given, or else this machine's."""
    if len(found.zone_names) == 1:
        return find_zone(*found.zone_names)
    if found.zone_names or len(found.utc_offsets) > 1:
        raise UsageError("the input's times have several zones or offsets: choose the diary's with --timezone")
    if any(found.utc_offsets):
        return timezone(max(found.utc_offsets))
    from tzlocal import get_localzone

    try:
        return get_localzone()
    except (LookupError, ValueError):
        raise UsageError("this machine's time zone cannot be told: give --timezone") from None


def _read_diary(request: Request) -> Diary:
    # Until the zone is known, a day's margin covers any.
    start, end = (_parse_limit(*limit, UTC) for limit in [("--from", request.start), ("--to", request.end)])
    found = read_inputs(
        request.inputs, request.zone, start and start - 86_400, end and end + 86_400, bool(request.clips)
    )
    zone = request.zone or _choose_zone(found)
    start, end = _parse_limit("--from", request.start, zone), _parse_limit("--to", request.end, zone)
    if start is not None and end is not None and start >= end:
        raise UsageError("--from must be before --to")
    return make_diary(found, replace(request.selection, start=start, end=end), zone)


def write_report(request: Request) -> None:
    _check_out(request)
    with claimed(request.out):
        diary, clips = _read_diary(request), {}
        is_page = request.out.suffix.lower() != ".csv"
        if is_page and not len(diary.bouts) and not any(origin.spans for origin in diary.found.origins):
            raise DataError("the input has no events to report, and does not say when it was recorded")
        if request.clips:
            from streamsed.reporting.bout_clips import write_bout_clips

            written, folder = (
                write_bout_clips(diary, request.clips.resolve(), request.audio),
                request.out.resolve().parent,
            )
            clips = {number: relative_path(path, folder) for number, path in written.items()}
        with text_written_whole(request.out) as file:
            if is_page:
                from streamsed.reporting.page import write_page

                write_page(file, diary, clips, request.night, request.title)
            else:
                write_bout_table(file, diary, clips)
    for line in (*describe_left_out(diary.found.left_out), *diary.found.warnings):
        log.warning("%s", line)
    if is_page and any(origin.table and origin.spans and not origin.method for origin in diary.found.origins):
        log.warning("To show quiet hours, the model and its thresholds, write the table with `tag --output FILE`.")
    bouts, seconds = format_count(len(diary.bouts), "bout"), format_length(lengths(diary.bouts).sum())
    events = format_count(diary.bouts["events"].sum(), "event")
    log.info("%s: %s from %s, lasting %s in all; times are in %s", request.out, bouts, events, seconds, diary.zone)
