"""`streamsed record`"""

import argparse
import logging
import math
import re
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from streamsed.audio.local import FileSource
from streamsed.audio.recording import Recording
from streamsed.audio.sources import Source
from streamsed.cli.listen import add_raw_flag
from streamsed.errors import AudioError, SettingsError, UsageError
from streamsed.service.inputs import DEFAULT_DEVICE, make_source
from streamsed.service.settings import StreamSettings, load_settings
from streamsed.service.streams.inbox import adjusted
from streamsed.settings_files import checked

# A slash, a login, an extension or an IP address. A dot alone does not tell: "USB2.0 Camera" is a microphone.
PATH_OR_ADDRESS = re.compile(r"[/\\@]|\.[A-Za-z]\w*$|^[\d.]{7,}")
log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="mic, a microphone's number or name, a URL, a file, - for a pipe, or with --config a stream's name",
    )
    parser.add_argument("--seconds", type=float, required=True, metavar="N", help="how long; Ctrl-C ends it sooner")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .wav or .flac file")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the settings file of `listen`")
    add_raw_flag(parser)


def _of_settings(name: str, file: Path, raw: str | None) -> tuple[Source, StreamSettings]:
    settings = load_settings(file)
    if name not in settings.streams:
        raise SettingsError(f"{file} has no such stream; choose from {', '.join(settings.streams)}")
    stream = settings.streams[name]
    stream = stream.model_copy(update={"raw": raw or stream.raw})
    if source := make_source(stream, file, paced=False):
        return source, stream
    from streamsed.service.web.ingest_source import IngestSource

    return IngestSource(name, stream, settings.server), stream


def _of_text(text: str, raw: str | None) -> tuple[Source, StreamSettings]:
    is_device = text != "-" and not (PATH_OR_ADDRESS.search(text) or Path(text).is_file() or Path(text).is_fifo())
    fields = {"device": DEFAULT_DEVICE if text == "mic" else text} if is_device else {"source": text}
    stream = checked(StreamSettings, {**fields, "raw": raw}, "the flags")
    source = make_source(stream, None, paced=False)
    assert source
    return source, stream


def _interruptions() -> list[int]:
    """SIGINT and SIGTERM raise KeyboardInterrupt, and are noted too: PyAV swallows one that comes while it writes."""
    noted: list[int] = []

    def interrupt(number: int, _: object) -> None:
        noted.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    return noted


def _copy(source: Source, stream: StreamSettings, recording: Recording, seconds: float) -> None:
    interruptions = _interruptions()
    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with progress, closing(source.blocks()) as blocks:
        task = progress.add_task("Recording", total=seconds)
        for block in blocks:
            wanted = max(1, round((seconds - recording.seconds) * block.sample_rate))
            if len(block.samples):
                recording.add(adjusted(block._replace(samples=block.samples[:wanted]), stream))
            if len(block.samples) >= wanted or interruptions:
                return
            progress.update(task, completed=recording.seconds)
    if source.reconnects or not recording.seconds:
        raise AudioError(f"{source.shown}: the stream stopped")


def run(arguments: argparse.Namespace) -> int:
    out, seconds = arguments.out, arguments.seconds
    if not 0 < seconds < math.inf:
        raise UsageError("--seconds must be above 0")
    if out.is_dir() or (out.is_file() and out.stat().st_size and not arguments.overwrite):
        raise UsageError(f"{out} exists; choose another name, or pass --overwrite")
    recording = Recording(out)
    text, config = arguments.source, arguments.config
    source, stream = _of_settings(text, config, arguments.raw) if config else _of_text(text, arguments.raw)
    source.check()
    if isinstance(source, FileSource) and out.exists() and out.samefile(source.path):
        raise UsageError(f"{out} is the source itself, and would be cut short; choose another name for --out")
    try:
        with recording, suppress(KeyboardInterrupt):
            _copy(source, stream, recording, seconds)
    except AudioError as error:
        kept = f" (the first {recording.seconds:.1f} s are in {out})" if recording.seconds else ""
        raise AudioError(f"{error}{kept}") from None
    if not recording.seconds:
        raise AudioError(f"{source.shown} had given no audio yet, so nothing was saved")
    level = f"peak {20 * math.log10(recording.peak):.0f} dBFS" if recording.peak else "all silent; is it muted?"
    log.info("%s: %.1f s, %s", out, recording.seconds, level)
    return 0
