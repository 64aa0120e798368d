"""Keeps the broker's retained topics equal to what is true now, and sends it the events. Event loop only."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from paho.mqtt.client import MQTTMessage

from streamsed.errors import SettingsError
from streamsed.service.hub import Hub
from streamsed.service.messages import EVENT_TYPES, Message, encode
from streamsed.service.mqtt.alerts import Alert
from streamsed.service.mqtt.connection import MAX_QUEUED_EVENTS, connect, make_client
from streamsed.service.mqtt.topics import RESERVED_LABELS, Topics
from streamsed.service.settings import MqttSettings

ALERT_TICK_SECONDS = 0.1
COMMANDS = {b"ON": True, b"OFF": False}
log = logging.getLogger(__name__)


def _on_off(is_on: bool) -> str:
    return "ON" if is_on else "OFF"


class MqttBridge:
    """States go at QoS 0, which paho never saves up: after an outage the broker gets the present, not the past."""

    def __init__(self, settings: MqttSettings, hub: Hub) -> None:
        self._settings, self._hub, self._topics = settings, hub, Topics(settings)
        for stream in hub.streams.values():
            if clashes := set(stream.labels) & set(RESERVED_LABELS):
                raise SettingsError(f"mqtt: the label {clashes.pop()!r} is also the name of a topic; leave it out")
        self._client = make_client(settings, hub.streams)
        self._client.will_set(self._topics.available, "offline", qos=1, retain=True)
        self._is_connected = False
        self._retained: dict[str, str] = {}
        self._events: deque[str] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._alerts: dict[tuple[str, str], Alert] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._commands = {self._topics.of(name, "enabled", "set"): name for name in hub.streams}
        self._commanded: set[str] = set()
        self._availabilities = {self._topics.of(name, "available") for name in hub.streams}
        self._discovery: dict[str, str] = {}
        for name, stream in hub.streams.items() if settings.discovery else ():
            self._discovery.update(self._topics.discovery(name, stream.labels))

    def start(self) -> None:
        connect(self._client, self._settings, self._connection_changed, self._received)

    def add(self, messages: list[Message]) -> None:
        now = time.monotonic()
        for message in messages:
            if message["type"] == "status":
                self._retain_status(message["stream"])
            elif message["type"] in EVENT_TYPES:
                self._events.append(encode(message))
                key = message["stream"], message["label"]
                if message["type"] == "onset":
                    self._alerts.setdefault(key, Alert(self._settings, message["label"])).begin(message["onset"])
                elif key in self._alerts:
                    self._alerts[key].end(message["offset"] - message["onset"], now)
        self._send_events()
        self._advance_alerts(now)

    async def close(self) -> None:
        if not self._is_connected:
            return
        self._retain(self._topics.available, "offline")
        for name, label in self._alerts:
            self._retain(self._topics.of(name, label), "OFF")
        self._is_connected = False
        self._client.on_disconnect = None
        # The broker answers in order, so this one's receipt stands for all that went before.
        last = self._client.publish(self._topics.available, "offline", qos=1, retain=True)
        with suppress(RuntimeError, ValueError):  # the connection broke, or the queue is full
            while not last.is_published():
                await asyncio.sleep(0.01)
            self._client.disconnect()

    def _connection_changed(self, problem: str | None) -> None:
        self._is_connected = problem is None
        if self._is_connected:
            topics = [*self._commands, self._topics.any_stream_available]
            if self._settings.discovery:
                topics += [self._topics.home_assistant_status, *map(self._topics.config, self._hub.streams)]
            self._client.subscribe([(topic, 1) for topic in topics])
            self._announce()
            self._send_events()
        self._hub.set_problem("mqtt", problem)

    def _announce(self) -> None:
        """The service comes online last, once nothing stale is left for Home Assistant to believe."""
        self._retained.clear()
        for name, stream in self._hub.streams.items():
            self._retain_sensors((name, label) for label in stream.labels)
            self._retain_status(name)
        for topic, config in self._discovery.items():
            self._retain(topic, config)
        self._retain(self._topics.available, "online")

    def _received(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        if topic in self._commands:
            self._obey(self._commands[topic], payload, message.retain)
        elif topic == self._topics.home_assistant_status:
            if payload == b"online" and not message.retain:
                self._announce()
        elif message.retain and payload and topic not in self._discovery and topic not in self._availabilities:
            # Left by an earlier run with more labels or streams, it would read as a sensor that is for ever clear.
            self._client.publish(topic, "" if topic.endswith("/config") else "offline", retain=True)

    def _obey(self, name: str, payload: bytes, was_retained: bool) -> None:
        # The broker repeats a retained command at each connection, by when a newer one may have overruled it.
        if not payload or (was_retained and name in self._commanded):
            return
        enabled = COMMANDS.get(payload.strip().upper())
        if enabled is None:
            log.warning("mqtt: %s takes ON or OFF", self._topics.of(name, "enabled", "set"))
        else:
            self._commanded.add(name)
            self._hub.streams[name].set_enabled(enabled)

    def _advance_alerts(self, now: float | None = None) -> None:
        now = now or time.monotonic()
        keys = list(self._alerts)
        for key in keys:
            if not self._alerts[key].advance(now, self._hub.streams[key[0]].scored_until):
                del self._alerts[key]
        self._retain_sensors(keys)
        if self._timer:
            self._timer.cancel()
        if self._alerts:
            self._timer = asyncio.get_running_loop().call_later(ALERT_TICK_SECONDS, self._advance_alerts)

    def _retain_sensors(self, keys: Iterable[tuple[str, str]]) -> None:
        for key in keys:
            self._retain(self._topics.of(*key), _on_off(key in self._alerts and self._alerts[key].is_on))

    def _retain_status(self, name: str) -> None:
        status = self._hub.statuses[name]
        self._retain(self._topics.of(name, "available"), "online" if self._hub.hears(name) else "offline")
        self._retain(self._topics.of(name, "problem"), _on_off(status["state"] in ("lost", "silent", "ended")))
        self._retain(self._topics.of(name, "enabled"), _on_off(status["state"] != "paused"))
        self._retain(self._topics.of(name, "status"), encode(status))

    def _retain(self, topic: str, payload: str) -> None:
        if self._is_connected and self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self._client.publish(topic, payload, retain=True)

    def _send_events(self) -> None:
        while self._is_connected and self._events:
            self._client.publish(self._topics.events, self._events.popleft(), qos=1)
