"""`streamsed listen`"""

import argparse
import asyncio
import os
import signal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsed.cli.model_flags import add_model_flags, run_options, stream_options
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import UsageError
from streamsed.signals import STOP_SIGNALS

if TYPE_CHECKING:
    from streamsed.service.assembly import Plan


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError("a port is a number up to 65535")
    return int(text)


def add_raw_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--raw", metavar="ENCODING:RATE:CHANNELS", help="a pipe or file has no header: s16le:16000:1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse would repeat a stray argument in its error, and that may be a URL with a password.
    parser.add_argument("stray", nargs="*", help=argparse.SUPPRESS)
    inputs = parser.add_argument_group("inputs", "With none named, the default microphone. Both may be repeated.")
    inputs.add_argument("--device", action="append", default=[], metavar="N|NAME", help="a microphone; see `devices`")
    inputs.add_argument(
        "--source", action="append", default=[], metavar="[NAME=]URL|FILE|-", help="a camera, stream, file or pipe"
    )
    add_raw_flag(inputs)
    inputs.add_argument("--calibration", type=float, metavar="DB", help="give levels in dB(A), by adding this to dBFS")
    settings = parser.add_argument_group("settings")
    settings.add_argument("--config", type=Path, metavar="FILE", help="a YAML settings file; flags override it")
    settings.add_argument("--check", action="store_true", help="check the settings and exit")
    outputs = parser.add_argument_group("outputs")
    outputs.add_argument("--format", choices=("table", "jsonl"), default="table", help="of standard output")
    outputs.add_argument("--host", help="address to serve on; any but loopback needs a token (default: 127.0.0.1)")
    outputs.add_argument("--port", type=_port, help="port to serve on; 0 takes a free one (default: 8765)")
    outputs.add_argument("--no-server", action="store_true", help="open no port")
    history = outputs.add_mutually_exclusive_group()
    history.add_argument("--history", type=Path, metavar="FILE", help="the SQLite file that events are kept in")
    history.add_argument("--no-history", action="store_true", help="keep events in memory only")
    add_model_flags(parser)


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _with_flags(arguments: argparse.Namespace, base: StreamOptions) -> StreamOptions:
    return StreamOptions(calibration_db=arguments.calibration).over(stream_options(arguments, base))


def _make_plan(arguments: argparse.Namespace) -> "Plan":
    from streamsed.service.assembly import Plan
    from streamsed.service.inputs import DEFAULT_DEVICE, inputs_of_flags, inputs_of_settings
    from streamsed.service.settings import Settings, load_settings

    settings = load_settings(arguments.config) if arguments.config else Settings()
    server = _given(host=arguments.host, port=arguments.port, enabled=False if arguments.no_server else None)
    history = _given(in_memory=arguments.no_history or None)
    if arguments.history:
        history = {"path": arguments.history.resolve(), "in_memory": False}
    settings = settings.model_copy(
        update={
            "server": settings.server.model_copy(update=server),
            "history": settings.history.model_copy(update=history),
        }
    )
    if arguments.device or arguments.source:
        inputs = inputs_of_flags(arguments.device, arguments.source, arguments.raw)
    elif settings.streams:
        inputs = inputs_of_settings(settings, arguments.config, arguments.raw)
    else:
        inputs = inputs_of_flags([DEFAULT_DEVICE], [], arguments.raw)
    run = run_options(arguments, RunOptions(settings.provider, settings.threads, settings.hop))
    return Plan(settings, arguments.config, inputs, run, arguments.model, partial(_with_flags, arguments))


def run(arguments: argparse.Namespace) -> int:
    # Until the service runs there is nothing to close, and Ctrl-C in the middle of an import makes a traceback.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    from streamsed.service.app import Service

    if arguments.stray:
        raise UsageError("name each input with --source or --device")
    service = Service(partial(_make_plan, arguments))
    if arguments.check:
        service.check_storage()
        print("The settings are valid. Streams:")
        for stream in service.streams:
            source = stream.source.shown if stream.source else "/ingest"
            print(
                f"  {stream.name}: {source}, model {stream.setup.model.engine.model.name}, {len(stream.labels)} labels"
            )
        return 0
    status = asyncio.new_event_loop().run_until_complete(service.run(as_json=arguments.format == "jsonl"))
    # All is closed and saved by now. Python's own exit would unload FFmpeg under the readers that are still in it.
    os._exit(status)
