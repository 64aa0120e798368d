"""Turns what a user wrote, in flags or the settings file, into named sources."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from streamsed.audio.local import FileSource, PipeSource
from streamsed.audio.microphone import MicrophoneSource
from streamsed.audio.pcm import PcmFormat
from streamsed.audio.sources import Source
from streamsed.audio.urls import SecretUrl, is_url
from streamsed.errors import AudioError, SettingsError, StreamsedError, UsageError
from streamsed.service.names import printable
from streamsed.service.settings import Settings, StreamSettings
from streamsed.settings_files import checked

DEFAULT_DEVICE = "default"


@dataclass(frozen=True)
class Input:
    name: str
    settings: StreamSettings
    source: Source | None  # None waits for a sender at /ingest
    key: str | None = None  # its place in the settings file


@contextmanager
def blaming(key: str | None) -> Iterator[None]:
    """Puts a key of the settings file before the message of any error."""
    try:
        yield
    except StreamsedError as error:
        raise SettingsError(f"{key}: {error}") if key else error from None


def check_source(given: Input) -> None:
    with blaming(given.key):
        if given.source:
            given.source.check()


def located(path: Path | str, settings_file: Path | None) -> Path:
    """A path in a settings file starts from that file's folder, wherever the command was run."""
    return (settings_file.parent if settings_file else Path()) / Path(path).expanduser()


def make_source(stream: StreamSettings, settings_file: Path | None, paced: bool = True) -> Source | None:
    pcm = PcmFormat.parse(stream.raw) if stream.raw else None
    if stream.device is not None:
        wanted = None if stream.device == DEFAULT_DEVICE else stream.device
        return MicrophoneSource(wanted, stream.channel or 1, stream.timeout, may_come_later=bool(settings_file))
    if stream.source is None:
        return None
    text = stream.source.get_secret_value()
    if is_url(text):
        from streamsed.audio.network import SCHEMES, NetworkSource

        username, password = (part and part.get_secret_value() for part in (stream.username, stream.password))
        url = SecretUrl.parse(text, SCHEMES, username or None, password or None)
        return NetworkSource(url, stream.timeout, stream.transport, stream.verify_tls)
    if text == "-":
        return PipeSource(None, pcm)
    path = located(text, settings_file)
    if not path.exists() and re.search(r"[@?=]|^\w\w+:|^[\d.]{7,}[:/]", text):
        # It may be a mistyped URL, so it is not shown.
        raise AudioError("a source is neither a file nor a URL; check the path, or begin it with rtsp:// or http://")
    return PipeSource(path, pcm) if path.is_fifo() else FileSource(path, pcm, paced)


def inputs_of_settings(settings: Settings, settings_file: Path, raw: str | None = None) -> list[Input]:
    inputs = []
    for name, stream in settings.streams.items():
        key = f"{settings_file}: streams.{name}"
        stream = stream.model_copy(update={"raw": raw or stream.raw})
        with blaming(key):
            inputs.append(Input(name, stream, make_source(stream, settings_file), key))
    return inputs


def inputs_of_flags(devices: Sequence[str], sources: Sequence[str], raw: str | None) -> list[Input]:
    given = [("", {"device": device}) for device in devices]
    for text in sources:
        named = None if os.path.lexists(text) else re.fullmatch(r"([^=/\\:?@]+)=(.+)", text)
        given.append((named[1], {"source": named[2]}) if named else ("", {"source": text}))
    names = [name for name, _ in given if name]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"two sources are named {repeated.pop()!r}; give each a name of its own")
    inputs = []
    for name, fields in given:
        stream = checked(StreamSettings, {**fields, "raw": raw}, "the flags")
        source = make_source(stream, None)
        assert source
        if not name:
            names.append(name := _unused(printable(source.name), names))
        inputs.append(Input(printable(name), stream, source))
    return inputs


def _unused(name: str, taken: Collection[str]) -> str:
    candidates = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
