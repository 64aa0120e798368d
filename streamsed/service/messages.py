"""What goes over the wire: plain dictionaries, as in docs/reference/protocol.md."""

import json
import time
from datetime import UTC, datetime
from typing import Any

PROTOCOL = 1
Message = dict[str, Any]
EVENT_TYPES = ("onset", "offset")
# These go to the history and no further.
INTERNAL_TYPES = ("embedding", "listening")


def encode(message: object) -> str:
    return json.dumps(message, allow_nan=False)


def utc_text(unix_seconds: float) -> str:
    return datetime.fromtimestamp(unix_seconds, UTC).isoformat(timespec="milliseconds")


def unix_seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def unix_of_instant(monotonic_seconds: float) -> float:
    """Asks the system clock anew each time, and so follows its steps."""
    return time.time() - (time.monotonic() - monotonic_seconds)


def crash_offset(onset: Message, last_alive_unix_seconds: float) -> Message:
    """Closes an event whose real end nobody heard."""
    began = unix_seconds(onset["time"])
    seconds = max(0.0, last_alive_unix_seconds - began)
    ending = {"offset": round(onset["onset"] + seconds, 3), "time": utc_text(began + seconds), "reason": "crash"}
    return {**onset, "type": "offset", **ending, "detected": utc_text(time.time())}
