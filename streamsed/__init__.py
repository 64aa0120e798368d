"""Real-time sound event detection: which sound began and ended when."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamsed.detection.detector import Detector
    from streamsed.detection.engine import Engine
    from streamsed.detection.events import Event
    from streamsed.detection.options import RunOptions, StreamOptions
    from streamsed.errors import StreamsedError
    from streamsed.tagging.api import Frames, score, tag

__all__ = ["Detector", "Engine", "Event", "Frames", "RunOptions", "StreamOptions", "StreamsedError", "score", "tag"]

# Imported on first use, so that each command loads only what it needs.
_MODULE_BY_NAME = {
    "Detector": "detection.detector",
    "Engine": "detection.engine",
    "Event": "detection.events",
    "Frames": "tagging.api",
    "RunOptions": "detection.options",
    "StreamOptions": "detection.options",
    "StreamsedError": "errors",
    "score": "tagging.api",
    "tag": "tagging.api",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
