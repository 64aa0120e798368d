"""Keeps the broker's retained topics equal to what is true now, and sends it the events. Event loop only."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

from streamsed.label_names import TOPIC_NAMES
from streamsed.service.hub import Hub
from streamsed.service.messages import EVENT_TYPES, Message, encode
from streamsed.service.mqtt.alerts import Alert
from streamsed.service.mqtt.connection import MAX_QUEUED_EVENTS, connect, make_client
from streamsed.service.mqtt.leftovers import Leftovers
from streamsed.service.mqtt.peers import Peers, read_claim
from streamsed.service.mqtt.states import event_attributes, on_off, status_payloads
from streamsed.service.mqtt.topics import EXPIRE_SECONDS, Topics
from streamsed.service.settings import MqttSettings

ALERT_TICK_SECONDS = 0.1
REFRESH_SECONDS = EXPIRE_SECONDS / 3
# How long other runs have to send their claims, when asked.
ANSWER_SECONDS = 1.0
DISCOVERY_SECONDS = 2.0
COMMANDS = {b"ON": True, b"OFF": False}
log = logging.getLogger(__name__)


class MqttBridge:
    """States go at QoS 0, which paho never saves up: after an outage the broker gets the present, not the past.

    `configured` gives the streams of the settings file, which flags may have left out of this run.
    """

    def __init__(
        self,
        settings: MqttSettings,
        hub: Hub,
        configured: Callable[[], Collection[str]],
        set_enabled: Callable[[str, bool], None],
        page_url: str | None,
    ) -> None:
        self.settings, self._hub, self._topics = settings, hub, Topics(settings)
        self._configured, self._set_enabled, self._page_url = configured, set_enabled, page_url
        self._peers = Peers(hub.streams)
        self._client = make_client(settings, self._peers.own.id)
        self._client.will_set(self._topics.available, "offline", qos=1, retain=True)
        self._leftovers = Leftovers(self._client, self._topics, settings.discovery)
        self._is_connected = self._is_closed = False
        self._owned: set[str] = set()  # the streams whose topics this run may write now
        self._retained: dict[str, str] = {}
        self._events: deque[str] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._alerts: dict[tuple[str, str], Alert] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._asking: asyncio.TimerHandle | None = None
        self._commanded: set[str] = set()
        self._attributes: dict[tuple[str, str], str] = {}  # of each sensor's latest event
        self._entities = self._list_entities()
        self._take_streams()

    def start(self) -> None:
        connect(self._client, self.settings, self._connection_changed, self._received)
        for onset in self._hub.active.values():  # which there are when it takes over from another
            self._follow(onset, time.monotonic())

    def add(self, messages: list[Message]) -> None:
        now = time.monotonic()
        for message in messages:
            if message["type"] == "status":
                self._retain_status(message["stream"])
            elif message["type"] == "settings":
                self._renew_streams()
            elif message["type"] in EVENT_TYPES and "held_back" not in message:
                self._events.append(encode(message))
                self._follow(message, now)
        self._send_events()
        self._advance_alerts(now)

    async def keep_up(self) -> None:
        """Sends every state again and again: Home Assistant lets one expire, since a power cut leaves no last will."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            if not self._is_connected or self._asking:
                continue
            self._leftovers.stop_looking()
            if self._peers.forget(time.monotonic() - EXPIRE_SECONDS):
                self._ask()
            else:
                self._claim()
                self._send_states()

    async def close(self) -> None:
        self._is_closed = True
        if not self._is_connected:
            self._client.disconnect()  # which ends its attempts
            return
        self._is_connected = False
        self._client.on_disconnect = None
        if not self._peers.streams:
            self._client.publish(self._topics.available, "offline", retain=True)
        keys, self._alerts = list(self._alerts), {}
        self._retain_sensors(keys)
        self._owned = set()
        # The broker answers in order, so this one's receipt stands for all that went before.
        last = self._claim(qos=1, streams=frozenset())
        with suppress(RuntimeError, ValueError):  # the connection broke, or the queue is full
            while not last.is_published():
                await asyncio.sleep(0.01)
            self._client.disconnect()

    def _list_entities(self) -> dict[str, tuple[tuple[str, ...], bool]]:
        """For each stream, its labels and whether it is calibrated."""
        setups = {name: stream.setup for name, stream in self._hub.streams.items()}
        return {name: (each.labels, each.options.calibration_db is not None) for name, each in setups.items()}

    def _take_streams(self) -> None:
        names = self._entities
        self._peers.own.streams = frozenset(names)
        self._leftovers.expect({*self._configured(), *names})
        self._commands = {self._topics.of(name, "enabled", "set"): name for name in names}
        # Where an instance would claim its streams if its prefix were the topic of one of ours.
        self._nested = {self._topics.of(name, "claims"): name for name in names}
        self._discovery = {
            name: dict(self._topics.discovery(name, *own) if self.settings.discovery else ())
            for name, own in names.items()
        }

    def _renew_streams(self) -> None:
        if (entities := self._list_entities()) != self._entities:
            self._entities, self._owned = entities, self._owned & entities.keys()
            self._alerts = {
                (name, label): alert
                for (name, label), alert in self._alerts.items()
                if name in entities and label in entities[name][0]
            }
            self._take_streams()
            if self._is_connected:
                self._subscribe_and_ask()

    def _follow(self, event: Message, now: float) -> None:
        key = name, label = event["stream"], event["label"]
        if "held_back" in event or name not in self._entities or label not in self._entities[name][0]:
            return
        # Before the state, so that an automation which that sets off finds this event.
        self._attributes[key] = event_attributes(event, self._page_url)
        self._send_attributes(*key)
        if event["type"] == "onset":
            self._alerts.setdefault(key, Alert(self.settings, label)).begin(event["onset"])
        elif key in self._alerts:
            self._alerts[key].end(event["offset"] - event["onset"], now)

    def _send_attributes(self, name: str, label: str) -> None:
        if name in self._owned and (name, label) in self._attributes:
            self._client.publish(self._topics.attributes(name, label), self._attributes[name, label])

    def _connection_changed(self, problem: str | None) -> None:
        if self._is_closed:
            return
        self._is_connected, self._owned = problem is None, set()
        if self._is_connected:
            self._subscribe_and_ask()
            self._send_events()
        else:
            self._hub.set_problem("mqtt", problem)

    def _subscribe_and_ask(self) -> None:
        topics = [*self._commands, *self._nested, self._topics.available, self._topics.claims, self._topics.any_status]
        topics += self._topics.births if self.settings.discovery else []
        self._client.subscribe([(topic, 1) for topic in topics])
        self._ask()

    def _claim(self, qos: int = 0, **changes: object) -> MQTTMessageInfo:
        return self._client.publish(
            self._topics.claims, self._peers.own.model_copy(update=changes).model_dump_json(), qos
        )

    def _ask(self) -> None:
        """Finds out which other runs live, and then announces what is this one's."""
        if self._asking:
            self._asking.cancel()
        self._asking = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._settle, time.monotonic())
        self._claim(asks=True)

    def _settle(self, asked_at: float) -> None:
        self._asking = None
        if not self._is_connected:
            return
        self._peers.forget(asked_at)
        taken = self._peers.taken
        self._owned = self._entities.keys() - taken
        self._leftovers.clear({name: self._topics_of(name) for name in self._owned}, self._peers.streams)
        self._send_states(with_discovery=True)
        clash = f"another streamsed reports {', '.join(sorted(taken))} under this prefix; give each its own mqtt.prefix"
        self._hub.set_problem("mqtt", clash if taken else None)

    def _topics_of(self, name: str) -> list[str]:
        levels = *self._entities[name][0], *TOPIC_NAMES
        return [*self._discovery[name], *(self._topics.of(name, level) for level in levels)]

    def _send_states(self, with_discovery: bool = False) -> None:
        """The service comes online last, once nothing stale is left for Home Assistant to believe."""
        self._retained.clear()
        self._send_unretained()
        if with_discovery:  # Home Assistant subscribes to them only once it has made the entities
            asyncio.get_running_loop().call_later(DISCOVERY_SECONDS, self._send_unretained)
        for name in self._owned:
            self._retain_sensors((name, label) for label in self._entities[name][0])
            self._retain_status(name)
            for topic, config in self._discovery[name].items() if with_discovery else ():
                self._client.publish(topic, config, retain=True)
        self._come_online()

    def _send_unretained(self) -> None:
        for key in self._attributes:
            self._send_attributes(*key)
        for name, stream in self._hub.streams.items():
            if name in self._owned and (levels := stream.levels) and levels.laeq is not None:
                self._client.publish(self._topics.level(name), f"{levels.laeq:.1f}")

    def _come_online(self) -> None:
        if self._owned:
            self._client.publish(self._topics.available, "online", retain=True)

    def _received(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        if not self._is_connected:
            return
        if topic in self._commands:
            self._obey(self._commands[topic], payload, message.retain)
        elif topic == self._topics.claims:
            self._hear_claim(payload)
        elif topic in self._nested and read_claim(payload):
            clash = f"the topic of {self._nested[topic]} is the prefix of another streamsed"
            self._hub.set_problem("mqtt", f"{clash}; change mqtt.prefix or rename the stream")
        elif topic == self._topics.available:
            if payload != b"online" and not message.retain:  # the last will of another run
                self._come_online()
                self._ask()
        elif topic in self._topics.births:
            if payload == b"online" and not message.retain:
                self._send_states(with_discovery=True)
        else:
            self._leftovers.hear(topic, payload, message.retain)

    def _hear_claim(self, payload: bytes) -> None:
        if (claim := read_claim(payload)) and claim.id != self._peers.own.id:
            is_news = self._peers.hear(claim)
            self._owned -= self._peers.taken
            if is_news and not self._asking:
                self._ask()
            elif claim.asks:
                self._claim()

    def _obey(self, name: str, payload: bytes, was_retained: bool) -> None:
        enabled = COMMANDS.get(payload.strip().upper())
        if enabled is None:
            if payload:
                log.warning("mqtt: %s takes ON or OFF", self._topics.of(name, "enabled", "set"))
        # The broker repeats a retained command at each connection, by when a newer command or the settings may have
        # overruled it. So an old one may keep a stream paused, but never opens a microphone.
        elif not (was_retained and (enabled or name in self._commanded)):
            self._commanded.add(name)
            self._set_enabled(name, enabled)

    def _advance_alerts(self, now: float | None = None) -> None:
        now = now or time.monotonic()
        keys = list(self._alerts)
        for key in keys:
            stream = self._hub.streams.get(key[0])
            if not stream or not self._alerts[key].advance(now, stream.scored_until):
                del self._alerts[key]
        self._retain_sensors(keys)
        if self._timer:
            self._timer.cancel()
        if self._alerts:
            self._timer = asyncio.get_running_loop().call_later(ALERT_TICK_SECONDS, self._advance_alerts)

    def _retain_sensors(self, keys: Iterable[tuple[str, str]]) -> None:
        for key in keys:
            self._retain(*key, on_off(key in self._alerts and self._alerts[key].is_on))

    def _retain_status(self, name: str) -> None:
        status = self._hub.statuses.get(name)
        for level, payload in status_payloads(status).items() if status else ():
            self._retain(name, level, payload)

    def _retain(self, name: str, level: str, payload: str) -> None:
        topic = self._topics.of(name, level)
        if name in self._owned and self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self._client.publish(topic, payload, retain=True)

    def _send_events(self) -> None:
        while self._is_connected and self._events:
            self._client.publish(self._topics.events, self._events.popleft(), qos=1)
