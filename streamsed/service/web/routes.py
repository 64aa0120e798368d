"""What each path answers."""

from collections import Counter
from contextlib import suppress
from functools import partial

from prometheus_client import generate_latest
from websockets.asyncio.server import ServerConnection
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from streamsed.errors import DataError
from streamsed.service.hub import Hub
from streamsed.service.metrics import Metrics
from streamsed.service.settings import ServerSettings
from streamsed.service.storage.clips import ClipRecorder
from streamsed.service.storage.history import History
from streamsed.service.storage.reading import EVERYTHING
from streamsed.service.web.access import Access, header
from streamsed.service.web.clients import Clients, Subscription
from streamsed.service.web.http import Query, Refusal, respond, respond_json, respond_range, respond_text
from streamsed.service.web.ingest import Handler, Ingest
from streamsed.service.web.pages import page_file

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
HISTORY_PAGE, MAX_HISTORY_PAGE = 100, 1000


class Routes:
    def __init__(
        self,
        settings: ServerSettings,
        access: Access,
        hub: Hub,
        history: History,
        clips: ClipRecorder | None,
        metrics: Metrics,
    ) -> None:
        self._settings, self._access, self._hub = settings, access, hub
        self._history, self._clips, self._metrics = history, clips, metrics
        self.clients = Clients(hub, history, metrics)
        self._ingest = Ingest({name: stream.inbox for name, stream in hub.streams.items() if stream.settings.ingest})

    async def route(self, request: Request, trusted: bool) -> Response | Handler:
        query = Query(request)
        match query.path.split("/")[1:]:
            case ["healthz"]:
                return self._health(trusted)
            case ["livez"]:
                is_stuck = "detection" in self._hub.problems
                return respond_json(503 if is_stuck else 200, {"ok": not is_stuck, "streams": len(self._hub.streams)})
            case ["metrics"]:
                return respond(200, generate_latest(self._metrics.registry), METRICS_TYPE)
            case ["events"]:
                query.allow_only("label", "stream", "since", "scores", "spectrogram")
                if self._is_crowded():
                    raise Refusal(503, "too many clients; raise server.max_clients")
                return partial(self._serve_events, Subscription.of(query, self._hub), query.number("since"))
            case ["ingest"]:
                return self._ingest.handler(query)
            case ["history"]:
                return await self._recent(query)
            case ["login"]:
                return respond_text(200, "logged in", {"Set-Cookie": self._access.login_cookie(request.headers)})
            case ["clips", name]:
                return respond_range(await self._clip(name), "audio/wav", header(request.headers, "Range"))
            case [name] if page := page_file(name or "index.html"):
                return page
        raise Refusal(404, "there is no such page")

    def _is_crowded(self) -> bool:
        return self._metrics.clients >= self._settings.max_clients

    async def _serve_events(self, subscription: Subscription, since: int | None, connection: ServerConnection) -> None:
        if self._is_crowded():  # by handshakes that ran beside this one
            await connection.close(CloseCode.TRY_AGAIN_LATER, "too many clients")
        else:
            await self.clients.serve(connection, subscription, since)

    def _health(self, trusted: bool) -> Response:
        statuses, problems = self._hub.statuses.values(), self._hub.problems
        states = Counter(status["state"] for status in statuses)
        is_well = set(states) <= {"live", "paused"}
        counts = {"ok": is_well, "states": states, "problem_count": len(problems)}
        details = {"streams": list(statuses), "problems": problems} if trusted else {}
        return respond_json(200 if is_well else 503, {**counts, **details})

    async def _recent(self, query: Query) -> Response:
        query.allow_only("limit", "before")
        limit = min(query.number("limit") or HISTORY_PAGE, MAX_HISTORY_PAGE)
        before = query.number("before") or self._hub.seq + 1
        try:
            messages = await self._history.search(lambda reader: reader.messages(EVERYTHING, before, limit))
        except DataError as error:
            raise Refusal(503, str(error)) from None
        ids = {message["id"] for message in messages}
        clips = {each: f"clips/{each}.wav" for each in ids if self._clips and each in self._clips.folder}
        return respond_json(200, {"messages": messages, "clips": clips, "more": len(messages) == limit})

    async def _clip(self, name: str) -> bytes:
        event_id = name.removesuffix(".wav")
        if self._clips and event_id in self._clips.folder:
            with suppress(OSError):
                return await self._clips.read(event_id)
        raise Refusal(404, "there is no such clip; it may have made room for newer ones")
