"""Prometheus metrics. Nearly all are read when scraped, so they cost detection nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamsed.service.hub import Hub
from streamsed.service.streams.stream import LiveStream

STATES = ("connecting", "live", "silent", "paused", "lost", "ended")
PARTS = ("clips", "detection", "history", "mqtt", "settings", "stdout")
STEP_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)
Family = type[CounterMetricFamily] | type[GaugeMetricFamily]


def _family(kind: Family, name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float]) -> Metric:
    family = kind(f"streamsed_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class Metrics(Collector):
    def __init__(self, hub: Hub) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._hub = hub
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(namespace="streamsed", registry=self.registry)
        self.inference = Histogram(
            "streamsed_inference_seconds",
            "Time of one step of a model, for all of its streams",
            buckets=STEP_BUCKETS,
            registry=self.registry,
        )
        self.clients = 0
        self.dropped_clients = 0

    def collect(self) -> Iterator[Metric]:
        hub, counter, gauge = self._hub, CounterMetricFamily, GaugeMetricFamily
        state = {name: status["state"] for name, status in hub.statuses.items()}

        def by_stream(kind: Family, name: str, meaning: str, read: Callable[[LiveStream], float]) -> Metric:
            return _family(kind, name, meaning, ["stream"], {(key,): read(each) for key, each in hub.streams.items()})

        pairs = [(name, label) for name, stream in hub.streams.items() for label in stream.labels]
        active = {(onset["stream"], onset["label"]) for onset in hub.active.values() if "held_back" not in onset}
        by_label = ["stream", "label"]
        yield _family(counter, "events", "Sounds that began", by_label, {key: hub.event_counts[key] for key in pairs})
        held_back = {key: hub.held_back_counts[key] for key in pairs}
        yield _family(counter, "held_back_events", "Sounds that began and were held back", by_label, held_back)
        yield _family(gauge, "event_active", "1 while a sound lasts", by_label, {key: key in active for key in pairs})
        yield by_stream(gauge, "stream_up", "1 while a stream is live", lambda each: state[each.name] == "live")
        states = {(name, each): state[name] == each for name in state for each in STATES}
        yield _family(gauge, "stream_state", "1 for the state that a stream is in", ["stream", "state"], states)
        yield by_stream(counter, "audio_seconds", "Audio that went through the model", lambda each: each.audio_seconds)
        yield by_stream(
            counter,
            "dropped_audio_seconds",
            "Audio that detection was too slow for, or that a connected source skipped",
            lambda each: each.inbox.overflowed_seconds + each.inbox.skipped_seconds,
        )
        yield by_stream(counter, "reconnects", "Connections that failed or broke", lambda each: each.reconnects)
        yield by_stream(gauge, "level_dbfs", "Level of the latest audio", lambda each: each.level_dbfs)
        problems = {(part,): part in hub.problems for part in PARTS}
        yield _family(gauge, "problem", "1 while a part of the service fails", ["part"], problems)
        yield _family(gauge, "clients", "Clients of /events", [], {(): self.clients})
        yield _family(counter, "dropped_clients", "Clients dropped for not reading", [], {(): self.dropped_clients})
