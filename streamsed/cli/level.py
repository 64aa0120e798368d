"""`streamsed level`: how loud a stretch of a recording is, and the calibration that follows from a known level."""

import argparse
from pathlib import Path

from streamsed.cli.numbers import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an audio or video file")
    parser.add_argument(
        "--from", dest="start", type=at_least(0, float), default=0.0, metavar="SECONDS", help="default: 0"
    )
    parser.add_argument(
        "--to", dest="end", type=at_least(0, float), metavar="SECONDS", help="default: its end; five minutes at most"
    )
    parser.add_argument("--channel", type=at_least(1, int), metavar="N", help="hear one channel, counted from 1")
    known = parser.add_mutually_exclusive_group()
    known.add_argument(
        "--reference",
        type=at_least(0, float),
        metavar="DB",
        help="its true LAeq in dB(A), from a calibrator or a meter: find the calibration",
    )
    known.add_argument("--calibration", type=float, metavar="DB", help="show dB(A), by adding this to dBFS")


def run(arguments: argparse.Namespace) -> int:
    from streamsed.recordings.levels import measure_file

    levels = measure_file(arguments.file, arguments.start, arguments.end, arguments.channel, arguments.calibration)
    for name, level in ("LAeq", levels.laeq), ("LAFmax", levels.lafmax), ("LA90", levels.la90):
        if level is not None:
            print(f"{name:7}{level:6.1f} {levels.unit}")
    if arguments.reference is not None:
        print(f"For this recorder at this gain: --calibration {arguments.reference - levels.laeq:.1f}")
    return 0
