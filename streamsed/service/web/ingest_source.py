"""An ingest stream as a source, for `record`: it serves /ingest, and nothing else, until one sender has left."""

import asyncio
import logging
import threading
from collections.abc import Generator

from websockets.http11 import Request

from streamsed.audio.blocks import Block
from streamsed.audio.sources import Source
from streamsed.errors import AudioError
from streamsed.service.settings import ServerSettings, StreamSettings
from streamsed.service.streams.inbox import Inbox, Interruption
from streamsed.service.web.access import Access, read_token
from streamsed.service.web.http import Query, Refusal
from streamsed.service.web.ingest import Handler, Ingest
from streamsed.service.web.listener import address_of, open_port

POLL_SECONDS = 0.05
log = logging.getLogger(__name__)


class IngestSource(Source):
    shown = "/ingest"

    def __init__(self, name: str, stream: StreamSettings, server: ServerSettings) -> None:
        self.name, self._server = name, server
        unadjusted = stream.model_copy(update={"channel": None, "gain_db": 0})
        self._inbox = Inbox(unadjusted, can_wait=False, wake=threading.Event())
        self._ingest = Ingest({name: self._inbox})

    def blocks(self) -> Generator[Block, None, None]:
        with asyncio.Runner() as runner:
            server = runner.run(open_port(self._server, Access(self._server, read_token()), self._route, senders=1))
            runner.run(server.start_serving())
            log.info("waiting for a sender at ws://%s/ingest", address_of(server))
            while True:
                runner.run(asyncio.sleep(POLL_SECONDS))
                for item in self._inbox.take():
                    if isinstance(item, Interruption):
                        raise AudioError(item.detail)
                    yield item

    async def _route(self, request: Request, _trusted: bool) -> Handler:
        if (query := Query(request)).path != "/ingest":
            raise Refusal(404, "only /ingest is served while recording")
        return self._ingest.handler(query)
