"""Opens the port, keeps strangers out, and hands every other request to a router."""

import asyncio
import errno
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from streamsed.errors import SettingsError
from streamsed.service.settings import ServerSettings
from streamsed.service.web.access import Access, header
from streamsed.service.web.http import Query, Refusal, respond_text
from streamsed.service.web.ingest import Handler
from streamsed.service.web.pages import CHALLENGE, page_file

# Given a request, and whether its sender is trusted: a response, or the handler of a websocket.
Router = Callable[[Request, bool], Awaitable[Response | Handler]]
OPEN_PATHS = ("/healthz", "/livez")
SPARE_CONNECTIONS = 128
# The library logs a traceback for every port scan and broken connection.
_QUIET = logging.Logger("websockets", logging.CRITICAL)
log = logging.getLogger(__name__)


async def open_port(settings: ServerSettings, access: Access, route: Router, senders: int) -> Server:
    """The port is taken, but not served until `start_serving` is called."""

    connections: set[ServerConnection] = set()

    class Counted(ServerConnection):
        """Connections that never finish a request must not use up the descriptors that cameras need."""

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            connections.add(self)
            if len(connections) > settings.max_clients + senders + SPARE_CONNECTIONS:
                self.transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            connections.discard(self)
            super().connection_lost(exc)

    async def answer(connection: ServerConnection, request: Request) -> Response | None:
        path = Query(request).path
        foreign, known = (
            access.foreign_site(request.headers, quietly=path in OPEN_PATHS),
            access.is_known(request.headers),
        )
        if request.method not in ("GET", "HEAD"):
            return respond_text(405, "only GET is served", {"Allow": "GET, HEAD"})
        if path not in OPEN_PATHS:
            if foreign:
                return respond_text(403, foreign)
            if not known:
                login = page_file("login.html", 401) if path == "/" else None
                return login or respond_text(401, "send the token as `Authorization: Bearer TOKEN`", CHALLENGE)
        outcome = await route(request, known and not foreign)
        if isinstance(outcome, Response):
            return outcome
        if header(request.headers, "Upgrade").lower() != "websocket":
            return respond_text(426, "this is a websocket; a proxy must pass on Upgrade", {"Upgrade": "websocket"})
        connection.handler = outcome
        return None

    async def process_request(connection: ServerConnection, request: Request) -> Response | None:
        try:
            response = await answer(connection, request)
        except Refusal as refusal:
            response = respond_text(refusal.status, str(refusal))
        except Exception:
            log.exception("a request failed")
            raise
        if response and request.method == "HEAD":
            response.body = b""
        return response

    async def handle(connection: ServerConnection) -> None:
        try:
            with suppress(ConnectionClosed):
                await connection.handler(connection)
        except Exception:
            log.exception("a websocket failed")
            raise

    try:
        return await serve(
            handle,
            settings.host,
            settings.port,
            process_request=process_request,
            compression=None,  # it would nearly double the cost of a broadcast
            server_header=None,
            close_timeout=1,
            max_size=settings.max_message_bytes,
            max_queue=4,
            logger=_QUIET,
            backlog=1024,
            create_connection=Counted,
            start_serving=False,
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SettingsError(
                f"port {settings.port} is in use; stop the program that has it, such as another `listen`, "
                "or choose another with `server.port` or `listen --port`"
            ) from None
        raise SettingsError(
            f"cannot serve on {settings.host}:{settings.port} ({error.strerror or 'no such address'}); "
            "choose another with --host and --port"
        ) from None


def address_of(server: Server) -> str:
    host, port = next(iter(server.sockets)).getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
