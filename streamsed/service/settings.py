"""The settings file of `listen`. Times are in seconds."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from streamsed.audio.pcm import PcmFormat
from streamsed.audio.sources import DEFAULT_TIMEOUT_SECONDS
from streamsed.audio.urls import is_url
from streamsed.errors import SettingsError, UsageError
from streamsed.local_time import find_zone
from streamsed.service.names import printable
from streamsed.service.storage.retention import MAX_KEEP_DAYS
from streamsed.settings_files import checked, read_yaml, with_environment

VERSION = 1
MAX_NAME_LENGTH = 100


def _as_list(value: object) -> object:
    return [item.strip() for item in re.split("[,;]", value) if item.strip()] if isinstance(value, str) else value


def _with_decimal_point(value: object) -> object:
    """1,000 could be either of two numbers, and is left to be refused."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))", value)
    return str(value).replace(",", ".") if is_decimal else value


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _checked_name(name: str) -> str:
    if not name.strip() or printable(name) != name or len(name) > MAX_NAME_LENGTH or is_url(name):
        raise ValueError(f"a stream's name is 1 to {MAX_NAME_LENGTH} printable characters, and no URL")
    return name


def _checked_device(name: str) -> str:
    # A microphone's name is shown whole, so a URL's password would reach the log and every client.
    if is_url(name):
        raise ValueError("a URL is no microphone; give it with --source, or under `source`")
    return name


def _checked_raw(text: str) -> str:
    try:
        PcmFormat.parse(text)
    except SettingsError as error:
        raise ValueError(error) from None
    return text


def _checked_topic(topic: str) -> str:
    if not re.fullmatch(r"[^/+#$\s][^+#\s]*", topic):
        raise ValueError("write it as in home/sounds, with no space, + or #, and no / or $ at its start")
    return topic.rstrip("/")


def _checked_public_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.port == 0:
        raise ValueError("write it as a browser shows it, as in https://home.example/sound/")
    return url


def _checked_zone(name: str) -> str:
    try:
        return str(find_zone(name))
    except UsageError as error:
        raise ValueError(error) from None


def _checked_hours(text: str) -> str:
    """As 07:00-22:30, which sorts as the times do."""
    clock = r"([01]?[0-9]|2[0-3]|24(?![:.](?!00)))(?:[:.]([0-5][0-9]))?"
    if not (match := re.fullmatch(rf"{clock}\s*(?:-|\N{{EN DASH}}|to)\s*{clock}", text.strip())):
        raise ValueError("write it as 22:00-07:00, on a clock of 24 hours")
    first, last = (f"{int(match[at]):02}:{match[at + 1] or '00'}" for at in (1, 3))
    if first == last:
        raise ValueError("it ends as it begins; the whole day is 00:00-24:00")
    return f"{first}-{last}"


Number = Annotated[float, BeforeValidator(_with_decimal_point)]
Labels = Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)]
Threshold = Annotated[Number, Field(ge=0, le=1)]
Seconds = Annotated[Number, Field(ge=0, le=86_400)]
Topic = Annotated[str, AfterValidator(_checked_topic)]
StreamName = Annotated[str, AfterValidator(_checked_name)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        """Letter case does not matter, and a key whose lines were all commented out counts as absent."""
        if not isinstance(given, dict):
            return given
        tidy = {_lowered(key) if _lowered(key) in cls.model_fields else key: value for key, value in given.items()}
        if len(tidy) < len(given):
            raise ValueError("a key comes twice, in two letter cases; keep one")
        return {key: value for key, value in tidy.items() if value is not None or key not in cls.model_fields}


class Rule(_Section):
    """When a label's events are held back."""

    min_level_dbfs: Annotated[Number, Field(ge=-120, le=0)] | None = None
    quiet_hours: Annotated[tuple[Annotated[str, AfterValidator(_checked_hours)], ...], BeforeValidator(_as_list)] = ()
    not_while: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()

    def is_quiet_at(self, moment: datetime) -> bool:
        now = f"{moment:%H:%M}"
        spans = (text.split("-") for text in self.quiet_hours)
        return any(first <= now < last if first < last else not last <= now < first for first, last in spans)


class DetectionSettings(_Section):
    model: str | None = None
    labels: Labels | None = None
    threshold: Threshold | None = None
    thresholds: dict[str, Threshold] = {}
    rules: dict[str, Rule] = {}


class StreamSettings(DetectionSettings):
    source: SecretStr | None = None
    device: Annotated[str, AfterValidator(_checked_device)] | None = None
    ingest: bool = False
    username: SecretStr | None = None
    password: SecretStr | None = None
    transport: Annotated[Literal["tcp", "udp", "http"], BeforeValidator(_lowered)] = "tcp"
    verify_tls: bool = True
    raw: Annotated[str, AfterValidator(_checked_raw)] | None = None
    channel: Annotated[int, Field(ge=1)] | None = None
    gain_db: Annotated[Number, Field(ge=-60, le=60)] = 0
    calibration_db: Annotated[Number, Field(ge=0, le=200)] | None = None
    timeout: Annotated[Number, Field(ge=1, le=600)] = DEFAULT_TIMEOUT_SECONDS
    enabled: bool = True

    @property
    def connection(self) -> dict[str, Any]:
        """The settings that cannot change without opening the source again."""
        return self.model_dump(exclude={*DetectionSettings.model_fields, "gain_db", "calibration_db", "enabled"})

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if [self.source is not None, self.device is not None, self.ingest].count(True) != 1:
            raise ValueError("give exactly one of `source`, `device` and `ingest: true`")
        return self


class ServerSettings(_Section):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8765
    public_urls: Annotated[
        tuple[Annotated[str, AfterValidator(_checked_public_url)], ...], BeforeValidator(_as_list)
    ] = ()
    max_clients: Annotated[int, Field(ge=1)] = 512
    max_message_bytes: Annotated[int, Field(ge=1024)] = 2**20


class HistorySettings(_Section):
    path: Path | None = None
    in_memory: bool = False
    # A limit that is not set stays as it was stored.
    keep_days: Annotated[Number, Field(gt=0, le=MAX_KEEP_DAYS)] | None = None
    max_events: Annotated[int, Field(ge=1, le=10**15)] | None = None


class ClipSettings(_Section):
    folder: Path
    labels: Labels | None = None
    lead_in: Annotated[Number, Field(ge=0, le=60)] = 3
    max_seconds: Annotated[Number, Field(ge=1, le=120)] = 10
    max_megabytes: Annotated[Number, Field(gt=0)] | None = None


class AlertSettings(_Section):
    min_duration: Seconds | None = None
    hold: Seconds | None = None


class MqttSettings(AlertSettings):
    host: str
    port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: Path | None = None
    keepalive: Annotated[int, Field(ge=1, le=3600)] = 3
    prefix: Topic = "streamsed"
    discovery: bool = True
    discovery_prefix: Topic = "homeassistant"
    alerts: dict[str, AlertSettings] = {}

    @field_validator("host")
    @classmethod
    def _host_alone(cls, host: str) -> str:
        if not re.fullmatch(r"([\w.:-]|[^\x00-\x7f\s])+", host):
            raise ValueError("give the broker's name or address alone, with no mqtt://, login or path")
        if host.count(":") == 1:
            raise ValueError("give the port under `port`")
        return host


class Settings(DetectionSettings):
    version: Annotated[int, Field(ge=1, le=VERSION)] = VERSION
    provider: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(_lowered)] = "auto"
    threads: Annotated[int, Field(ge=1)] = 1
    hop: Annotated[Number, Field(gt=0)] | None = None
    timezone: Annotated[str, AfterValidator(_checked_zone)] | None = None
    streams: dict[StreamName, StreamSettings] = {}
    server: ServerSettings = Field(default_factory=ServerSettings)
    history: HistorySettings = Field(default_factory=HistorySettings)
    clips: ClipSettings | None = None
    mqtt: MqttSettings | None = None

    @field_validator("streams", mode="before")
    @classmethod
    def _source_alone(cls, streams: Any) -> Any:
        if not isinstance(streams, dict):
            return streams
        for name, given in streams.items():
            if _lowered(name) in StreamSettings.model_fields and isinstance(given, str):
                raise ValueError(f"`{name}` belongs to a stream; indent it under that stream's name")
        return {name: {"source": given} if isinstance(given, str) else given for name, given in streams.items()}


def load_settings(path: Path) -> Settings:
    tree = with_environment(read_yaml(path, as_text=True), path)
    if any(_lowered(key) == "streams" and not value for key, value in tree.items()):
        # Going on would open the default microphone, which nobody asked for.
        raise SettingsError(f"{path}: streams: name at least one, indented under this key")
    return checked(Settings, tree, path)
