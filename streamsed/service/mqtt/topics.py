"""Topics, and the discovery messages that make Home Assistant's devices of them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from streamsed.service.messages import encode
from streamsed.service.settings import MqttSettings

# Home Assistant calls a sensor unavailable if its state is not sent again within this time.
EXPIRE_SECONDS = 30
CALIBRATED_LEVEL = {"device_class": "sound_pressure", "unit_of_measurement": "dBA"}
UNCALIBRATED_LEVEL = {"icon": "mdi:volume-medium", "unit_of_measurement": "dBFS"}
_VERSION = version("streamsed")


def identifier(text: str) -> str:
    """Home Assistant takes letters, digits, _ and -. Names that differ only in what it does not take stay apart."""
    plain = re.sub("[^a-zA-Z0-9_-]+", "_", text).replace("--", "_")
    return plain if plain == text else f"{plain}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"


class Topics:
    def __init__(self, settings: MqttSettings) -> None:
        self._prefix, self._discovery_prefix = settings.prefix, settings.discovery_prefix
        self.available = f"{settings.prefix}/available"
        self.events = f"{settings.prefix}/events"
        self.claims = f"{settings.prefix}/claims"
        self.any_status = f"{settings.prefix}/+/status"
        self.any_config = f"{settings.discovery_prefix}/+/+/+/config"
        # Home Assistant's birth topic is a setting of its own, which stays as it is when the discovery prefix changes.
        self.births = sorted({"homeassistant/status", f"{settings.discovery_prefix}/status"})

    def of(self, stream: str, *levels: str) -> str:
        """Characters that mean something in a topic are percent-encoded, so that a name stays one level."""
        escaped = (re.sub("[/+#%]", lambda match: quote(match[0], safe=""), level) for level in (stream, *levels))
        return "/".join([self._prefix, *escaped])

    def attributes(self, stream: str, label: str) -> str:
        return self.of(stream, label, "event")

    def level(self, stream: str) -> str:
        """Below `status`, where no label can take its name."""
        return self.of(stream, "status", "level")

    def any_of(self, stream: str) -> str:
        return f"{self.of(stream)}/+"

    def config(self, stream: str, component: str = "+", entity: str = "+") -> str:
        return f"{self._discovery_prefix}/{component}/{self._device_id(stream)}/{entity}/config"

    def discovery(self, stream: str, labels: Sequence[str], is_calibrated: bool = False) -> Iterator[tuple[str, str]]:
        service = [{"topic": self.available}]
        while_hearing = {
            "expire_after": EXPIRE_SECONDS,
            "availability": [*service, {"topic": self.of(stream, "available")}],
            "availability_mode": "all",
        }

        def entity(component: str, level: str, name: str, **fields: Any) -> tuple[str, str]:
            device = {"identifiers": [self._device_id(stream)], "name": stream, "manufacturer": "streamsed"}
            config = {
                "name": name,
                "unique_id": f"{self._device_id(stream)}--{identifier(level)}",
                "state_topic": self.of(stream, level),
                "availability": service,
                "device": {**device, "model": "Sound detector", "sw_version": _VERSION},
                "origin": {"name": "streamsed", "sw_version": _VERSION},
            }
            return self.config(stream, component, identifier(level)), encode({**config, **fields})

        for label in labels:
            yield entity(
                "binary_sensor",
                label,
                label.replace("_", " ").capitalize(),
                device_class="sound",
                json_attributes_topic=self.attributes(stream, label),
                **while_hearing,
            )
        yield entity(
            "sensor",
            "status",
            "Sound level",
            state_topic=self.level(stream),
            state_class="measurement",
            **(CALIBRATED_LEVEL if is_calibrated else UNCALIBRATED_LEVEL),
            **while_hearing,
        )
        yield entity(
            "binary_sensor",
            "problem",
            "Problem",
            device_class="problem",
            entity_category="diagnostic",
            expire_after=EXPIRE_SECONDS,
            json_attributes_topic=self.of(stream, "status"),
        )
        yield entity(
            "switch",
            "enabled",
            "Listening",
            command_topic=self.of(stream, "enabled", "set"),
            retain=True,  # so that a pause outlasts a restart
            entity_category="config",  # or turning off a room would turn off its detection
            icon="mdi:microphone",
        )

    def _device_id(self, stream: str) -> str:
        return f"{identifier(self._prefix)}--{identifier(stream)}"
