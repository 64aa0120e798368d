"""Notices when detection itself is stuck, and tells systemd while it is not."""

import asyncio
import os
import socket
from contextlib import suppress

from streamsed.service.hub import Hub
from streamsed.service.streams.detection import Detection
from streamsed.service.streams.health import Health

CHECK_SECONDS, STUCK_SECONDS = 2.0, 30.0


def _tell_systemd(state: bytes) -> None:
    """Only systemd sets NOTIFY_SOCKET."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.setblocking(False)
            notices.sendto(state, f"\0{address[1:]}" if address.startswith("@") else address)


async def supervise(detection: Detection, hub: Hub) -> None:
    _tell_systemd(b"READY=1")
    last_ticks, idle_seconds = -1, 0.0
    while True:
        # Counted, not read off the clock, so that waking from sleep does not pass for being stuck.
        idle_seconds = idle_seconds + CHECK_SECONDS if detection.ticks == last_ticks else 0.0
        last_ticks = detection.ticks
        is_stuck = idle_seconds >= STUCK_SECONDS
        if is_stuck != ("detection" in hub.problems):
            hub.set_problem("detection", "it is stuck; restart streamsed" if is_stuck else None)
            health = Health("lost", None, "detection is stuck") if is_stuck else None
            hub.publish([stream.status(health) for stream in hub.streams.values()])
        if not is_stuck:
            _tell_systemd(b"WATCHDOG=1")
        await asyncio.sleep(CHECK_SECONDS)
