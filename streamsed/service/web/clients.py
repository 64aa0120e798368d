"""The clients of /events: what each asked for, its replay, and its end if it stops reading. Event loop only."""

import asyncio
import logging
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from streamsed.errors import DataError
from streamsed.service.hub import Hub
from streamsed.service.messages import Message, encode
from streamsed.service.metrics import Metrics
from streamsed.service.storage.history import History
from streamsed.service.streams.detection import StepResult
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

    @classmethod
    def of(cls, query: Query, hub: Hub) -> "Subscription":
        labels = query.choice("label", {label for each in hub.streams.values() for label in each.labels})
        streams = query.choice("stream", set(hub.streams))
        frames = frozenset(filter(query.flag, ("scores", "spectrogram")))
        return cls(frozenset(labels) if labels else None, frozenset(streams) if streams else None, frames)

    def admit(self, message: Message) -> bool:
        return (self.streams is None or "stream" not in message or message["stream"] in self.streams) and (
            self.labels is None or "label" not in message or message["label"] in self.labels
        )


@dataclass(eq=False)
class _Client:
    connection: ServerConnection
    queued: list[str] | None = field(default_factory=list)  # what happens during its replay
    queued_bytes: int = 0
    stalled_since: float | None = None


class Clients:
    def __init__(self, hub: Hub, history: History, metrics: Metrics) -> None:
        self._hub, self._history, self._metrics = hub, history, metrics
        # Clients with the same subscription share the work of filtering.
        self._groups: dict[Subscription, set[_Client]] = {}
        self._spectrograms: dict[str, Spectrogram] = {}
        self.want_frames = False

    async def serve(self, connection: ServerConnection, subscription: Subscription, since: int | None) -> None:
        connection.transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES
        )
        # Nothing else runs between joining and the hello, so each event is either replayed or queued, and never both.
        client = _Client(connection)
        self._groups.setdefault(subscription, set()).add(client)
        self._count()
        # A task of its own, since a replay that has nothing to send would never notice that its client has left.
        catching_up = asyncio.create_task(self._catch_up(client, subscription, since, self._hello(subscription, since)))
        try:
            async for _ in connection:
                pass
        finally:
            catching_up.cancel()
            self._groups[subscription].remove(client)
            if not self._groups[subscription]:
                del self._groups[subscription]
            self._count()

    def add(self, messages: list[Message]) -> None:
        for message in messages if self._groups else ():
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
        hello = self._hub.hello()
        for key in ("streams", "active"):
            hello[key] = list(filter(subscription.admit, hello[key]))
        hello["inputs"] = {status["stream"]: hello["inputs"][status["stream"]] for status in hello["streams"]}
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
        except ConnectionClosed:
            pass
        except Exception:
            log.exception("a replay failed")
            client.connection.transport.abort()
        else:
            queued, client.queued = client.queued or [], None
            for text in queued:
                broadcast([client.connection], text)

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
                await client.connection.send(encode(message))

    def _send(self, message: Message, groups: list[Subscription]) -> None:
        if not groups:
            return
        text, now = encode(message), time.monotonic()
        ready = []
        for client in (client for subscription in groups for client in self._groups[subscription]):
            unsent = (
                client.connection.transport.get_write_buffer_size() if client.queued is None else client.queued_bytes
            )
            client.stalled_since = (client.stalled_since or now) if unsent and client.queued is None else None
            if client.connection.transport.is_closing():
                continue
            if unsent > MAX_UNSENT_BYTES or now - (client.stalled_since or now) > MAX_STALL_SECONDS:
                self._drop(client)
            elif client.queued is None:
                ready.append(client.connection)
            elif message["type"] not in ("scores", "spectrogram"):
                client.queued.append(text)
                client.queued_bytes += len(text)
        broadcast(ready, text)

    def _drop(self, client: _Client) -> None:
        log.warning("dropped the client at %s, which stopped reading", client.connection.remote_address[0])
        self._metrics.dropped_clients += 1
        client.connection.transport.abort()

    def _count(self) -> None:
        self._metrics.clients = sum(map(len, self._groups.values()))
        self.want_frames = any(subscription.frames for subscription in self._groups)
