"""`streamsed record`"""

import argparse
import logging
import math
import re
import sys
from contextlib import closing, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from streamsed.atomic import claimed
from streamsed.audio.local import FileSource
from streamsed.audio.recording import RecordingWriter
from streamsed.audio.sources import Source
from streamsed.cli.listen import add_raw_flag
from streamsed.errors import AudioError, SettingsError, UsageError
from streamsed.service.inputs import DEFAULT_DEVICE, make_source
from streamsed.service.settings import StreamSettings, load_settings
from streamsed.service.streams.inbox import adjusted
from streamsed.settings_files import checked
from streamsed.signals import on_stop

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


def _source_from_settings(name: str, file: Path, raw: str | None) -> tuple[Source, StreamSettings]:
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


def _copy(source: Source, stream: StreamSettings, recording: RecordingWriter, seconds: float) -> None:
    is_stopping = is_waiting = False

    def stop(_: int) -> None:
        """Breaks off only a wait for audio, never a write. It is noted too, since PyAV may swallow the exception."""
        nonlocal is_stopping, is_waiting
        is_stopping = True
        if is_waiting:
            is_waiting = False
            raise KeyboardInterrupt

    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with on_stop(stop), progress, closing(source.blocks()) as blocks, recording, suppress(KeyboardInterrupt):
        task = progress.add_task("Recording", total=seconds)
        while not is_stopping:
            try:
                is_waiting = True
                block = next(blocks, None)
            finally:
                is_waiting = False
            if block is None:
                break
            wanted = max(1, round((seconds - recording.seconds) * block.sample_rate))
            if len(block.samples):
                recording.add(adjusted(block._replace(samples=block.samples[:wanted]), stream))
            if len(block.samples) >= wanted:
                return
            progress.update(task, completed=recording.seconds)
    if not is_stopping and (source.reconnects or not recording.seconds):
        raise AudioError(f"{source.shown}: the stream stopped")


def _record(arguments: argparse.Namespace, recording: RecordingWriter) -> None:
    out = arguments.out
    if out.is_dir() or (out.is_file() and out.stat().st_size and not arguments.overwrite):
        raise UsageError(f"{out} exists; choose another name, or pass --overwrite")
    text, config = arguments.source, arguments.config
    source, stream = _source_from_settings(text, config, arguments.raw) if config else _of_text(text, arguments.raw)
    source.check()
    if isinstance(source, FileSource) and out.exists() and out.samefile(source.path):
        raise UsageError(f"{out} is the source itself, and would be cut short; choose another name for --out")
    try:
        _copy(source, stream, recording, arguments.seconds)
    except AudioError as error:
        kept = f" (the first {recording.seconds:.1f} s are in {out})" if recording.seconds else ""
        raise AudioError(f"{error}{kept}") from None
    if not recording.seconds:
        raise AudioError(f"{source.shown} had given no audio yet, so nothing was saved")


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.seconds < math.inf:
        raise UsageError("--seconds must be above 0")
    recording = RecordingWriter(arguments.out)
    with claimed(arguments.out):
        _record(arguments, recording)
    level = f"peak {20 * math.log10(recording.peak):.0f} dBFS" if recording.peak else "all silent; is it muted?"
    log.info("%s: %.1f s, %s", arguments.out, recording.seconds, level)
    return 0
