"""Reads the parameters and bodies of requests, and makes answers."""

import asyncio
import re
from collections.abc import Collection
from datetime import datetime, tzinfo

from aiohttp import web

from streamsed.errors import SettingsError
from streamsed.local_time import UnclearTimeError, unix_seconds
from streamsed.service.messages import encode
from streamsed.service.names import as_known
from streamsed.settings_files import checked

REQUEST_SECONDS = 10.0  # for its head to arrive, and again for its body
# Without them, a connection that died quietly would hold its place for ever. nginx closes one that is idle for 60 s.
PING_SECONDS, CLOSE_SECONDS = 40.0, 1.0
LAST_UNIX_SECONDS = 2**35
WEBSOCKET = web.RequestKey("websocket", web.WebSocketResponse)


class Refusal(Exception):
    def __init__(self, status: int, cause: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(cause)
        self.status, self.headers = status, headers


class Query:
    """An empty parameter counts as absent."""

    def __init__(self, request: web.Request, *allowed: str) -> None:
        self._values = {name: own for name in request.query if (own := list(filter(None, request.query.getall(name))))}
        # A filter under a wrong name would let everything through.
        if allowed and (unknown := self._values.keys() - allowed):
            raise Refusal(400, f"{request.path} has no parameter {unknown.pop()!r}; it takes {', '.join(allowed)}")

    def text(self, name: str) -> str | None:
        return self._values[name][-1] if name in self._values else None

    def flag(self, name: str) -> bool:
        return self.text(name) not in (None, "0", "false")

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch("[0-9]{1,18}", text):
            raise Refusal(400, f"`{name}` takes a whole number")
        return None if text is None else int(text)

    def moment(self, name: str, zone: tzinfo) -> float | None:
        """In seconds since 1970. A time without an offset is that of `zone`."""
        if (text := self.text(name)) is None:
            return None
        try:
            # A + that was not escaped arrives as a space.
            seconds = unix_seconds(datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? ", r"\1+", text)), zone)
        except UnclearTimeError as error:
            raise Refusal(400, f"`{name}`: {error}; give its offset") from None
        except (OverflowError, ValueError):
            raise Refusal(400, f"`{name}` takes a date or a time, as in 2027-01-02 or 2027-01-02T22:00Z") from None
        return min(max(seconds, 1.0), LAST_UNIX_SECONDS)

    def names(self, name: str, known: Collection[str]) -> set[str] | None:
        """A list with commas, unless the whole is a known name."""
        if name not in self._values:
            return None
        texts = (as_known(text, known) for text in self._values[name])
        return {as_known(part, known) for text in texts for part in ([text] if text in known else text.split(","))}

    def choice(self, name: str, known: Collection[str]) -> set[str] | None:
        """A name that is not known is refused: a filter with a slip in it would listen for nothing, for ever."""
        chosen = self.names(name, known)
        if unknown := (chosen or set()).difference(known):
            raise Refusal(400, f"there is no {name} {unknown.pop()!r}; choose from {', '.join(sorted(known))}")
        return chosen


async def read_body[Body](request: web.Request, kind: type[Body]) -> Body:
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            return checked(kind, await request.json(), "the body")
    except TimeoutError:
        raise Refusal(408, "the body did not arrive") from None
    except (LookupError, RecursionError, ValueError):
        raise Refusal(400, "the body is not JSON") from None
    except SettingsError as error:
        raise Refusal(400, str(error)) from None


def respond_text(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    body = f"{text}\n".encode(errors="replace")
    return web.Response(status=status, body=body, content_type="text/plain", charset="utf-8", headers=headers)


def respond_json(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=f"{encode(value)}\n".encode(), content_type="application/json")


def new_websocket(request: web.Request, max_message_bytes: int) -> web.WebSocketResponse:
    # Compression would nearly double the cost of a broadcast. aiohttp's limit is the first size that it refuses.
    socket = web.WebSocketResponse(
        timeout=CLOSE_SECONDS, heartbeat=PING_SECONDS, compress=False, max_msg_size=max_message_bytes + 1
    )
    if not socket.can_prepare(request):
        raise Refusal(426, "this is a websocket; a proxy must pass on Upgrade", {"Upgrade": "websocket"})
    request[WEBSOCKET] = socket
    return socket
