"""Cuts a clip for each event out of the last seconds of its stream. Event loop only."""

import asyncio
import errno
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from streamsed.errors import SettingsError
from streamsed.service.hub import Hub
from streamsed.service.messages import Message
from streamsed.service.settings import ClipSettings
from streamsed.service.storage.clip_folder import ClipFolder
from streamsed.service.streams.recent_audio import RecentAudio, cut
from streamsed.service.streams.stream import StepResult
from streamsed.service.worker import Worker

LEAD_OUT_SECONDS = 1.0
# An onset is reported after the fact, by up to a window of a windowed model.
REPORT_DELAY_SECONDS = 10.0
PRUNE_SECONDS = 600.0


@dataclass
class _Wanted:
    onset: Message
    start: float
    end: float
    refined_onset: float


class ClipRecorder:
    def __init__(self, folder: ClipFolder, settings: ClipSettings, hub: Hub) -> None:
        self.folder, self.settings, self._hub = folder, settings, hub
        self._recent: dict[str, RecentAudio] = defaultdict(RecentAudio)
        self._wanted: dict[str, dict[str, _Wanted]] = defaultdict(dict)  # by stream, then by event
        self._worker = Worker("clips", backlog=64)

    def hear(self, results: Sequence[StepResult]) -> None:
        keep_seconds = self.settings.lead_in + max(self.settings.max_seconds, REPORT_DELAY_SECONDS)
        for stream, block, *_ in results:
            if block:
                self._recent[stream.name].add(block, keep_seconds + block.seconds)
                self._finish(stream.name, block.end_seconds)

    def add(self, messages: list[Message]) -> None:
        settings = self.settings
        for message in messages:
            kind, name = message["type"], message.get("stream", "")
            if kind == "onset" and (settings.labels is None or message["label"] in settings.labels):
                span = message["onset"] - settings.lead_in, message["onset"] + settings.max_seconds
                self._wanted[name][message["id"]] = _Wanted(message, *span, message["onset"])
            elif kind == "offset" and (wanted := self._wanted[name].get(message["id"])):
                wanted.end = min(wanted.end, message["offset"] + LEAD_OUT_SECONDS)
                wanted.refined_onset = message["onset"]
            elif kind == "status" and not self._hub.hears(name):
                self._finish(name, float("inf"))

    def check(self) -> None:
        try:
            self.folder.check()
        except OSError as error:
            raise SettingsError(f"clips: {self._cause(error)}") from None

    async def keep_up(self) -> None:
        # Found only at the first event, a folder that cannot be written would cost that event's clip.
        try:
            await asyncio.wrap_future(self._worker.submit(self.folder.prepare))
        except (OSError, SettingsError) as error:
            self._report_unwritable(error)
        while True:
            self._worker.submit(self.folder.prune)
            await asyncio.sleep(PRUNE_SECONDS)

    async def close(self) -> None:
        """Writes the clips that are under way, as far as they have got."""
        for name in self._wanted:
            self._finish(name, float("inf"))
        await asyncio.wrap_future(self._worker.submit(lambda: None))

    def _finish(self, name: str, heard_until: float) -> None:
        for event_id, wanted in list(self._wanted[name].items()):
            if wanted.end <= heard_until:
                del self._wanted[name][event_id]
                if pieces := cut(self._recent[name].blocks, wanted.start, wanted.onset["onset"], wanted.end):
                    writing = asyncio.wrap_future(self._worker.submit(partial(self.folder.write, event_id, pieces)))
                    writing.add_done_callback(partial(self._written, wanted, pieces[0].start_seconds))

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, SettingsError):
            return str(error)
        cause = error.strerror if isinstance(error, OSError) else "the disk does not keep up"
        remedy = "free some space" if getattr(error, "errno", None) == errno.ENOSPC else "check clips.folder"
        return f"cannot write to {self.folder.path.absolute()} ({cause}); {remedy}"

    def _report_unwritable(self, error: BaseException) -> None:
        self._hub.set_problem("clips", f"{self._cause(error)}. Detection goes on")

    def _written(self, wanted: _Wanted, start: float, writing: asyncio.Future[bool]) -> None:
        if error := writing.exception():
            self._report_unwritable(error)
        elif not writing.result():
            self._hub.set_problem("clips", "one clip is larger than clips.max_megabytes; raise it")
        else:
            self._hub.set_problem("clips", None)
            about = {key: each for key, each in wanted.onset.items() if key in ("id", "stream", "label", "held_back")}
            url, lead_in = f"clips/{about['id']}.wav", round(wanted.refined_onset - start, 3)
            self._hub.publish([{"type": "clip", **about, "url": url, "lead_in": lead_in}])
