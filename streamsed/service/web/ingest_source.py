"""An ingest stream as a source, for `record`: it serves /ingest, and nothing else, until one sender has left."""

import asyncio
import logging
import threading
from collections.abc import Generator

from aiohttp import web

from streamsed.audio.blocks import Block
from streamsed.audio.sources import Source
from streamsed.errors import AudioError
from streamsed.service.settings import ServerSettings, StreamSettings
from streamsed.service.streams.inbox import Inbox, Interruption
from streamsed.service.web.access import Access, read_token
from streamsed.service.web.ingest import Ingest
from streamsed.service.web.server import WebServer

POLL_SECONDS = 0.05
log = logging.getLogger(__name__)


class IngestSource(Source):
    shown = "/ingest"

    def __init__(self, name: str, stream: StreamSettings, server: ServerSettings) -> None:
        self.name, self._server = name, server
        unadjusted = stream.model_copy(update={"channel": None, "gain_db": 0})
        self._inbox = Inbox(unadjusted, can_wait=False, wake=threading.Event())
        self._ingest = Ingest(lambda: {name: self._inbox}, server.max_message_bytes)

    def blocks(self) -> Generator[Block, None, None]:
        with asyncio.Runner() as runner:
            server = WebServer(self._server, Access(self._server, read_token()), senders=lambda: 1)
            runner.run(server.open())
            runner.run(server.serve([web.get("/ingest", self._ingest.serve)]))
            log.info("waiting for a sender at ws://%s/ingest", server.address)
            while True:
                runner.run(asyncio.sleep(POLL_SECONDS))
                for item in self._inbox.take():
                    if isinstance(item, Interruption):
                        raise AudioError(item.detail)
                    yield item
