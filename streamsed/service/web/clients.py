"""The clients of /events: what each asked for, its replay, and its end if it stops reading. Event loop only."""

import asyncio
import logging
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web
from websockets.frames import Frame, Opcode

from streamsed.errors import DataError
from streamsed.service.hub import Hub
from streamsed.service.messages import Message, encode
from streamsed.service.metrics import Metrics
from streamsed.service.storage.history import History
from streamsed.service.streams.stream import StepResult
from streamsed.service.web.frames import Spectrogram, scores_message
from streamsed.service.web.http import Query

# Left alone, the kernel would hold megabytes for a client that has stopped reading, and hide that it has.
SOCKET_BUFFER_BYTES = 2**16
MAX_UNSENT_BYTES = 2**19
MAX_STALL_SECONDS = 10.0
REPLAY_PAGE = 200
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subscription:
    labels: frozenset[str] | None
    streams: frozenset[str] | None
    frames: frozenset[str]  # of "scores" and "spectrogram"
    held_back: bool = False

    @classmethod
    def of(cls, query: Query, hub: Hub) -> "Subscription":
        labels = query.choice("label", hub.labels)
        streams = query.choice("stream", set(hub.streams))
        frames = frozenset(filter(query.flag, ("scores", "spectrogram")))
        return cls(
            frozenset(labels) if labels else None,
            frozenset(streams) if streams else None,
            frames,
            query.flag("held_back"),
        )

    def admit(self, message: Message) -> bool:
        return (
            (self.streams is None or "stream" not in message or message["stream"] in self.streams)
            and (self.labels is None or "label" not in message or message["label"] in self.labels)
            and (self.held_back or "held_back" not in message)
        )

    def narrow(self, overview: Message) -> Message:
        """A hello or settings message, with the chosen streams and events alone."""
        lists: list[str] = [key for key in ("streams", "active") if key in overview]
        narrowed = {key: list(filter(self.admit, overview[key])) for key in lists}
        inputs = {status["stream"]: overview["inputs"][status["stream"]] for status in narrowed["streams"]}
        return {**overview, **narrowed, "inputs": inputs}


def _frame(message: Message) -> bytes:
    """Made once, and written to every transport as it is: aiohttp has no broadcast, and would await each client."""
    return Frame(Opcode.TEXT, encode(message).encode()).serialize(mask=False)


@dataclass(eq=False)
class _Client:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    queued: list[bytes] | None = field(default_factory=list)  # what happens during its replay
    queued_bytes: int = 0
    stalled_since: float | None = None


class Clients:
    def __init__(self, hub: Hub, history: History, metrics: Metrics) -> None:
        self._hub, self._history, self._metrics = hub, history, metrics
        # Clients with the same subscription share the work of filtering.
        self._groups: dict[Subscription, set[_Client]] = {}
        self._spectrograms: dict[str, Spectrogram] = {}
        self.want_frames = False

    async def serve(
        self, request: web.Request, websocket: web.WebSocketResponse, subscription: Subscription, since: int | None
    ) -> None:
        if not (transport := request.transport) or transport.is_closing():
            raise ConnectionResetError
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
        # Nothing else runs between joining and the hello, so each event is either replayed or queued, and never both.
        client, hello, catching_up = _Client(websocket, transport), self._hello(subscription, since), None
        self._groups.setdefault(subscription, set()).add(client)
        self._count()
        try:
            await websocket.prepare(request)
            # A task of its own, since a replay that has nothing to send would never notice that its client has left.
            catching_up = asyncio.create_task(self._catch_up(client, subscription, since, hello))
            async for _ in websocket:
                pass
        finally:
            if catching_up:
                catching_up.cancel()
            self._groups[subscription].remove(client)
            if not self._groups[subscription]:
                del self._groups[subscription]
            self._count()

    def add(self, messages: list[Message]) -> None:
        for message in messages if self._groups else ():
            if message["type"] == "settings":
                for subscription in self._groups:
                    self._send(subscription.narrow(message), [subscription])
            else:
                self._send(message, [subscription for subscription in self._groups if subscription.admit(message)])

    def hear(self, results: Sequence[StepResult]) -> None:
        for each in results:
            name, block = each.stream.name, each.block
            watching = [
                subscription
                for subscription in self._groups
                if subscription.frames and subscription.admit({"stream": name})
            ]
            if (groups := [subscription for subscription in watching if "scores" in subscription.frames]) and (
                message := scores_message(each)
            ):
                for subscription in groups:
                    scores = {
                        label: row for label, row in message["scores"].items() if subscription.admit({"label": label})
                    }
                    self._send({**message, "scores": scores}, [subscription])
            if (
                groups := [subscription for subscription in watching if "spectrogram" in subscription.frames]
            ) and block:
                if name not in self._spectrograms or not block.follows(self._spectrograms[name].last_block):
                    self._spectrograms[name] = Spectrogram(name, block)
                if message := self._spectrograms[name].message(block):
                    self._send(message, groups)

    def _hello(self, subscription: Subscription, since: int | None) -> Message:
        hello = subscription.narrow(self._hub.hello(subscription.held_back))
        if since is not None:
            # A number from the future comes from a history that has since been deleted.
            hello["pruned"] = not self._history.pruned_through <= since <= self._hub.seq
        return hello

    async def _catch_up(self, client: _Client, subscription: Subscription, since: int | None, hello: Message) -> None:
        try:
            await self._send_slowly(client, [hello])
            if since is not None:
                with suppress(DataError):  # a problem message tells of it, and what is live must still come
                    await self._replay(client, subscription, since, hello["last_seq"])
        except TimeoutError:
            self._drop(client)
        except ConnectionError:
            pass
        except Exception:
            log.exception("a replay failed")
            client.transport.abort()
        else:
            queued, client.queued = client.queued or [], None
            if not client.socket.closed:
                client.transport.write(b"".join(queued))

    async def _replay(self, client: _Client, subscription: Subscription, since: int, until: int) -> None:
        since = 0 if since > until else since
        while since < until and (page := await self._history.page(since, REPLAY_PAGE)):
            await self._send_slowly(
                client, [each for each in page if each["seq"] <= until and subscription.admit(each)]
            )
            since = page[-1]["seq"]

    async def _send_slowly(self, client: _Client, messages: list[Message]) -> None:
        async with asyncio.timeout(MAX_STALL_SECONDS):
            for message in messages:
                await client.socket.send_str(encode(message))

    def _send(self, message: Message, groups: list[Subscription]) -> None:
        if not groups:
            return
        frame, now = _frame(message), time.monotonic()
        for client in (client for subscription in groups for client in self._groups[subscription]):
            if client.socket.closed or client.transport.is_closing():
                continue
            unsent = client.transport.get_write_buffer_size() if client.queued is None else client.queued_bytes
            client.stalled_since = (client.stalled_since or now) if unsent and client.queued is None else None
            if unsent > MAX_UNSENT_BYTES or now - (client.stalled_since or now) > MAX_STALL_SECONDS:
                self._drop(client)
            elif client.queued is None:
                client.transport.write(frame)
            elif message["type"] not in ("scores", "spectrogram"):
                client.queued.append(frame)
                client.queued_bytes += len(frame)

    def _drop(self, client: _Client) -> None:
        log.warning("dropped the client at %s, which stopped reading", client.transport.get_extra_info("peername")[0])
        self._metrics.dropped_clients += 1
        client.transport.abort()

    def _count(self) -> None:
        self._metrics.clients = sum(map(len, self._groups.values()))
        self.want_frames = any(subscription.frames for subscription in self._groups)
