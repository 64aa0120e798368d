"""`streamsed tag`: the sounds in files and folders."""

import argparse
from dataclasses import replace
from pathlib import Path

from streamsed.cli.model_flags import add_model_flags, run_options, stream_options
from streamsed.cli.numbers import at_least
from streamsed.detection.options import RunOptions
from streamsed.recordings.inputs import absolute
from streamsed.tagging.destination import Destination
from streamsed.tagging.job import Job
from streamsed.tagging.tables import TABLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="audio or video files, folders or wildcards")
    parser.add_argument("--channel", type=at_least(1, int), metavar="N", help="hear one channel, counted from 1")
    parser.add_argument("--calibration", type=float, metavar="DB", help="give levels in dB(A), by adding this to dBFS")
    flags = parser.add_argument_group("clock times")
    flags.add_argument(
        "--timezone", metavar="ZONE", help="of the recorder's clock and of the times written: Europe/Paris, UTC-05:00"
    )
    start = flags.add_mutually_exclusive_group()
    start.add_argument("--start", metavar="TIME", help="when the one recording began: '2026-07-06 07:55:00'")
    start.add_argument("--time-format", metavar="FORMAT", help="how names give the start: %%d-%%m-%%Y_%%H%%M")
    flags = parser.add_argument_group("outputs")
    flags.add_argument("--format", choices=TABLES, help="default: by the ending of --output, or else table")
    flags.add_argument(
        "--output", metavar="PATH", help="a file, or a folder/ for a table per recording; lets a run resume"
    )
    flags.add_argument("--report", type=absolute, metavar="FILE", help="list every input's duration and status, as csv")
    flags.add_argument("--scores", type=absolute, metavar="DIR", help="write each recording's frame scores")
    flags.add_argument("--embeddings", type=absolute, metavar="DIR", help="write each recording's frame embeddings")
    flags.add_argument("--plot", type=absolute, metavar="DIR", help="draw each recording, with its scores and events")
    flags.add_argument("--clips", type=absolute, metavar="DIR", help="cut each event out as a WAV file")
    flags.add_argument(
        "--clip-margin", type=at_least(0, float), default=0.0, metavar="SECONDS", help="sound to keep around a clip"
    )
    flags = parser.add_argument_group("work")
    where = flags.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=at_least(1, int), metavar="N", help="cores to use (default: all)")
    where.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    flags.add_argument(
        "--timeout",
        type=at_least(1, float),
        default=Job.timeout_seconds,
        metavar="SECONDS",
        help="give a file up when its worker makes no progress for this long (default: %(default)g)",
    )
    add_model_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from streamsed.detection.engine import Engine
    from streamsed.detection.model import load_model
    from streamsed.tagging.executors import usable_cores
    from streamsed.tagging.run import Run
    from streamsed.tagging.start_times import TimeOptions

    times = TimeOptions.parse(arguments.timezone, arguments.start, arguments.time_format)
    if arguments.plot and not arguments.cluster:
        import matplotlib  # noqa: F401  (to say now, not after the first file, that it is missing)

    # The engine checks the options before any work is dealt out. Only a cluster's workers need its provider.
    options = run_options(arguments, RunOptions(files=True))
    if not arguments.cluster:
        options = replace(options, jobs=arguments.jobs or max(1, usable_cores() // max(1, options.threads)))
    own_options = replace(options, provider="cpu") if arguments.cluster else options
    engine = Engine(load_model(arguments.model), own_options, embed=arguments.embeddings is not None)
    is_path = arguments.model is not None and Path(arguments.model).resolve() == Path(engine.model.path).resolve()
    job = Job(
        model=str(absolute(arguments.model)) if is_path else arguments.model,
        model_digest=engine.model.digest,
        run=options if arguments.cluster else replace(options, provider=engine.provider),
        stream=replace(stream_options(arguments), calibration_db=arguments.calibration),
        channel=arguments.channel,
        times=times,
        scores=arguments.scores,
        embeddings=arguments.embeddings,
        plots=arguments.plot,
        clips=arguments.clips,
        clip_margin_seconds=arguments.clip_margin,
        timeout_seconds=arguments.timeout,
    )
    destination = Destination(arguments.output, arguments.format)
    return Run(job, engine, destination, arguments.report).tag(arguments.paths, arguments.cluster)
