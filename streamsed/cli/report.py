"""`streamsed report`: a noise diary, from `tag`'s tables or from a history."""

import argparse
import re
from pathlib import Path

from streamsed.cli.numbers import at_least

_NIGHT = re.compile(r"(\d\d?)(?::00)?\s*[-\N{EN DASH}]\s*(\d\d?)(?::00)?")


def _parse_night(text: str) -> tuple[int, int]:
    hours = [int(hour) for hour in match.groups()] if (match := _NIGHT.fullmatch(text.strip())) else []
    if not hours or max(hours) > 24 or hours[0] % 24 == hours[1] % 24:
        raise argparse.ArgumentTypeError("give two whole hours, as in 23:00-07:00")
    return hours[0] % 24, hours[1] % 24


def _parse_names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise argparse.ArgumentTypeError("give one name or more, with commas between")
    return names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="csv or jsonl from tag, or a history file"
    )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help=".html for a page, .csv for a row per bout"
    )
    flags = parser.add_argument_group("what to report")
    flags.add_argument("--labels", type=_parse_names, metavar="A,B", help="only these sounds")
    flags.add_argument(
        "--sources", type=_parse_names, metavar="A,B", help="only these streams, or folders of recordings"
    )
    flags.add_argument(
        "--from", dest="start", metavar="TIME", help="a local date or time: 2026-07-06, '2026-07-06 22:00'"
    )
    flags.add_argument("--to", dest="end", metavar="TIME", help="likewise; a date alone is included whole")
    flags = parser.add_argument_group("how to report it")
    flags.add_argument("--timezone", metavar="ZONE", help="default: the one that tag was given, or else this machine's")
    flags.add_argument(
        "--gap",
        type=at_least(0, float),
        metavar="SECONDS",
        help="the longest pause within a bout (default: 10; 30 for alarms and crying)",
    )
    flags.add_argument("--night", type=_parse_night, default=(), metavar="HOURS", help="default: 23:00-07:00")
    flags.add_argument("--calibration", type=float, metavar="DB", help="turn levels in dBFS into dB(A) by adding this")
    flags.add_argument("--title", default="Noise diary", metavar="TEXT", help="the page's heading")
    flags.add_argument(
        "--clips",
        nargs="?",
        const="",
        metavar="DIR",
        help="write a WAV file for each bout (default: NAME-clips beside --out)",
    )
    flags.add_argument("--audio", type=Path, metavar="DIR", help="where the recordings are now, for --clips")


def run(arguments: argparse.Namespace) -> int:
    from streamsed.local_time import find_zone
    from streamsed.reporting.days import Night
    from streamsed.reporting.diary import Selection
    from streamsed.reporting.report import Request, write_report

    default_clips = arguments.out.parent / f"{arguments.out.stem}-clips"
    request = Request(
        inputs=arguments.inputs,
        out=arguments.out,
        selection=Selection(
            arguments.labels, arguments.sources, gap_seconds=arguments.gap, calibration_db=arguments.calibration
        ),
        zone=None if arguments.timezone is None else find_zone(arguments.timezone),
        start=arguments.start,
        end=arguments.end,
        night=Night(*arguments.night),
        title=arguments.title,
        clips=None if arguments.clips is None else Path(arguments.clips or default_clips),
        audio=arguments.audio,
    )
    write_report(request)
    return 0
