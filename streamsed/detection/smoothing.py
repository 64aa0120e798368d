"""The post-processing of a network's scores: a median filter, and then the weak mask or the hold.

The engine, validation during training, and tuning all go through `Smoothing`.
"""

from collections.abc import Sequence

import numpy as np

from streamsed.arrays import Floats

FEW_FRAMES = 6  # of live audio: held one by one, they need fewer calls


class Median:
    """A running median with its own length for each class.

    A class's window is centred, unless that would look more than `ahead` frames on: then it trails.
    """

    def __init__(self, lengths: Sequence[int], ahead: int) -> None:
        forward = np.minimum(np.array(lengths) // 2, ahead)
        back = np.array(lengths) - 1 - forward
        self.after = int(forward.max())
        self.before = int(back.max() + (back.max() + self.after) % 2)
        places = np.arange(-self.before, self.after + 1)
        outside = (places < -back[:, None]) | (places > forward[:, None])
        # All classes share one sort: frames outside a class's window go half to each end, leaving its median in place.
        self._push_aside = np.where(outside, np.where(outside.cumsum(1) % 2, np.inf, -np.inf), 0).astype(np.float32)

    def __call__(self, padded: Floats) -> Floats:
        """(before + n + after, ..., classes) to (n, ..., classes)."""
        width, padded = self.before + 1 + self.after, np.ascontiguousarray(padded)
        shape = (max(0, len(padded) - width + 1), *padded.shape[1:], width)
        view = np.ndarray(shape, padded.dtype, padded, strides=(*padded.strides, padded.strides[0]))
        windows: Floats = np.add(view, self._push_aside, order="C")
        windows.sort()
        return windows[..., width // 2]


def hold_scores(scores: Floats, before: Floats, odds: Floats | float) -> Floats:
    """Lets a sound keep the best score that it has had, while it goes on: a stream's stand-in for the weak mask.

    Without it, a score that wavers inside one sound crosses any threshold many times.
    Each frame is the one before it, clamped between its own score and that score with its odds times `odds`.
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


class Smoothing:
    """The whole chain, with settings by class. With no `hold_odds`, nothing is held."""

    def __init__(self, median_lengths: Sequence[int], median_ahead: int, hold_odds: Sequence[float] = ()) -> None:
        self.median, self._hold_odds = Median(median_lengths, median_ahead), np.array(hold_odds, np.float32)

    def smooth_piece(self, padded: Floats, before: Floats) -> Floats:
        """For a stream: `padded` as the median takes it, and `before`, the last frame of the previous call."""
        scores = self.median(padded)
        return hold_scores(scores, before, self._hold_odds) if len(self._hold_odds) else scores

    def smooth(self, scores: Floats, weak: Floats | None = None) -> Floats:
        """For the (frames, classes) scores of a whole window or recording. None exceeds its class's `weak` score."""
        padded = np.pad(scores, [(self.median.before, self.median.after), (0, 0)], mode="symmetric")
        smooth = self.smooth_piece(padded, np.zeros_like(scores[0]))
        return smooth if weak is None else np.minimum(smooth, weak)
