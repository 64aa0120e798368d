"""/ingest: PCM that a phone, browser or microcontroller pushes over a websocket."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from streamsed.audio.pcm import PcmDecoder, PcmFormat
from streamsed.errors import StreamsedError
from streamsed.service.names import as_known
from streamsed.service.streams.inbox import Inbox
from streamsed.service.web.http import Query, Refusal

Handler = Callable[[ServerConnection], Awaitable[None]]
FULL_POLL_SECONDS = 0.02


class Ingest:
    def __init__(self, inboxes: Mapping[str, Inbox]) -> None:
        self._inboxes = inboxes
        self._taken: set[str] = set()

    def handler(self, query: Query) -> Handler:
        """Raises Refusal, so that a sender learns what is wrong from the answer to its handshake."""
        name = as_known(query.text("stream") or "", self._inboxes)
        if name not in self._inboxes:
            raise Refusal(404, "`stream` must name a stream that has `ingest: true` in the settings file")
        if name in self._taken:
            raise Refusal(409, "this stream has a sender already")
        try:
            pcm = PcmFormat.parse(query.text("format") or self._inboxes[name].settings.raw or "")
        except StreamsedError as error:
            raise Refusal(400, f"`format`: {error}") from None
        return partial(self._serve, name, pcm)

    async def _serve(self, name: str, pcm: PcmFormat, connection: ServerConnection) -> None:
        if name in self._taken:  # by a sender whose handshake ran beside this one
            await connection.close(CloseCode.POLICY_VIOLATION, "this stream has a sender already")
            return
        inbox = self._inboxes[name]
        self._taken.add(name)
        cause = "the sender left"
        try:
            await self._receive(connection, PcmDecoder(pcm), inbox)
        except TimeoutError:
            cause = f"timed out: the sender sent nothing for {inbox.settings.timeout:g} s"
        except StreamsedError as error:
            cause = str(error)
        except ConnectionClosed as closed:
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                cause = "a message was over server.max_message_bytes; send shorter ones"
        finally:
            self._taken.remove(name)
            inbox.interrupt("lost", cause)
        await connection.close(CloseCode.POLICY_VIOLATION, cause)

    @staticmethod
    async def _receive(connection: ServerConnection, decoder: PcmDecoder, inbox: Inbox) -> None:
        loop = asyncio.get_running_loop()
        # A sender that vanished must not keep its stream from the next one. Moving a timer is dear, so it is seldom.
        async with asyncio.timeout(inbox.settings.timeout) as deadline:
            while True:
                data = await connection.recv()
                if isinstance(data, str):
                    raise StreamsedError("the sender sent text; send the samples as binary messages")
                if data and (due := loop.time() + inbox.settings.timeout) > (deadline.when() or 0):
                    deadline.reschedule(due + 1)
                while inbox.seconds_to_wait():
                    await asyncio.sleep(FULL_POLL_SECONDS)
                inbox.put(decoder.decode(data))
