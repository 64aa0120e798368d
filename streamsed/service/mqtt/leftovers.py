"""Clears what earlier runs left on the broker, where it would read as a sensor that is for ever clear."""

import logging
from collections.abc import Collection, Mapping

from paho.mqtt.client import Client, topic_matches_sub

from streamsed.service.mqtt.states import absent_payloads, stream_of_status
from streamsed.service.mqtt.topics import Topics

log = logging.getLogger(__name__)


class Leftovers:
    """A stream is known by its status message. Other topics below the prefix may be another instance's."""

    def __init__(self, client: Client, topics: Topics, has_discovery: bool) -> None:
        self._client, self._topics, self._has_discovery = client, topics, has_discovery
        self._wanted: Collection[str] = ()
        self._seen: set[str] = set()
        self._has_cleared = False
        self._looking: set[str] = set()  # subscriptions, made for the retained messages that they bring
        self._kept: set[str] = set()

    def expect(self, wanted: Collection[str]) -> None:
        """The streams of the settings. The next `clear` removes any other that no run claims."""
        self._wanted, self._has_cleared = wanted, False

    def hear(self, topic: str, payload: bytes, was_retained: bool) -> None:
        if (name := stream_of_status(payload)) is not None and topic == self._topics.of(name, "status"):
            self._seen.add(name)
        is_ours = payload in (b"ON", b"OFF") or (payload and topic_matches_sub(self._topics.any_config, topic))
        if was_retained and is_ours and self._looking and topic not in self._kept:
            self._client.publish(topic, "", retain=True)

    def clear(self, current: Mapping[str, Collection[str]], of_peers: Collection[str]) -> None:
        """`current` has every topic of each stream that this run reports."""
        absent = {name for name in self._seen if name not in current and name not in of_peers}
        # Later than at the start, a stream that nobody claims is that of a run which has just stopped.
        removed = set() if self._has_cleared else {name for name in absent if name not in self._wanted}
        self._has_cleared = True
        self._seen -= removed
        for name in absent:
            for level, payload in absent_payloads(name).items():
                is_gone = name in removed and level != "available"
                self._client.publish(self._topics.of(name, level), "" if is_gone else payload, retain=True)
        for name in sorted(removed):
            log.info("mqtt: removing the topics of %r, which is no longer in the settings", name)
        self.stop_looking()
        self._kept = {topic for topics in current.values() for topic in topics}
        for name in (*current, *removed):
            self._looking |= {self._topics.any_of(name), *([self._topics.config(name)] if self._has_discovery else ())}
        if self._looking:
            self._client.subscribe([(topic, 0) for topic in self._looking])

    def stop_looking(self) -> None:
        if self._looking:
            self._client.unsubscribe(list(self._looking))
            self._looking = set()
