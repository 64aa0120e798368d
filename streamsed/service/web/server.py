"""Opens the port, keeps strangers out, and bounds what connections can take."""

import asyncio
import errno
import logging
from collections.abc import Callable, Iterable
from typing import cast

from aiohttp import WSCloseCode, web
from aiohttp.typedefs import Handler

from streamsed.errors import DataError, SettingsError, StreamsedError
from streamsed.service.settings import ServerSettings
from streamsed.service.web.access import Access, Visitor
from streamsed.service.web.http import REQUEST_SECONDS, WEBSOCKET, Refusal, respond_text
from streamsed.service.web.pages import CHALLENGE, PAGE_POLICY, login_page

VISITOR = web.RequestKey("visitor", Visitor)  # absent only on OPEN_PATHS
OPEN_PATHS = ("/healthz", "/livez")
SPARE_CONNECTIONS = 128
MAX_BODY_BYTES = 2**16
SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": PAGE_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# The library logs a traceback for every port scan and broken connection.
_QUIET = logging.Logger("aiohttp", logging.CRITICAL)
log = logging.getLogger(__name__)


def require_full_access(request: web.Request) -> None:
    if not request[VISITOR].may_write:
        raise Refusal(403, "this token is read-only, and neither changes anything nor gives audio")


class _Arrival(asyncio.Protocol):
    """A new connection, until the server has counted it."""

    def __init__(self, server: "WebServer") -> None:
        self._server = server

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._server.admit(cast(asyncio.Transport, transport))


class WebServer:
    """`open` takes the port, and `serve` begins to answer on it. A connection carries one request."""

    def __init__(self, settings: ServerSettings, access: Access, senders: Callable[[], int]) -> None:
        self._senders, self._settings, self._access = senders, settings, access
        self._deadlines: dict[asyncio.BaseTransport | None, asyncio.TimerHandle] = {}
        self._requests: dict[int, web.Request] = {}  # that are being answered

    async def open(self) -> None:
        host, port = self._settings.host, self._settings.port
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                lambda: _Arrival(self), host, port, backlog=1024, start_serving=False
            )
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise SettingsError(
                    f"port {port} is in use; stop the program that has it, such as another `listen`, "
                    "or choose another with `server.port` or `listen --port`"
                ) from None
            raise SettingsError(
                f"cannot serve on {host}:{port} ({error.strerror or 'no such address'}); "
                "choose another with --host and --port"
            ) from None

    @property
    def port(self) -> int:
        return int(self._listener.sockets[0].getsockname()[1])

    @property
    def address(self) -> str:
        host = self._listener.sockets[0].getsockname()[0]
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    async def serve(self, routes: Iterable[web.AbstractRouteDef]) -> None:
        @web.middleware
        async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._answer(request, handler)

        application = web.Application(middlewares=[answer], client_max_size=MAX_BODY_BYTES)
        application.add_routes(routes)
        application.on_response_prepare.append(_add_safety_headers)
        self._runner = web.AppRunner(application, access_log=None, logger=_QUIET, auto_decompress=False)
        await self._runner.setup()
        await self._listener.start_serving()

    def admit(self, transport: asyncio.Transport) -> None:
        """Connections that never finish a request must not use up the descriptors that cameras need."""
        assert self._runner.server
        if len(self._runner.server.connections) >= self._settings.max_clients + self._senders() + SPARE_CONNECTIONS:
            transport.abort()
            return
        self._deadlines[transport] = asyncio.get_running_loop().call_later(REQUEST_SECONDS, self._give_up, transport)
        transport.set_protocol(handler := self._runner.server())
        handler.connection_made(transport)

    async def close_websockets(self, code: WSCloseCode, login: str | None = None) -> None:
        """All, or those of one login."""
        requests = [each for each in self._requests.values() if WEBSOCKET in each and each[WEBSOCKET].prepared]
        chosen = [each[WEBSOCKET] for each in requests if login in (None, each[VISITOR].login)]
        await asyncio.gather(*(socket.close(code=code, drain=False) for socket in chosen))

    async def close(self) -> None:
        self._listener.close()
        await self.close_websockets(WSCloseCode.GOING_AWAY)

    def _give_up(self, transport: asyncio.Transport) -> None:
        del self._deadlines[transport]
        transport.abort()

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if deadline := self._deadlines.pop(request.transport, None):
            deadline.cancel()
        self._requests[id(request)] = request
        try:
            login = self._screen(request)
            response = await handler(request) if login is None else login
        except Refusal as refusal:
            response = respond_text(refusal.status, str(refusal), refusal.headers)
        except StreamsedError as error:
            response = respond_text(503 if isinstance(error, DataError) else 400, str(error))
        except (ConnectionError, web.HTTPException):
            raise
        except Exception:
            log.exception("a request failed")
            raise
        finally:
            del self._requests[id(request)]
        return response

    def _screen(self, request: web.Request) -> web.Response | None:
        """Raises Refusal, or gives the login page, unless the request may go on."""
        foreign = self._access.foreign_site(request.headers, quietly=request.path in OPEN_PATHS)
        if not foreign and (visitor := self._access.identify(request.headers)):
            request[VISITOR] = visitor
        elif request.path in OPEN_PATHS:
            return None
        elif foreign:
            raise Refusal(403, foreign)
        elif request.path == "/":
            return login_page()
        else:
            raise Refusal(401, "send the token as `Authorization: Bearer TOKEN`", CHALLENGE)
        if request.method not in ("GET", "HEAD") and not request.match_info.http_exception:
            if request.path != "/logout":
                require_full_access(request)
            # No form can send this, and a script of another site would have to ask first.
            if request.content_type != "application/json" and (
                request.body_exists or "Content-Type" in request.headers
            ):
                raise Refusal(415, "send JSON, with `Content-Type: application/json`")
        return None


async def _add_safety_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.popall("Server", None)
    for name, value in SAFETY_HEADERS.items():
        response.headers.setdefault(name, value)
    if not isinstance(response, web.WebSocketResponse):
        response.force_close()
        response.headers["Connection"] = "close"
