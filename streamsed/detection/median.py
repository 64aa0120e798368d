"""A running median with its own length for each class."""

from collections.abc import Sequence

import numpy as np

from streamsed.arrays import Floats


class Median:
    """A class's window is centred, unless that would look more than `ahead` frames on: then it trails."""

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

    def mirrored(self, scores: Floats) -> Floats:
        return self(np.pad(scores, [(self.before, self.after), (0, 0)], mode="symmetric"))
