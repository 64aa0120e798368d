"""Plain HTTP, as far as the websockets library leaves it to us."""

import re
from http import HTTPStatus
from urllib.parse import parse_qs

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from streamsed.service.messages import encode
from streamsed.service.names import as_known

SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Connection": "close",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Query:
    def __init__(self, request: Request) -> None:
        self.path, _, query = request.path.partition("?")
        self._values = parse_qs(query)

    def allow_only(self, *names: str) -> None:
        """A filter under a wrong name would let everything through."""
        if unknown := self._values.keys() - names:
            raise Refusal(400, f"{self.path} has no parameter {unknown.pop()!r}; it takes {', '.join(names)}")

    def text(self, name: str) -> str | None:
        return self._values.get(name, [None])[-1]

    def flag(self, name: str) -> bool:
        return self.text(name) not in (None, "0", "false")

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch("[0-9]{1,18}", text):
            raise Refusal(400, f"`{name}` takes a whole number")
        return None if text is None else int(text)

    def choice(self, name: str, known: set[str]) -> set[str] | None:
        """A name that is not known is refused: a filter with a slip in it would listen for nothing, for ever."""
        if name not in self._values:
            return None
        texts = (as_known(text, known) for text in self._values[name])
        chosen = {as_known(part, known) for text in texts for part in ([text] if text in known else text.split(","))}
        if unknown := chosen - known:
            raise Refusal(400, f"there is no {name} {unknown.pop()!r}; choose from {', '.join(sorted(known))}")
        return chosen


def respond(status: int, body: bytes, content_type: str, headers: dict[str, str] | None = None) -> Response:
    fields = {**SAFETY_HEADERS, "Content-Type": content_type, "Content-Length": str(len(body)), **(headers or {})}
    return Response(status, HTTPStatus(status).phrase, Headers(fields), body)


def respond_text(status: int, text: str, headers: dict[str, str] | None = None) -> Response:
    return respond(status, f"{text}\n".encode(errors="replace"), "text/plain; charset=utf-8", headers)


def respond_json(status: int, value: object) -> Response:
    return respond(status, f"{encode(value)}\n".encode(), "application/json")


def respond_range(body: bytes, content_type: str, asked: str) -> Response:
    """Safari plays nothing from a server that ignores Range. One that asks for several parts gets the whole."""
    size, headers = len(body), {"Accept-Ranges": "bytes"}
    match = re.fullmatch("bytes=([0-9]{0,18})-([0-9]{0,18})", asked)
    if not match or not any(match.groups()):
        return respond(200, body, content_type, headers)
    first = int(match[1]) if match[1] else max(0, size - int(match[2]))
    last = min(int(match[2]), size - 1) if all(match.groups()) else size - 1
    if first > last:
        return respond(416, b"", content_type, {**headers, "Content-Range": f"bytes */{size}"})
    return respond(
        206, body[first : last + 1], content_type, {**headers, "Content-Range": f"bytes {first}-{last}/{size}"}
    )
