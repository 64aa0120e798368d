"""/ingest: PCM that a phone, browser or microcontroller pushes over a websocket."""

import asyncio
from collections.abc import Callable, Mapping

from aiohttp import WebSocketError, WSCloseCode, WSMsgType, web

from streamsed.audio.pcm import PcmDecoder, PcmFormat
from streamsed.errors import StreamsedError
from streamsed.service.names import as_known
from streamsed.service.streams.inbox import Inbox
from streamsed.service.web.http import Query, Refusal, new_websocket
from streamsed.service.web.server import require_full_access

FULL_POLL_SECONDS = 0.02
MAX_REASON_BYTES = 123  # of a close frame


class Ingest:
    """`inboxes` gives those of the streams that take a sender now."""

    def __init__(self, inboxes: Callable[[], Mapping[str, Inbox]], max_message_bytes: int) -> None:
        self._inboxes, self._max_message_bytes = inboxes, max_message_bytes
        self._taken: set[Inbox] = set()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        """A sender learns what is wrong from the answer to its handshake, or to a plain GET."""
        require_full_access(request)
        query, inboxes = Query(request), self._inboxes()
        if not (inbox := inboxes.get(as_known(query.text("stream") or "", inboxes))):
            raise Refusal(404, "`stream` must name a stream that has `ingest: true` in the settings file")
        if inbox in self._taken:
            raise Refusal(409, "this stream has a sender already")
        try:
            pcm = PcmFormat.parse(query.text("format") or inbox.settings.raw or "")
        except StreamsedError as error:
            raise Refusal(400, f"`format`: {error}") from None
        socket, fault, said_goodbye = new_websocket(request, self._max_message_bytes), None, False
        self._taken.add(inbox)
        try:
            await socket.prepare(request)
            said_goodbye = await self._receive(socket, PcmDecoder(pcm), inbox)
        except TimeoutError:
            fault = f"timed out: the sender sent nothing for {inbox.settings.timeout:g} s"
        except StreamsedError as error:
            fault = str(error)
        finally:
            self._taken.remove(inbox)
            inbox.interrupt("lost", fault or "the sender left", is_fault=not said_goodbye)
        reason = (fault or "").encode()[:MAX_REASON_BYTES].decode(errors="ignore").encode()
        await socket.close(code=WSCloseCode.POLICY_VIOLATION, message=reason)
        return socket

    @staticmethod
    async def _receive(socket: web.WebSocketResponse, decoder: PcmDecoder, inbox: Inbox) -> bool:
        """Says whether the sender closed the connection as it should."""
        loop = asyncio.get_running_loop()
        # A sender that vanished must not keep its stream from the next one. Moving a timer is dear, so it is seldom.
        async with asyncio.timeout(inbox.settings.timeout) as deadline:
            while (message := await socket.receive()).type is WSMsgType.BINARY:
                if inbox.is_closed:
                    raise StreamsedError("the stream's settings have changed; connect again")
                if message.data and (due := loop.time() + inbox.settings.timeout) > (deadline.when() or 0):
                    deadline.reschedule(due + 1)
                while inbox.seconds_to_wait():
                    await asyncio.sleep(FULL_POLL_SECONDS)
                inbox.put(decoder.decode(message.data))
        if message.type is WSMsgType.TEXT:
            raise StreamsedError("the sender sent text; send the samples as binary messages")
        if isinstance(message.data, WebSocketError) and message.data.code == WSCloseCode.MESSAGE_TOO_BIG:
            raise StreamsedError("a message was over server.max_message_bytes; send shorter ones")
        return message.type is WSMsgType.CLOSE
