"""The whole of `listen`: puts the parts together, runs them, and takes them down in order."""

import asyncio
import logging
import queue
import signal
import threading
from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING, Any

from websockets.asyncio.server import Server
from websockets.http11 import Request, Response

from streamsed.errors import StreamsedError
from streamsed.service.assembly import Plan, assemble
from streamsed.service.console import Console
from streamsed.service.hub import Hub
from streamsed.service.inputs import blaming, located
from streamsed.service.messages import Message
from streamsed.service.meter import meter_lines
from streamsed.service.metrics import Metrics
from streamsed.service.storage.clip_folder import ClipFolder
from streamsed.service.storage.clips import ClipRecorder
from streamsed.service.storage.history import History
from streamsed.service.storage.location import claim_history, try_history
from streamsed.service.storage.retention import MAX_KEEP_DAYS
from streamsed.service.streams.detection import Detection, StepResult
from streamsed.service.streams.reader import make_readers
from streamsed.service.supervisor import supervise
from streamsed.service.web.access import Access, read_token
from streamsed.service.web.ingest import Handler
from streamsed.service.web.listener import address_of, open_port
from streamsed.service.web.routes import Routes
from streamsed.service.worker import Worker
from streamsed.signals import STOP_SIGNALS

if TYPE_CHECKING:
    from streamsed.service.mqtt.bridge import MqttBridge

# Deliveries on their way from detection to the event loop. Beyond the first limit, scores for clients are skipped.
FRAME_BACKLOG, MAX_BACKLOG = 8, 1000
STOP_SECONDS, FAREWELL_SECONDS = 3.0, 1.0
log = logging.getLogger(__name__)


class Service:
    """Making one checks the settings, and has no other effect."""

    def __init__(self, plan: Plan) -> None:
        self._plan, settings = plan, plan.settings
        self._access = Access(settings.server, read_token()) if settings.server.enabled else None
        wake = threading.Event()
        self.streams, settings = assemble(plan, wake)
        for given in plan.inputs:
            with blaming(given.key):
                if given.source:
                    given.source.check()
        self._hub = Hub(self.streams)
        self._metrics = Metrics(self._hub)
        self._readers = make_readers(self.streams)
        self._detection = Detection(self.streams, wake, self._deliver, self._metrics.inference.observe)
        self._backlog: queue.Queue[tuple[list[Message], list[StepResult]]] = queue.Queue(MAX_BACKLOG)
        self._routes: Routes | None = None
        self._clips: ClipRecorder | None = None
        self._mqtt: MqttBridge | None = None
        if settings.clips:
            folder = located(settings.clips.folder, plan.file)
            self._clips = ClipRecorder(
                ClipFolder(folder, settings.clips.max_megabytes, settings.history.keep_days),
                settings.clips,
                self._hub,
            )
        if settings.mqtt:
            from streamsed.service.mqtt import bridge

            ca_file = settings.mqtt.ca_file and located(settings.mqtt.ca_file, plan.file)
            mqtt = settings.mqtt.model_copy(update={"ca_file": ca_file})
            self._mqtt = bridge.MqttBridge(mqtt, self._hub, settings.streams)

    def check_storage(self) -> None:
        """Tries the places that `run` would write to, and leaves them as they are."""
        try_history(self._plan.settings, self._plan.file)
        if self._clips:
            self._clips.check()

    async def run(self, as_json: bool) -> int:
        """Returns the exit status. Threads that are blocked in a source may outlive it."""
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        settings, hub = self._plan.settings, self._hub
        # The port comes first: that it is taken says more than that the history is.
        server = (
            await open_port(settings.server, self._access, self._route, len(self.streams)) if self._access else None
        )
        with claim_history(settings, self._plan.file) as location:
            history = History(location, settings.history, self._report)
            if self._clips:
                self._clips.folder.first_keep_days = history.limits.get("keep_days", MAX_KEEP_DAYS)
                history.notes["clips_folder"] = str(self._clips.folder.path.resolve())
            width = max(map(len, hub.streams))
            console = Console(as_json, width, partial(meter_lines, self.streams), self._report, self._ask_to_stop)
            self._connect_sinks(history, console)
            if server:
                await server.start_serving()
                log.info("serving http://%s/ (/events, /metrics, /healthz)", address_of(server))
            chores = [supervise(self._detection, hub), history.keep_up(hub.active)]
            chores += [part.keep_up() for part in (self._clips, self._mqtt) if part]
            tasks = [asyncio.create_task(chore) for chore in chores]
            failure = await self._detect()
            for task in tasks:
                task.cancel()
            await self._say_farewell(server, history)
        failure = failure or next((reader.failure for reader in self._readers if reader.failure), None)
        await console.close(failure, self._stop)
        return 1 if failure or console.has_failed else 0

    def _connect_sinks(self, history: History, console: Console) -> None:
        hub = self._hub
        hub.seq = history.last_seq
        hub.sinks.append(history.add)
        if self._access:
            self._routes = Routes(self._plan.settings.server, self._access, hub, history, self._clips, self._metrics)
            hub.sinks.append(self._routes.clients.add)
        hub.sinks += [part.add for part in (console, self._mqtt, self._clips) if part]
        console.add([hub.hello()])
        hub.publish(history.left_open)
        if self._mqtt:
            self._mqtt.start()

    async def _detect(self) -> str | None:
        """Until the streams end or a signal comes. Returns the cause, if detection failed."""
        for reader in self._readers:
            reader.start()
        detecting = asyncio.wrap_future(Worker("detection", backlog=1).submit(self._detection.run))
        ends: list[asyncio.Future[Any]] = [detecting, asyncio.create_task(self._stop.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        self._detection.stop()
        await asyncio.wait([detecting], timeout=STOP_SECONDS)
        for reader in self._readers:
            reader.stop()
        self._hub.abandon_events()
        error = detecting.exception() if detecting.done() else StreamsedError("detection is stuck")
        if error and not isinstance(error, StreamsedError):
            log.error("detection failed", exc_info=error)
        return (str(error) or type(error).__name__) if error else None

    async def _say_farewell(self, server: Server | None, history: History) -> None:
        farewells: list[Awaitable[None]] = [
            asyncio.wrap_future(part.close()) for part in (history, self._clips) if part
        ]
        if self._mqtt:
            farewells.append(self._mqtt.close())
        if server:
            server.close()
            farewells.append(server.wait_closed())
        await asyncio.wait(map(asyncio.ensure_future, farewells), timeout=FAREWELL_SECONDS)

    async def _route(self, request: Request, trusted: bool) -> Response | Handler:
        assert self._routes
        return await self._routes.route(request, trusted)

    def _ask_to_stop(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)

    def _report(self, part: str, detail: str | None) -> None:
        self._loop.call_soon_threadsafe(self._hub.set_problem, part, detail)

    def _deliver(self, messages: list[Message], results: list[StepResult]) -> None:
        """On the detection thread. The event loop is woken only if somebody has a use for this tick."""
        if messages or self._clips or (self._routes and self._routes.clients.want_frames):
            self._backlog.put((messages, results))
            self._loop.call_soon_threadsafe(self._dispatch)

    def _dispatch(self) -> None:
        messages, results = self._backlog.get_nowait()
        if messages:
            self._hub.publish(messages)
        if self._clips:
            self._clips.hear(results)
        if self._routes and self._routes.clients.want_frames and self._backlog.qsize() < FRAME_BACKLOG:
            self._routes.clients.hear(results)
