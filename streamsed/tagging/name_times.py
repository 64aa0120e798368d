"""The date and time in a recording's name: in the forms that recorders write, or in one that the user gives."""

import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from streamsed.errors import UsageError
from streamsed.local_time import EARLIEST, LATEST, UnclearTimeError, find_zone, hour_of_day

MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
PATTERN_BY_DIRECTIVE = {
    "Y": r"\d{4}",
    **dict.fromkeys("yMS", r"\d\d"),
    **dict.fromkeys("mdHI", r"\d\d?"),
    **dict.fromkeys("bB", rf"(?:{'|'.join(MONTHS)})[a-z]*"),
    "p": "[AP]M",
    "f": r"\d{1,6}",
    "z": r"Z|UTC|[+-]\d\d(?::?\d\d)?",
    "s": r"\d{9,10}",
}
_YEAR = r"(?P<Y>(?:19|20)\d\d)"
_BEFORE_TIME = r"(?:[-_.T\s]|\sat\s|\s-\s|,\s|__)"
# Of a zone's offset only a plus is taken, or a minus in ISO's own form: -0100 is as likely a counter, or an end.
_ENDING = (
    r"(?:[\s_]?(?P<p>[AP]M)(?![a-z]))?"
    r"(?:(?P<z>[\s_]?(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?|Z|(?:\+|(?<=T\d{6})-|(?<=T\d\d.\d\d.\d\d)-)[01]\d:?(?:00|30|45))(?![a-z\d]))?"
    r"(?!\d)"
)
_TIME = (
    r"(?P<H>\d\d|\d(?=[-_.:h]))(?P<mark>[-_.:]?)h?(?P<M>\d\d)"
    r"(?:(?P=mark)m?(?P<S>\d\d)s?(?:\.?(?P<f>\d{3}(?:\d{3})?)(?!\d))?)?"
)
_PIXEL = re.compile(rf"PXL_{_YEAR}(?P<m>\d\d)(?P<d>\d\d)_(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)(?P<f>\d{{3}})(?!\d)")
_YEAR_FIRST = re.compile(
    rf"(?<!\d){_YEAR}(?P<dash>[-_.]?)(?P<m>\d\d)(?P=dash)(?P<d>\d\d)(?:{_BEFORE_TIME}|(?=\d{{6}})){_TIME}{_ENDING}",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(
    rf"(?<!\d)(?P<d>\d\d|\d(?=[-_.]))(?P<dash>[-_.]?)(?P<m>\d\d?)(?P=dash){_YEAR}{_BEFORE_TIME}{_TIME}{_ENDING}",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(
    rf"(?<!\d)(?P<y>\d\d)(?P<dash>[-_.]?)(?P<m>\d\d)(?P=dash)(?P<d>\d\d){_BEFORE_TIME}{_TIME}{_ENDING}", re.IGNORECASE
)
_GIVE_FORMAT = "say how to read it with --time-format"


class NamedTime(NamedTuple):
    clock: datetime  # with no zone, unless the name has one
    has_seconds: bool


def compile_time_format(text: str) -> re.Pattern[str]:
    """From the directives of strftime."""
    directives = [each for each in re.findall("%(.?)", text) if each != "%"]
    if unknown := [each for each in directives if each not in PATTERN_BY_DIRECTIVE]:
        known = " ".join(f"%{each}" for each in PATTERN_BY_DIRECTIVE)
        raise UsageError(f"--time-format cannot have %{unknown[0]}; it takes {known}")
    needed = [("Y", "y"), ("m", "b", "B"), ("d",), ("H", "I")]
    is_whole = "s" in directives or all({*directives} & {*either} for either in needed)
    if not is_whole or len({*directives}) < len(directives) or ("I" in directives and "p" not in directives):
        raise UsageError(
            "--time-format needs the year, month, day and hour, each once, as in %d-%m-%Y_%H%M; %I needs %p"
        )

    def translate(part: str) -> str:
        if part == "%%" or not part.startswith("%"):
            return re.escape(part.replace("%%", "%"))
        return f"(?P<{part[1]}>{PATTERN_BY_DIRECTIVE[part[1]]})"

    return re.compile(rf"(?<!\d){''.join(map(translate, re.split('(%.)', text)))}(?!\d)", re.IGNORECASE)


def _read_fields(fields: dict[str, str]) -> NamedTime | None:
    """None if there is no such time."""
    microseconds = int(fields.get("f", "").ljust(6, "0"))
    if "s" in fields:
        return NamedTime(datetime.fromtimestamp(int(fields["s"]), UTC).replace(microsecond=microseconds), True)
    month_name = fields.get("b") or fields.get("B")
    try:
        clock = datetime(
            int(fields.get("Y") or 2000 + int(fields["y"])),
            MONTHS.index(month_name[:3].lower()) + 1 if month_name else int(fields["m"]),
            int(fields["d"]),
            hour_of_day(int(fields.get("H") or fields["I"]), fields.get("p", "")),
            int(fields.get("M", 0)),
            int(fields.get("S", 0)),
            microseconds,
            find_zone(fields["z"].lstrip(" _")) if "z" in fields else None,
        )
    except (ValueError, UsageError):
        return None
    return NamedTime(clock, "S" in fields) if EARLIEST <= clock.replace(tzinfo=UTC).timestamp() <= LATEST else None


def _fields(match: re.Match[str]) -> dict[str, str]:
    return {key: text for key, text in match.groupdict().items() if text}


def _read_year_last(fields: dict[str, str]) -> NamedTime | None:
    swapped = {**fields, "d": fields["m"], "m": fields["d"]}
    readings = {each for each in map(_read_fields, (fields, swapped)) if each}
    if len(readings) > 1:
        first, second = sorted(each.clock for each in readings)
        raise UnclearTimeError(f"the date in its name may be {first:%Y-%m-%d} or {second:%Y-%m-%d}: {_GIVE_FORMAT}")
    return next(iter(readings), None)


def _read_short_year(fields: dict[str, str], today: date) -> NamedTime | None:
    """Recorders that write YYMMDD put the year first. It is in doubt if another order gives a date nearer to today."""
    year, month, day = fields["y"], fields["m"], fields["d"]
    others = [{**fields, "d": year, "y": day}, {**fields, "m": year, "d": month, "y": day}]
    usual, latest = _read_fields(fields), today + timedelta(days=1)
    for other in filter(None, map(_read_fields, others)):
        if other.clock.date() <= latest and not (usual and other.clock <= usual.clock and usual.clock.date() <= latest):
            either = f"{usual.clock:%Y-%m-%d} or " if usual else ""
            raise UnclearTimeError(f"the date in its name may be {either}{other.clock:%Y-%m-%d}: {_GIVE_FORMAT}")
    return usual


def find_time_in_name(path: Path, time_format: re.Pattern[str] | None, today: date) -> NamedTime | None:
    """None if it has none. A `time_format` may reach into the names of its folders."""
    if time_format:
        matches = list(time_format.finditer(path.name)) or list(time_format.finditer(path.as_posix()))[-1:]
        readings = [_read_fields(_fields(match)) for match in matches[:1]]
    elif pixel := _PIXEL.search(path.name):
        readings = [_read_fields({**_fields(pixel), "z": "UTC"})]
    else:
        readings = []
        for form in _YEAR_FIRST, _YEAR_LAST, _SHORT_YEAR:
            if any(readings) or not (match := form.search(path.stem if path.suffix[1:2].isalpha() else path.name)):
                continue
            fields = _fields(match)
            # Other recorders number a day's files so: 260706_0001.
            if not fields.keys() & {"S", "mark"} and fields["H"] == "00" and fields["M"] != "00":
                raise UnclearTimeError(f"00{fields['M']} in its name may be a time or a counter: {_GIVE_FORMAT}")
            if form is _SHORT_YEAR:
                readings.append(_read_short_year(fields, today))
            else:
                readings.append(_read_fields(fields) if form is _YEAR_FIRST else _read_year_last(fields))
    if readings and not any(readings):
        raise UnclearTimeError("the date or time in its name does not exist")
    return next(filter(None, readings), None)
