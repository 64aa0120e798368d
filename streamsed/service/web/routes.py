"""The paths that tell of the present, and those of logins."""

import asyncio
from collections import Counter

from aiohttp import WSCloseCode, web
from prometheus_client import generate_latest

from streamsed.service.hub import Hub
from streamsed.service.metrics import Metrics
from streamsed.service.settings import ServerSettings
from streamsed.service.streams.inbox import Inbox
from streamsed.service.web.access import Access
from streamsed.service.web.clients import Clients, Subscription
from streamsed.service.web.http import Query, Refusal, new_websocket, respond_json, respond_text
from streamsed.service.web.ingest import Ingest
from streamsed.service.web.pages import page_routes
from streamsed.service.web.server import VISITOR, WebServer

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class LiveRoutes:
    def __init__(
        self, settings: ServerSettings, server: WebServer, access: Access, hub: Hub, clients: Clients, metrics: Metrics
    ) -> None:
        self._settings, self._server, self._access = settings, server, access
        self._hub, self._clients, self._metrics = hub, clients, metrics

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/livez", self._liveness),
            web.get("/metrics", self._scrape),
            web.get("/events", self._events),
            web.get("/ingest", Ingest(self._ingest_inboxes, self._settings.max_message_bytes).serve),
            web.get("/login", self._log_in),
            web.post("/logout", self._log_out),
            web.get("/access", self._describe_access),
            *page_routes(),
        ]

    def _ingest_inboxes(self) -> dict[str, Inbox]:
        return {name: stream.inbox for name, stream in self._hub.streams.items() if stream.settings.ingest}

    async def _health(self, request: web.Request) -> web.Response:
        statuses, problems = self._hub.statuses.values(), self._hub.problems
        states = Counter(status["state"] for status in statuses)
        is_well = set(states) <= {"live", "paused"}
        counts = {"ok": is_well, "states": states, "problem_count": len(problems)}
        details = {"streams": list(statuses), "problems": problems} if VISITOR in request else {}
        return respond_json({**counts, **details}, 200 if is_well else 503)

    async def _liveness(self, _request: web.Request) -> web.Response:
        is_stuck = "detection" in self._hub.problems
        return respond_json({"ok": not is_stuck, "streams": len(self._hub.streams)}, 503 if is_stuck else 200)

    async def _scrape(self, _request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._metrics.registry), headers={"Content-Type": METRICS_TYPE})

    async def _events(self, request: web.Request) -> web.WebSocketResponse:
        query = Query(request, "label", "stream", "since", "scores", "spectrogram", "held_back")
        if self._metrics.clients >= self._settings.max_clients:
            raise Refusal(503, "too many clients; raise server.max_clients")
        subscription, since = Subscription.of(query, self._hub), query.number("since")
        socket = new_websocket(request, self._settings.max_message_bytes)
        await self._clients.serve(request, socket, subscription, since)
        return socket

    async def _log_in(self, request: web.Request) -> web.Response:
        return respond_text(
            200, "logged in", {"Set-Cookie": self._access.login_cookie(request.headers, request[VISITOR])}
        )

    async def _log_out(self, request: web.Request) -> web.Response:
        if login := request[VISITOR].login:
            self._access.log_out(login)
            await self._server.close_websockets(WSCloseCode.POLICY_VIOLATION, login)
            await asyncio.to_thread(self._access.logouts.save)
        return respond_text(200, "logged out", {"Set-Cookie": self._access.ended_cookie(request.headers)})

    async def _describe_access(self, request: web.Request) -> web.Response:
        return respond_json({"may_write": request[VISITOR].may_write, "logged_in": bool(request[VISITOR].login)})
