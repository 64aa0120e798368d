"""Numbers, lengths and times as the diary's reader sees them."""

import math
from collections.abc import Mapping
from datetime import date, datetime, tzinfo
from functools import cache

from streamsed.reporting.observations import Verdict

WHY_LEFT_OUT = {
    Verdict.WRONG: "that a person marked as wrong",
    Verdict.HELD_BACK: "that the listener's rules or corrections held back",
    Verdict.UNTIMED: "with no time of day",
    Verdict.REPEATED: "that the input gave twice",
}


def describe_left_out(counts: Mapping[Verdict, int]) -> list[str]:
    parts = [
        f"{format_count(counts[verdict], 'event')} {why}" for verdict, why in WHY_LEFT_OUT.items() if verdict in counts
    ]
    return [f"Left out: {'; '.join(parts)}."] if parts else []


def format_length(seconds: float) -> str:
    if 0 < seconds < 9.95:
        return f"{max(seconds, 0.1):.1f} s"
    minutes, second = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {second:02} s" if minutes else f"{second} s"
    hours, minute = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minute:02} min"


def format_count(number: float, noun: str = "") -> str:
    return f"{round(number):,} {noun}{'s' if noun and number != 1 else ''}".strip()


def format_level(decibels: float) -> str:
    return "" if math.isnan(decibels) else f"{decibels:.1f}".replace("-", "\N{MINUS SIGN}")


@cache
def format_date(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"


def format_clock(unix_seconds: float, zone: tzinfo) -> str:
    """In an hour that the clocks repeat, it says which of the two."""
    clock = datetime.fromtimestamp(unix_seconds, zone)
    is_repeated = clock.utcoffset() != clock.replace(fold=1 - clock.fold).utcoffset()
    text = clock.time().isoformat("seconds")
    return f"{text} {clock.tzname()}" if is_repeated else text


def format_moment(unix_seconds: float, zone: tzinfo) -> str:
    return f"{format_date(datetime.fromtimestamp(unix_seconds, zone).date())}, {format_clock(unix_seconds, zone)}"


def format_position(seconds: float) -> str:
    """In a recording, as a player shows it."""
    minutes, second = divmod(max(0, int(seconds + 1e-3)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
