"""When a recording began, from its header or its name."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from streamsed.errors import UsageError

# The first firmware gives no zone, and means UTC. Some later ones pad the zone's minutes with a space.
AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(\.\d+)? (\d\d/\d\d/\d{4}) (?:\((UTC[^)]*)\) )?(?:by AudioMoth|during deployment)"
)
AUDIOMOTH_TRIGGERED_NAME = re.compile(r"(^|_)\d{6}T\.WAV$", re.IGNORECASE)
TIME_IN_NAME = re.compile(r"(?<!\d)(\d{8})[_T-](\d{6})(?!\d)")
UTC_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])([01]?\d)(?::?([0-5 ]\d))?)?", re.IGNORECASE)
UNEXPANDED = (
    "an AudioMoth triggered recording with its silences cut out, so its times are wrong; "
    "expand it first, with Process > Expand AudioMoth T.WAV Files in the AudioMoth Configuration App"
)


def parse_timezone(text: str) -> tzinfo:
    if text and (offset := UTC_OFFSET.fullmatch(text)):
        ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"unknown time zone {text!r}: write it as Europe/Paris, UTC or UTC-05:00") from None


def find_start_time(path: Path, comment: str, zone: tzinfo | None) -> tuple[float | None, str | None]:
    """Seconds since 1970, where they are known, and a warning, where there is one."""
    if AUDIOMOTH_TRIGGERED_NAME.search(path.name):
        return None, UNEXPANDED
    try:
        if header := AUDIOMOTH_COMMENT.match(comment):
            clock = datetime.strptime(f"{header[3]} {header[1]}", "%d/%m/%Y %H:%M:%S")
            return clock.replace(tzinfo=parse_timezone(header[4] or "UTC")).timestamp() + float(header[2] or 0), None
        if zone is None:
            return None, None
        if not (name := TIME_IN_NAME.search(path.name)):
            return None, "its name holds no YYYYMMDD_HHMMSS, so its events have no time"
        local = datetime.strptime(name[1] + name[2], "%Y%m%d%H%M%S").replace(tzinfo=zone)
    except (ValueError, UsageError):
        return None, "the date in its header or name does not exist, so its events have no time"
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        return None, (
            f"the clocks in {zone} changed around {local:%H:%M} that day, so its events have no time; "
            "give --timezone as the recorder's own offset, such as UTC+02:00"
        )
    return local.timestamp(), None
