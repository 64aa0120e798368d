"""The changes that were made to a running service. They lie beside the history, and never in the user's settings."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streamsed.atomic import text_written_whole
from streamsed.errors import SettingsError
from streamsed.service.settings import Rule, Threshold

VERSION = 1


class StreamOverrides(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    enabled: bool | None = None
    thresholds: dict[str, Threshold] = {}
    muted: tuple[str, ...] = ()
    rules: dict[str, Rule] = {}


class _File(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: Annotated[int, Field(ge=1, le=VERSION)] = VERSION
    streams: dict[str, StreamOverrides] = {}


def beside(history: Path | None, suffix: str) -> Path | None:
    return history and history.with_name(f"{history.name}.{suffix}")


class Overrides:
    """With no history file they last as long as the process. Those of a stream that is gone wait for its return."""

    def __init__(self, history: Path | None) -> None:
        self._path, self._streams = beside(history, "overrides.json"), dict[str, StreamOverrides]()
        if self._path and self._path.exists():
            try:
                self._streams = _File.model_validate_json(self._path.read_bytes()).streams
            except ValidationError:
                # Going on without it could open a microphone that was paused.
                raise SettingsError(
                    f"{self._path} is damaged, or from a newer streamsed; delete it to undo all overrides"
                ) from None

    def of(self, name: str) -> StreamOverrides:
        return self._streams.get(name) or StreamOverrides()

    def set(self, name: str, overrides: StreamOverrides) -> None:
        self._streams = {
            key: each for key, each in {**self._streams, name: overrides}.items() if each != StreamOverrides()
        }

    def save(self) -> None:
        if self._path:
            with text_written_whole(self._path) as file:
                file.write(_File(streams=self._streams).model_dump_json(indent=2))
