"""When the sound in an isolated clip is on, by the rule that the sound bank's scenes are labelled with."""

import numpy as np

from streamsed.arrays import Doubles, Floats, find_runs

FRAME_SECONDS = 0.032
LONGEST_GAP_SECONDS = 0.3
SHORTEST_EVENT_SECONDS = 0.25


def active_spans(samples: Floats, rate: int) -> Doubles:
    """(events, 2) onsets and offsets in seconds."""
    size = round(FRAME_SECONDS * rate)
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    level = 10 * np.log10(np.square(frames).mean(1) + 1e-12)
    peak = level.max()
    on = level > max(peak - 25, min(np.percentile(level, 10) + 6, peak - 15))
    onsets, offsets = find_runs(on, LONGEST_GAP_SECONDS * rate / size).T * (size / rate)
    return np.column_stack([onsets, np.maximum(offsets, onsets + SHORTEST_EVENT_SECONDS)])
