"""The whole of `listen`: puts the parts together, runs them, and takes them down in order."""

import asyncio
import logging
import queue
import signal
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsed.errors import StreamsedError
from streamsed.service.assembly import ModelCache, Plan, assemble
from streamsed.service.console import Console
from streamsed.service.control import Control
from streamsed.service.hub import Hub
from streamsed.service.inputs import check_source
from streamsed.service.messages import Message
from streamsed.service.meter import meter_lines
from streamsed.service.metrics import Metrics
from streamsed.service.mqtt.checks import checked_mqtt
from streamsed.service.outputs import FAREWELL_SECONDS, Outputs, make_recorder, page_url
from streamsed.service.reloading import Reloader
from streamsed.service.storage.history import History
from streamsed.service.storage.location import claim_history, state_folder, try_history
from streamsed.service.storage.overrides import beside
from streamsed.service.streams.detection import Detection
from streamsed.service.streams.group import StreamGroup
from streamsed.service.streams.stream import LiveStream, StepResult
from streamsed.service.supervisor import supervise
from streamsed.service.verdicts import Verdicts
from streamsed.service.web.access import Access, read_token
from streamsed.service.web.logouts import Logouts
from streamsed.service.worker import Worker
from streamsed.signals import STOP_SIGNALS

if TYPE_CHECKING:
    from streamsed.service.web.clients import Clients
    from streamsed.service.web.server import WebServer

# Deliveries on their way from detection to the event loop. Beyond the first limit, scores for clients are skipped.
FRAME_BACKLOG, MAX_BACKLOG = 8, 1000
STOP_SECONDS = 3.0
log = logging.getLogger(__name__)


class Service:
    """Making one checks the settings, and has no other effect. `make_plan` is called again when their file changes."""

    def __init__(self, make_plan: Callable[[], Plan]) -> None:
        self._plan = plan = make_plan()
        self._reloader, self._models = Reloader(plan, make_plan), ModelCache()
        self._access: Access | None = None
        if plan.settings.server.enabled:
            self._access = Access(plan.settings.server, read_token(), read_token("STREAMSED_READ_TOKEN"))
        self._assembly, wake = assemble(plan, self._models), threading.Event()
        for given in plan.inputs:
            check_source(given)
        checked_mqtt(plan.settings, plan.file)
        self.streams = [LiveStream(given, self._assembly.setups[given.name], wake) for given in plan.inputs]
        self._hub = Hub(self.streams)
        self._metrics = Metrics(self._hub)
        self._detection = Detection(self.streams, wake, self._deliver, self._metrics.inference.observe)
        self._group = StreamGroup(self._hub, self._detection, wake)
        self._backlog: queue.Queue[tuple[list[Message], list[StepResult]]] = queue.Queue(MAX_BACKLOG)
        self._clients: Clients | None = None

    def check_storage(self) -> None:
        """Tries the places that `run` would write to, and leaves them as they are."""
        try_history(self._plan.settings, self._plan.file)
        if recorder := make_recorder(self._plan.settings, self._plan.file, self._hub):
            recorder.check()

    async def run(self, as_json: bool) -> int:
        """Returns the exit status. Threads that are blocked in a source may outlive it."""
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        settings, hub = self._plan.settings, self._hub
        # The port comes first: that it is taken says more than that the history is.
        server = await self._open_port()
        with claim_history(settings, self._plan.file) as location:
            control = Control(self._assembly, self._models, hub, self._group, location.path)
            history = History(location, settings.history, self._report)
            verdicts, url = Verdicts(hub, history), page_url(settings.server, server.port) if server else None
            self._outputs = Outputs(hub, history, self._plan.file, control, url)
            console = Console(as_json, max(map(len, hub.streams)), self._meter, self._report, self._ask_to_stop)
            hub.seq = history.last_seq
            hub.recorders += [history.add, verdicts.add]
            console.add([hub.hello()])
            hub.sinks += [console.add, self._outputs.add]
            await self._outputs.adopt(self._assembly.settings)
            hub.publish(history.left_open)
            await verdicts.load()
            if server:
                await self._serve(server, history, control, verdicts)
            chores = [supervise(self._detection, hub), history.keep_up(hub.active), verdicts.keep_up()]
            chores.append(self._reloader.keep_up(control, hub, self._outputs.adopt))
            tasks = [asyncio.create_task(chore) for chore in chores]
            failure = await self._detect()
            for task in tasks:
                task.cancel()
            await self._say_farewell(server, history)
        failure = failure or self._group.failure
        await console.close(failure, self._stop)
        return 1 if failure or console.has_failed else 0

    async def _open_port(self) -> "WebServer | None":
        if not self._access:
            return None
        from streamsed.service.web.server import WebServer  # aiohttp is slow to import

        server = WebServer(self._plan.settings.server, self._access, lambda: len(self._hub.streams))
        await server.open()
        return server

    async def _serve(self, server: "WebServer", history: History, control: Control, verdicts: Verdicts) -> None:
        from streamsed.service.web import change_routes, clients, history_routes, routes

        assert self._access
        hub, settings = self._hub, self._plan.settings.server
        self._access.logouts = Logouts(self._logouts_path(history))
        self._clients = clients.Clients(hub, history, self._metrics)
        hub.sinks.insert(0, self._clients.add)
        await server.serve(
            [
                *routes.LiveRoutes(settings, server, self._access, hub, self._clients, self._metrics).routes(),
                *history_routes.HistoryRoutes(hub, history, lambda: self._outputs.clips).routes(),
                *change_routes.ChangeRoutes(hub, control, verdicts, lambda: self._outputs.clips).routes(),
            ]
        )
        log.info("serving http://%s/ (/events, /metrics, /healthz)", server.address)

    def _logouts_path(self, history: History) -> Path:
        """Logins outlast a run even where events do not, and so must their ends."""
        return (
            beside(history.path, "logouts.json") or state_folder() / f"logouts-{self._plan.settings.server.port}.json"
        )

    def _meter(self) -> list[str]:
        return meter_lines(self._detection.streams)

    async def _detect(self) -> str | None:
        """Until the streams end or a signal comes. Returns the cause, if detection failed."""
        self._group.start()
        detecting = asyncio.wrap_future(Worker("detection", backlog=1).submit(self._detection.run))
        ends: list[asyncio.Future[Any]] = [detecting, asyncio.create_task(self._stop.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        self._detection.stop()
        await asyncio.wait([detecting], timeout=STOP_SECONDS)
        self._group.stop()
        self._hub.abandon_events()
        error = detecting.exception() if detecting.done() else StreamsedError("detection is stuck")
        if error and not isinstance(error, StreamsedError):
            log.error("detection failed", exc_info=error)
        return (str(error) or type(error).__name__) if error else None

    async def _say_farewell(self, server: "WebServer | None", history: History) -> None:
        farewells: list[Awaitable[None]] = [asyncio.wrap_future(history.close()), self._outputs.close()]
        if server:
            farewells.append(server.close())
        await asyncio.wait(map(asyncio.ensure_future, farewells), timeout=FAREWELL_SECONDS)

    def _ask_to_stop(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)

    def _report(self, part: str, detail: str | None) -> None:
        self._loop.call_soon_threadsafe(self._hub.set_problem, part, detail)

    def _deliver(self, messages: list[Message], results: list[StepResult]) -> None:
        """On the detection thread. The event loop is woken only if somebody has a use for this tick."""
        if messages or self._outputs.clips or (self._clients and self._clients.want_frames):
            self._backlog.put((messages, results))
            self._loop.call_soon_threadsafe(self._dispatch)

    def _dispatch(self) -> None:
        messages, results = self._backlog.get_nowait()
        if messages:
            self._hub.publish(messages)
        if self._outputs.clips:
            self._outputs.clips.hear(results)
        if self._clients and self._clients.want_frames and self._backlog.qsize() < FRAME_BACKLOG:
            self._clients.hear(results)
