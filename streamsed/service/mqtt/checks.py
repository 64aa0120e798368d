"""Checks the settings of MQTT, without connecting, and without its library unless there are any."""

from pathlib import Path

from streamsed.service.inputs import located
from streamsed.service.settings import MqttSettings, Settings


def checked_mqtt(settings: Settings, file: Path | None) -> MqttSettings | None:
    """With the path of its certificates in full. Raises SettingsError if they cannot be read."""
    if not (mqtt := settings.mqtt):
        return None
    from streamsed.service.mqtt.connection import make_client

    mqtt = mqtt.model_copy(update={"ca_file": mqtt.ca_file and located(mqtt.ca_file, file)})
    make_client(mqtt, "")
    return mqtt
