"""The level meter and top scores at the foot of a terminal.

It is plain text and escape codes: laying it out with rich several times a second costs more than detection does.
"""

import os
import shutil
from collections.abc import Sequence

import numpy as np

from streamsed.service.streams.stream import LiveStream

BAR_CELLS, QUIETEST_DBFS = 20, -80.0
TOP_SCORES = 3
BOLD, DIM, GREEN, RED, PLAIN = "\x1b[1m", "\x1b[2m", "\x1b[32m", "\x1b[31m", "\x1b[0m"
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"


def _styled(text: str, style: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"{style}{text}{PLAIN}"


def _reading(stream: LiveStream) -> str:
    state, detail, result = stream.health.state, stream.health.detail, stream.last_result
    if not stream.health.hears or result is None:
        return _styled(f"{state}  {detail}", RED if state == "lost" else DIM)
    level = max(stream.level_dbfs, -99.0)
    lit = int(np.clip(round(BAR_CELLS * (1 - level / QUIETEST_DBFS)), 0, BAR_CELLS))
    parts = [_styled("█" * lit, GREEN) + _styled("·" * (BAR_CELLS - lit), DIM), f"{level:3.0f} dB"]
    if state != "live":
        parts.append(_styled(state, RED))
    scores, setup = result.update.scores[-1], result.setup
    for column in np.argsort(-scores)[:TOP_SCORES]:
        label = setup.labels[column]
        parts.append(
            _styled(f"{label} {scores[column]:.2f}", BOLD if scores[column] >= setup.thresholds[label] else DIM)
        )
    return "  ".join(parts)


def meter_lines(streams: Sequence[LiveStream]) -> list[str]:
    room = max(1, (shutil.get_terminal_size().lines) // 2)
    shown = sorted(streams, key=lambda stream: stream.health.state == "live")[:room] if len(streams) > room else streams
    width = max(len(stream.name) for stream in shown)
    lines = [f"{NO_WRAP}{stream.name:<{width}}  {_reading(stream)}{WRAP}" for stream in shown]
    return [*lines, f"and {len(streams) - room} more"] if len(streams) > room else lines
