"""Time zones, and clock times as people type and read them."""

import difflib
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from streamsed.errors import UsageError

_UTC_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])([01]?\d)(?::?([0-5 ]\d))?)?", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class UnclearTimeError(ValueError):
    """A time that stands for no moment, or for more than one. The message says why."""


def find_zone(name: str) -> tzinfo:
    """From a name such as Europe/Paris, or an offset such as UTC-05:00. `str` of the zone gives such a name back."""
    if name and (offset := _UTC_OFFSET.fullmatch(name)):
        ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        by_city = {known.rpartition("/")[2].lower(): known for known in sorted(available_timezones()) if "/" in known}
        near = difflib.get_close_matches(name.rpartition("/")[2].lower(), by_city, 1, 0.8)
        remedy = f"did you mean {by_city[near[0]]}?" if near else "write it as Europe/Paris, UTC or UTC-05:00"
        raise UsageError(f"unknown time zone {name!r}: {remedy}") from None


def iso_time(unix_seconds: float, zone: tzinfo) -> str:
    """ISO 8601 to the millisecond, with the zone's offset at that moment."""
    moment = _EPOCH + timedelta(milliseconds=round(1000 * unix_seconds))
    return moment.astimezone(zone).isoformat(timespec="milliseconds")


def unix_seconds(clock: datetime, zone: tzinfo | None) -> float:
    """The moment at which a clock showed this. `zone` is for a time that has no offset of its own."""
    if clock.tzinfo is None:
        if zone is None:
            raise UnclearTimeError(f"{clock:%Y-%m-%d %H:%M} names no time zone; give --timezone")
        clock = clock.replace(tzinfo=zone)
        if clock.utcoffset() != clock.replace(fold=1).utcoffset():
            raise UnclearTimeError(f"the clocks in {zone} changed around {clock:%H:%M} on {clock:%Y-%m-%d}")
    return clock.timestamp()
