"""The running streams with their readers. New settings add, replace and remove some, and leave the others alone."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from streamsed.errors import SettingsError
from streamsed.service.hub import Hub
from streamsed.service.inputs import Input, check_source
from streamsed.service.streams.detection import Detection
from streamsed.service.streams.reader import make_readers
from streamsed.service.streams.setup import StreamSetup
from streamsed.service.streams.stream import LiveStream

POLL_SECONDS, SETTLE_SECONDS = 0.01, 3.0


async def wait_until(condition: Callable[[], bool]) -> None:
    """For something that the detection thread will do, unless it is stuck."""
    with suppress(TimeoutError):
        async with asyncio.timeout(SETTLE_SECONDS):
            while not condition():
                await asyncio.sleep(POLL_SECONDS)


class StreamGroup:
    """Event loop only."""

    def __init__(self, hub: Hub, detection: Detection, wake: threading.Event) -> None:
        self._hub, self._detection, self._wake = hub, detection, wake
        self._readers = make_readers(list(hub.streams.values()))

    @property
    def failure(self) -> str | None:
        return next((reader.failure for reader in self._readers if reader.failure), None)

    def start(self) -> None:
        for reader in self._readers:
            reader.start()

    def stop(self) -> None:
        for reader in self._readers:
            reader.stop()

    def can_keep(self, given: Input, setup: StreamSetup) -> bool:
        """Whether a stream of that name is running, and reads the same audio."""
        stream = self._hub.streams.get(given.name)
        return bool(
            stream
            and stream.settings.connection == given.settings.connection
            and (stream.setup.model.channels == setup.model.channels)
        )

    def check_new(self, given: Input) -> None:
        """Raises an error if the source could not take over. It may wait for the disk."""
        check_source(given)
        for stream in list(self._hub.streams.values()):
            if stream.source and stream.source.can_wait and stream.settings.source == given.settings.source:
                raise SettingsError(f"{given.name}: a pipe cannot be opened twice; restart streamsed for this change")

    async def become(self, inputs: Sequence[Input], setups: Mapping[str, StreamSetup]) -> None:
        hub, earlier = self._hub, dict(self._hub.streams)
        kept = {given.name for given in inputs if self.can_keep(given, setups[given.name])}
        self._detection.expects_streams = True
        await self._retire([stream for name, stream in earlier.items() if name not in kept])
        streams = []
        for given in inputs:
            if given.name in kept:
                stream = earlier[given.name]
                stream.settings = stream.inbox.settings = given.settings
                stream.configure(setups[given.name])
            else:
                stream = LiveStream(given, setups[given.name], self._wake)
                if given.name in earlier:
                    stream.succeed(earlier[given.name])
            streams.append(stream)
        hub.set_streams(streams)
        self._detection.streams, self._detection.expects_streams = streams, False
        for reader in make_readers([stream for stream in streams if stream.name not in kept]):
            self._readers.append(reader)
            reader.start()

    async def _retire(self, streams: Sequence[LiveStream]) -> None:
        for stream in streams:
            stream.retire()
        await wait_until(lambda: all(self._hub.statuses[stream.name]["state"] == "ended" for stream in streams))
        for reader in [reader for reader in self._readers if reader.stream in streams]:
            self._readers.remove(reader)
            reader.stop()
