"""A stream's stand-in for the weak mask: a sound keeps the best score that it has had, for as long as it goes on.

Without it, a score that wavers inside one sound crosses any threshold many times.
"""

import numpy as np

from streamsed.arrays import Floats


def held(scores: Floats, before: Floats, odds: float) -> Floats:
    """Each frame is the one before it, clamped between its own score and that score with its odds times `odds`.

    `scores` is (frames, classes), and `before` is the last row of the previous call.
    """
    low, high = scores, scores * odds / (1 + scores * (odds - 1))
    span = 1
    while span < len(scores):
        # A clamp after a clamp is a clamp, so each round doubles how far back the bounds reach.
        bounds = np.minimum(np.maximum([low[:-span], high[:-span]], low[span:]), high[span:])
        low, high = np.concatenate([low[:span], bounds[0]]), np.concatenate([high[:span], bounds[1]])
        span *= 2
    result: Floats = np.minimum(np.maximum(before, low), high)
    return result
