"""Numbers the events, knows what is going on now, and passes every message to the sinks. Event loop only."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence

from streamsed.service.messages import EVENT_TYPES, INTERNAL_TYPES, PROTOCOL, Message, crash_offset
from streamsed.service.streams.health import Health
from streamsed.service.streams.stream import LiveStream

Sink = Callable[[list[Message]], None]
# Called from any thread with the part of the service and what is wrong with it, or None once it is mended.
ReportProblem = Callable[[str, str | None], None]
log = logging.getLogger(__name__)


class Hub:
    def __init__(self, streams: Sequence[LiveStream]) -> None:
        self.recorders: list[Sink] = []  # they get the internal messages too, and get everything first
        self.sinks: list[Sink] = []
        self.seq = 0
        self.streams: dict[str, LiveStream] = {}
        self.statuses: dict[str, Message] = {}
        self.active: dict[str, Message] = {}  # the held-back events too
        self.problems: dict[str, str] = {}
        self.event_counts: Counter[tuple[str, str]] = Counter()
        self.held_back_counts: Counter[tuple[str, str]] = Counter()
        self.describe_changes: Callable[[str], Message] = lambda _name: {}
        self.set_streams(streams)

    @property
    def labels(self) -> list[str]:
        """Those that some stream reports."""
        return list(dict.fromkeys(label for stream in self.streams.values() for label in stream.labels))

    def set_streams(self, streams: Sequence[LiveStream]) -> None:
        kept = {each.name: self.statuses[each.name] for each in streams if self.streams.get(each.name) is each}
        self.streams = {each.name: each for each in streams}
        self.statuses = {each.name: kept.get(each.name) or each.status() for each in streams}

    def publish(self, messages: list[Message]) -> None:
        for message in messages:
            if message["type"] in EVENT_TYPES:
                self.seq = message["seq"] = self.seq + 1
            if message["type"] == "onset":
                self.active[message["id"]] = message
                counts = self.held_back_counts if "held_back" in message else self.event_counts
                counts[message["stream"], message["label"]] += 1
            elif message["type"] == "offset":
                self.active.pop(message["id"], None)
            elif message["type"] == "status" and message["stream"] in self.streams:
                self.statuses[message["stream"]] = message
                log.info("%s", ": ".join(filter(None, [message["stream"], message["state"], message["detail"]])))
        for recorder in self.recorders:
            recorder(messages)
        if public := [message for message in messages if message["type"] not in INTERNAL_TYPES]:
            for sink in self.sinks:
                sink(public)

    def announce_settings(self) -> None:
        self.publish([{"type": "settings", **self._describe_streams()}])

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
        status = self.statuses.get(name)
        return bool(status and Health(status["state"], status["problem"]).hears)

    def abandon_events(self) -> None:
        """Closes whatever detection left open, having failed or hung."""
        self.publish([crash_offset(onset, time.time()) for onset in self.active.values()])

    def hello(self, with_held_back: bool = False) -> Message:
        return {
            "type": "hello",
            "protocol": PROTOCOL,
            **self._describe_streams(),
            "active": [each for each in self.active.values() if with_held_back or "held_back" not in each],
            "last_seq": self.seq,
            "problems": dict(self.problems),
        }

    def describe(self, name: str) -> Message:
        stream = self.streams[name]
        setup = stream.setup
        return {
            "source": stream.source.shown if stream.source else "ingest",
            "model": setup.model.engine.model.name,
            "channels": setup.model.channels,
            "thresholds": {label: round(each, 3) for label, each in setup.thresholds.items()},
            "muted": sorted(setup.muted),
            "rules": {
                label: each.model_dump(mode="json", exclude_defaults=True) for label, each in setup.rules.items()
            },
            **self.describe_changes(name),
        }

    def _describe_streams(self) -> Message:
        inputs = {name: self.describe(name) for name in self.streams}
        model = next(iter(inputs.values()))["model"]
        return {"model": model, "classes": self.labels, "streams": list(self.statuses.values()), "inputs": inputs}
