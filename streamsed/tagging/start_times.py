"""When a recording began: which of the user's word, its header and its name to believe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Self

from streamsed.audio.wav_header import read_chunks
from streamsed.errors import UsageError
from streamsed.local_time import UnclearTimeError, find_zone, parse_clock_time, unix_seconds
from streamsed.tagging.header_times import TIME_CHUNKS, read_creation_time, read_recorder_time
from streamsed.tagging.name_times import compile_time_format, find_time_in_name

AUDIOMOTH_TRIGGERED_NAME = re.compile(r"(^|_)\d{6}T\.WAV$", re.IGNORECASE)
UNEXPANDED = (
    "an AudioMoth triggered recording with its silences cut out, so its times are wrong; "
    "expand it first, with Process > Expand AudioMoth T.WAV Files in the AudioMoth Configuration App"
)


@dataclass(frozen=True)
class TimeOptions:
    zone: tzinfo | None = None  # of the recorder's clock, and of the times that are written
    start: float | None = None  # seconds since 1970
    name_format: str | None = None

    @classmethod
    def parse(cls, zone_name: str | None, start: str | None, name_format: str | None) -> Self:
        """From the flags."""
        zone = None if zone_name is None else find_zone(zone_name)
        if name_format is not None and not (compile_time_format(name_format).groupindex.keys() & {"z", "s"} or zone):
            raise UsageError("--time-format needs --timezone, to say which zone the names are in")
        if start is None:
            return cls(zone, None, name_format)
        try:
            clock = parse_clock_time(start)
            if len(start.strip()) <= len("2026-07-06"):
                raise UnclearTimeError("give the time of day too")
            return cls(zone or clock.tzinfo, unix_seconds(clock, zone))
        except UnclearTimeError as error:
            raise UsageError(f"--start {start}: {error}") from None


def _find_seconds(
    path: Path, metadata: Mapping[str, str], duration_seconds: float, options: TimeOptions
) -> float | None:
    today = datetime.now(UTC).date()
    if options.name_format is not None:
        if not (named := find_time_in_name(path, compile_time_format(options.name_format), today)):
            raise UnclearTimeError("its name does not fit --time-format")
        return unix_seconds(named.clock, options.zone)
    chunks = read_chunks(path, TIME_CHUNKS)
    if recorded := read_recorder_time(chunks, metadata):
        return unix_seconds(recorded, options.zone)
    created = read_creation_time(chunks, metadata, duration_seconds)
    try:
        if not (named := find_time_in_name(path, None, today)):
            return unix_seconds(created, options.zone) if created else None
        seconds = unix_seconds(named.clock, options.zone)
    except UnclearTimeError:
        if created is None:
            raise
        return unix_seconds(created, options.zone)
    if created and not named.has_seconds and (created.tzinfo or options.zone):
        exact = unix_seconds(created, options.zone)
        # Field recorders that write Broadcast WAV end a name such as 260706_0112 with a counter.
        is_counter = created.tzinfo is None and created.date() == named.clock.date()
        return exact if is_counter or 0 <= exact - seconds < 60 else seconds
    return seconds


def find_start_time(
    path: Path, metadata: Mapping[str, str], duration_seconds: float, options: TimeOptions
) -> tuple[float | None, str | None]:
    """Seconds since 1970, where they are known, and a warning, where there is one.

    Only a user who gave a zone or a format has asked for times, and is told why a file has none.
    """
    if AUDIOMOTH_TRIGGERED_NAME.search(path.name):
        return None, UNEXPANDED
    if options.start is not None:
        return options.start, None
    try:
        seconds = _find_seconds(path, metadata, duration_seconds, options)
        cause = "neither its name nor its header says when it began: give --start or --time-format"
    except UnclearTimeError as error:
        seconds, cause = None, str(error)
    is_wanted = options.zone or options.name_format
    return seconds, f"its events have no time, as {cause}" if seconds is None and is_wanted else None
