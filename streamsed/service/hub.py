"""Numbers the events, knows what is going on now, and passes every message to the sinks. Event loop only."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence

from streamsed.service.messages import EVENT_TYPES, PROTOCOL, Message, crash_offset
from streamsed.service.streams.health import Health
from streamsed.service.streams.stream import LiveStream

Sink = Callable[[list[Message]], None]
# Called from any thread with the part of the service and what is wrong with it, or None once it is mended.
ReportProblem = Callable[[str, str | None], None]
log = logging.getLogger(__name__)


class Hub:
    def __init__(self, streams: Sequence[LiveStream]) -> None:
        self.streams = {stream.name: stream for stream in streams}
        self.sinks: list[Sink] = []
        self.seq = 0
        self.statuses = {stream.name: stream.status() for stream in streams}
        self.active: dict[str, Message] = {}
        self.problems: dict[str, str] = {}
        self.event_counts: Counter[tuple[str, str]] = Counter()

    def publish(self, messages: list[Message]) -> None:
        for message in messages:
            if message["type"] in EVENT_TYPES:
                self.seq = message["seq"] = self.seq + 1
            if message["type"] == "onset":
                self.active[message["id"]] = message
                self.event_counts[message["stream"], message["label"]] += 1
            elif message["type"] == "offset":
                self.active.pop(message["id"], None)
            elif message["type"] == "status":
                self.statuses[message["stream"]] = message
                log.info("%s", ": ".join(filter(None, [message["stream"], message["state"], message["detail"]])))
        for sink in self.sinks:
            sink(messages)

    def set_problem(self, part: str, detail: str | None) -> None:
        if self.problems.get(part) == detail:
            return
        if detail is None:
            del self.problems[part]
        else:
            self.problems[part] = detail
        log.warning("%s: %s", part, detail or "working again")
        self.publish([{"type": "problem", "part": part, "detail": detail}])

    def hears(self, name: str) -> bool:
        status = self.statuses[name]
        return Health(status["state"], status["problem"]).hears

    def abandon_events(self) -> None:
        """Closes whatever detection left open, having failed or hung."""
        self.publish([crash_offset(onset, time.time()) for onset in self.active.values()])

    def hello(self) -> Message:
        streams = self.streams.values()
        return {
            "type": "hello",
            "protocol": PROTOCOL,
            "model": next(iter(streams)).engine.model.name,
            "classes": list(dict.fromkeys(label for stream in streams for label in stream.labels)),
            "streams": list(self.statuses.values()),
            "active": list(self.active.values()),
            "last_seq": self.seq,
            "problems": dict(self.problems),
            "inputs": {
                stream.name: {
                    "source": stream.source.shown if stream.source else "ingest",
                    "model": stream.engine.model.name,
                    "channels": stream.model_channels,
                    "thresholds": {label: round(stream.thresholds[label], 3) for label in stream.labels},
                }
                for stream in streams
            },
        }
