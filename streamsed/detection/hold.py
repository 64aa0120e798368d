"""A stream's stand-in for the weak mask: a sound keeps the best score that it has had, for as long as it goes on.

Without it, a score that wavers inside one sound crosses any threshold many times.
"""

import numpy as np

from streamsed.arrays import Floats

FEW_FRAMES = 6  # of live audio: taken one by one, they need fewer calls


def hold_scores(scores: Floats, before: Floats, odds: Floats | float) -> Floats:
    """Each frame is the one before it, clamped between its own score and that score with its odds times `odds`.

    `scores` is (frames, ...), and `before` is the last frame of the previous call.
    """
    high: Floats = scores * odds / (1 + scores * (odds - 1))
    if len(scores) <= FEW_FRAMES:
        for low, frame in zip(scores, high, strict=True):
            before = np.minimum(np.maximum(before, low), frame, out=frame)
        return high
    bounds, span = np.stack([scores, high]), 1
    while span < len(scores):
        # A clamp after a clamp is a clamp, so each round doubles how far back the bounds reach.
        bounds[:, span:] = np.minimum(np.maximum(bounds[:, :-span], bounds[0, span:]), bounds[1, span:])
        span *= 2
    result: Floats = np.minimum(np.maximum(before, bounds[0]), bounds[1])
    return result
