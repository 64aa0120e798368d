"""The start times that recorders write inside their files."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from streamsed.errors import UsageError
from streamsed.local_time import UnclearTimeError, find_zone, parse_clock_time

# The first firmware gives no zone, and means UTC. Some later ones pad the zone's minutes with a space.
_AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(\.\d+)? (\d\d/\d\d/\d{4}) (?:\((UTC[^)]*)\) )?(?:by AudioMoth|during deployment)"
)
_GUANO_FIELD = re.compile(r"^\s*(Timestamp|TE)\s*:(.*)$", re.MULTILINE)
# OriginationDate and OriginationTime, which may have any character between their numbers.
_BEXT_ORIGINATION = slice(320, 338)
_BEXT_TIME = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")
TIME_CHUNKS = b"guan", b"bext"  # of a WAV file
FIRST_REAL_YEAR = 1990  # a writer with no clock leaves 1904 or 1970


def read_recorder_time(chunks: Mapping[bytes, bytes], metadata: Mapping[str, str]) -> datetime | None:
    """From an AudioMoth's comment or from GUANO, which say when the recording began."""
    guano = chunks.get(b"guan", b"").decode("utf-8", "replace")
    fields = {key: value.strip("\0 \t\r") for key, value in _GUANO_FIELD.findall(guano)}
    if fields.get("TE", "1") not in ("", "0", "1", "1.0"):
        raise UnclearTimeError("it is time-expanded, by its GUANO header")
    try:
        if header := _AUDIOMOTH_COMMENT.match(metadata.get("comment", "")):
            clock = datetime.strptime(f"{header[3]} {header[1]}", "%d/%m/%Y %H:%M:%S")
            return clock.replace(tzinfo=find_zone(header[4] or "UTC")) + timedelta(seconds=float(header[2] or 0))
        return parse_clock_time(fields["Timestamp"]) if fields.get("Timestamp") else None
    except (ValueError, UsageError):
        raise UnclearTimeError("the date in its header does not exist") from None


def read_creation_time(
    chunks: Mapping[bytes, bytes], metadata: Mapping[str, str], duration_seconds: float
) -> datetime | None:
    """From Broadcast WAV or a container's tags. They say when the file was made, which an editor may have changed."""
    try:
        if bext := _BEXT_TIME.fullmatch(chunks.get(b"bext", b"")[_BEXT_ORIGINATION]):
            clock = parse_clock_time("{}-{}-{} {}:{}:{}".format(*map(bytes.decode, bext.groups())))
        elif apple := metadata.get("com.apple.quicktime.creationdate"):  # unlike creation_time, it outlasts an export
            clock = parse_clock_time(apple)
        else:
            clock = parse_clock_time(text := metadata.get("creation_time", ""))
            if ":" not in text:
                return None
            clock = clock.replace(tzinfo=clock.tzinfo or UTC)
            if any(key.startswith("com.android.") for key in metadata):  # it writes the header as the recording ends
                clock -= timedelta(seconds=duration_seconds)
    except UnclearTimeError:
        return None
    return clock if clock.year >= FIRST_REAL_YEAR else None
