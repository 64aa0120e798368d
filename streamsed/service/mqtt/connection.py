"""The connection to the broker. paho's thread does all the waiting, and connects again for ever."""

import asyncio
import sys
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamsed.errors import SettingsError
from streamsed.service.settings import MqttSettings

MAX_QUEUED_EVENTS = 1000


def make_client(settings: MqttSettings, client_id: str) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id=client_id)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if settings.tls or settings.ca_file:
        try:
            client.tls_set(ca_certs=str(settings.ca_file) if settings.ca_file else None)
        except OSError as error:
            raise SettingsError(f"mqtt.ca_file: {error.strerror}; name a file of certificates in PEM form") from None
    client.reconnect_delay_set(1, 4)
    client.max_queued_messages_set(MAX_QUEUED_EVENTS)
    client.suppress_exceptions = True  # or a fault in a callback would end the thread
    return client


def connect(
    client: Client,
    settings: MqttSettings,
    changed: Callable[[str | None], None],
    received: Callable[[MQTTMessage], None],
) -> None:
    """Both callbacks run on the event loop. `changed` is given what is wrong, or None once connected."""
    on_loop = asyncio.get_running_loop().call_soon_threadsafe
    port = settings.port or (8883 if settings.tls or settings.ca_file else 1883)
    broker = f"the broker at {settings.host}:{port}"
    was_refused = False

    def on_connect(_client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        nonlocal was_refused
        was_refused = reason.is_failure
        on_loop(changed, f"{broker} refuses us ({reason}); check the username and password" if was_refused else None)

    def on_disconnect(*_: Any) -> None:
        if not was_refused:
            on_loop(changed, f"{broker} does not answer; trying again")

    def on_connect_fail(*_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but does not pass it
        on_loop(changed, f"cannot reach {broker} ({getattr(error, 'strerror', None) or error}); trying again")

    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        on_loop(received, message)

    client.on_connect, client.on_disconnect, client.on_connect_fail = on_connect, on_disconnect, on_connect_fail
    client.on_message = on_message
    client.connect_async(settings.host, port, settings.keepalive)
    client.loop_start()
