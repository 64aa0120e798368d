"""Topics, and the discovery messages that make Home Assistant's devices of them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from streamsed.service.messages import encode
from streamsed.service.settings import MqttSettings

# What else a stream's topic has below it, beside its labels.
RESERVED_LABELS = ("available", "enabled", "problem", "status")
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
        self.any_stream_available = f"{settings.prefix}/+/available"
        self.home_assistant_status = f"{settings.discovery_prefix}/status"

    def of(self, stream: str, *levels: str) -> str:
        """Characters that mean something in a topic are percent-encoded, so that a name stays one level."""
        escaped = (re.sub("[/+#%]", lambda match: quote(match[0], safe=""), level) for level in (stream, *levels))
        return "/".join([self._prefix, *escaped])

    def config(self, stream: str, component: str = "+", entity: str = "+") -> str:
        return f"{self._discovery_prefix}/{component}/{self._device_id(stream)}/{entity}/config"

    def discovery(self, stream: str, labels: Sequence[str]) -> Iterator[tuple[str, str]]:
        service = [{"topic": self.available}]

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
                availability=[*service, {"topic": self.of(stream, "available")}],
                availability_mode="all",
            )
        yield entity(
            "binary_sensor",
            "problem",
            "Problem",
            device_class="problem",
            entity_category="diagnostic",
            json_attributes_topic=self.of(stream, "status"),
        )
        # The command is retained, so that a pause outlasts a restart.
        command = self.of(stream, "enabled", "set")
        yield entity("switch", "enabled", "Listening", command_topic=command, retain=True, icon="mdi:microphone")

    def _device_id(self, stream: str) -> str:
        return f"{identifier(self._prefix)}--{identifier(stream)}"
