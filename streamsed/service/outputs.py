"""The clips and MQTT: the two outputs that new settings may start, replace or stop. Event loop only."""

import asyncio
import queue
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamsed.service.hub import Hub
from streamsed.service.inputs import located
from streamsed.service.messages import Message
from streamsed.service.mqtt.checks import checked_mqtt
from streamsed.service.settings import MqttSettings, ServerSettings, Settings
from streamsed.service.storage.clip_folder import ClipFolder
from streamsed.service.storage.clips import ClipRecorder
from streamsed.service.storage.history import History
from streamsed.service.storage.retention import MAX_KEEP_DAYS

if TYPE_CHECKING:
    from streamsed.service.control import Control
    from streamsed.service.mqtt.bridge import MqttBridge

FAREWELL_SECONDS = 1.0


def make_recorder(settings: Settings, file: Path | None, hub: Hub) -> ClipRecorder | None:
    if not (clips := settings.clips):
        return None
    folder = ClipFolder(located(clips.folder, file), clips.max_megabytes, settings.history.keep_days)
    return ClipRecorder(folder, clips, hub)


def page_url(settings: ServerSettings, port: int) -> str | None:
    """For links to the page."""
    if settings.public_urls:
        return f"{settings.public_urls[0].rstrip('/')}/"
    if (host := settings.host) in ("", "0.0.0.0", "::"):
        return None  # its name would be refused as a foreign host, and its address is not known
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class Outputs:
    def __init__(self, hub: Hub, history: History, file: Path | None, control: "Control", url: str | None) -> None:
        self._hub, self._history, self._file, self._control, self._url = hub, history, file, control, url
        self.clips: ClipRecorder | None = None
        self._mqtt: MqttBridge | None = None
        # By part: its upkeep, and what closes it.
        self._running: dict[str, tuple[asyncio.Task[None], Callable[[], Awaitable[None]]]] = {}

    def add(self, messages: list[Message]) -> None:
        for part in (self._mqtt, self.clips):
            if part:
                part.add(messages)

    async def adopt(self, settings: Settings) -> None:
        if settings.clips != (self.clips and self.clips.settings):
            await self._close("clips")
            self._start_clips(settings)
        if (mqtt := checked_mqtt(settings, self._file)) != (self._mqtt and self._mqtt.settings):
            await self._close("mqtt")
            self._start_mqtt(mqtt)

    async def close(self) -> None:
        await asyncio.gather(self._close("clips"), self._close("mqtt"))

    def _start_clips(self, settings: Settings) -> None:
        self._hub.set_problem("clips", None)
        self.clips = make_recorder(settings, self._file, self._hub)
        if self.clips:
            self.clips.folder.first_keep_days = self._history.limits.get("keep_days", MAX_KEEP_DAYS)
            self._history.notes["clips_folder"] = str(self.clips.folder.path.resolve())
            self._running["clips"] = asyncio.create_task(self.clips.keep_up()), self.clips.close

    def _start_mqtt(self, settings: MqttSettings | None) -> None:
        self._hub.set_problem("mqtt", None)
        self._mqtt = None
        if settings:
            from streamsed.service.mqtt import bridge

            self._mqtt = bridge.MqttBridge(
                settings,
                self._hub,
                lambda: self._control.assembly.settings.streams,
                self._control.command_enabled,
                self._url,
            )
            self._mqtt.start()
            self._running["mqtt"] = asyncio.create_task(self._mqtt.keep_up()), self._mqtt.close

    async def _close(self, name: str) -> None:
        if name in self._running:
            upkeep, close = self._running.pop(name)
            upkeep.cancel()
            with suppress(TimeoutError, queue.Full):
                await asyncio.wait_for(close(), FAREWELL_SECONDS)
