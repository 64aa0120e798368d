"""What a stream's retained topics say."""

import json
import time

from streamsed.service.messages import Message, encode, utc_text
from streamsed.service.streams.health import Health


def on_off(is_on: bool) -> str:
    return "ON" if is_on else "OFF"


def status_payloads(status: Message) -> dict[str, str]:
    """By the last level of the topic. The status comes first, so that whatever `problem` sets off finds the reason."""
    state = status["state"]
    return {
        "status": encode(status),
        "available": "online" if Health(state, status["problem"]).hears else "offline",
        "problem": on_off(state in ("lost", "silent", "ended")),
        "enabled": on_off(state != "paused"),
    }


def event_attributes(event: Message, page_url: str | None) -> str:
    """What a label's sensor says of its latest event. An onset has no A-weighted levels yet."""
    keys = "id", "time", "score", "level_dbfs", "laeq", "lafmax", "la90", "level_unit"
    return encode({**{key: event.get(key) for key in keys}, "url": page_url and f"{page_url}?event={event['id']}"})


def absent_payloads(stream: str) -> dict[str, str]:
    status = {"type": "status", "stream": stream, "state": "ended", "detail": "no running streamsed has this stream"}
    return {
        **status_payloads({**status, "problem": None, "expected": False, "time": utc_text(time.time())}),
        "enabled": "OFF",
    }


def stream_of_status(payload: bytes) -> str | None:
    """None if it is no status message."""
    try:
        status = json.loads(payload)
        name = status["stream"] if status["type"] == "status" else None
    except (LookupError, TypeError, ValueError, RecursionError):
        return None
    return name if isinstance(name, str) else None
