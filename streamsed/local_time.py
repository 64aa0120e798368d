"""Time zones, and clock times as people type and read them."""

import difflib
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from streamsed.errors import UsageError

_UTC_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])([01]?\d)(?::?([0-5 ]\d))?)?", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# ISO 8601 as it is typed: 2026/7/6 7:55 pm.
_TYPED = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|,? +|_)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(.*))?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
# Seconds since 1970, up to the year 3000. Windows has no local times outside these.
EARLIEST, LATEST = 0, 32_503_680_000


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


def parse_clock_time(text: str) -> datetime:
    """A date with the year first, and perhaps a time and an offset from UTC."""
    text = text.strip()
    try:
        if typed := _TYPED.fullmatch(text):
            year, month, day, hour, rest, half_day, zone = typed.groups("")
            hours = hour_of_day(int(hour or 0), half_day)
            clock = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hours:02}{rest}")
            clock = clock.replace(tzinfo=find_zone(zone)) if zone else clock
        else:
            clock = datetime.fromisoformat(text)
        if EARLIEST <= clock.replace(tzinfo=clock.tzinfo or UTC).timestamp() <= LATEST:
            return clock
    except (ValueError, UsageError):
        pass
    doubt = "the day and the month could be either way round: " if _YEAR_LAST.match(text) else ""
    raise UnclearTimeError(f"{doubt}write it as 2026-07-06 07:55:00, or 2026-07-06T07:55:00+01:00")


def hour_of_day(hour: int, half_day: str) -> int:
    """`half_day` is AM, PM, or empty for a 24-hour clock."""
    return hour % 12 + (12 if half_day.upper() == "PM" else 0) if half_day else hour


def unix_seconds(clock: datetime, zone: tzinfo | None) -> float:
    """The moment at which a clock showed this. `zone` is for a time that has no offset of its own."""
    if clock.tzinfo is None:
        if zone is None:
            raise UnclearTimeError("it names no time zone: give --timezone")
        clock = clock.replace(tzinfo=zone)
        if clock.utcoffset() != clock.replace(fold=1).utcoffset():
            raise UnclearTimeError(
                f"the clocks in {zone} changed around {clock:%H:%M} that day: "
                "give --timezone as the offset that the clock kept, such as UTC+02:00"
            )
    return clock.timestamp()
