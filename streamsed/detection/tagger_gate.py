"""Decides which of a stream's windows an imported tagger runs on, and which frames of a window stand out.

Both go by the sound alone, so they are the same however it is chunked, and whatever labels are chosen.
"""

from collections import deque

import numpy as np

from streamsed.arrays import Floats

BANDS = 16
BAND_FLOOR = 1e-4  # of all the power: a band that is fainter flutters with the codec
CHANGE = 10 ** (6 / 10)  # of the power in any band
BLOCK_HOPS, BLOCKS = 10, 6
CUE_SCORE = 0.15  # a network's early score, of any class
CUED_WINDOWS = 3  # so that a sound is also heard in the middle of one
CHANGED_WINDOWS = 5  # so that the last holds nothing from before the change, and its answer can stand
LONGEST_REST = 16  # hops
FLOOR_SHARE = 0.1  # of a window's frames lie under a band's floor
STEADY_DB = (
    8.0  # a window that rises no further over its floor is one steady sound. From twice that, it is masked fully
)
MASKED_UNDER, UNMASKED_OVER = 0.1, 0.4  # of the window's greatest rise
MASKED = 0.03


def band_power(features: Floats, frames_per_score: int) -> Floats:
    """Log-mel (frames, mels) to linear (score frames, BANDS)."""
    power: Floats = np.exp(features).reshape(-1, frames_per_score, BANDS, features.shape[1] // BANDS).sum((1, 3))
    return power


class Gate:
    """While the sound stays as it was, or within its usual range, the tagger's last answer stands.

    The usual range of a band is what it has spanned in every one of the last few blocks of hops. So the flutter of a
    fan or of wind soon becomes usual, and a sound that comes and goes never does.
    """

    def __init__(self) -> None:
        self._block: list[Floats] = []
        self._ranges: deque[tuple[Floats, Floats]] = deque(maxlen=BLOCKS)
        self._usual: tuple[Floats, Floats] | None = None  # the bounds of each band's power
        self._heard: Floats | None = None  # the power in the tagger's last hop, if that was not usual
        self._owed, self._rested = CHANGED_WINDOWS, 0

    def opens(self, power: Floats, cue: float) -> bool:
        """For the window that ends with a hop of this `band_power`, in which a network scored up to `cue`."""
        bands = np.add.reduce(power)
        bands += BAND_FLOOR * np.add.reduce(bands)
        unusual = self._is_unusual(bands)
        if unusual if self._heard is None else _outside(bands, self._heard / CHANGE, self._heard * CHANGE):
            self._owed = CHANGED_WINDOWS
        elif cue > CUE_SCORE:
            self._owed = max(self._owed, CUED_WINDOWS)
        self._rested += 1
        if not self._owed and self._rested < LONGEST_REST:
            return False
        self._heard, self._owed, self._rested = bands if unusual else None, max(0, self._owed - 1), 0
        return True

    def _is_unusual(self, bands: Floats) -> bool:
        self._block.append(bands)
        if self._usual is None or len(self._block) == BLOCK_HOPS:
            self._ranges.append((np.min(self._block, axis=0), np.max(self._block, axis=0)))
            lowest, highest = np.array(self._ranges).swapaxes(0, 1)
            self._usual, self._block = (lowest.max(0) / CHANGE, highest.min(0) * CHANGE), []
        return _outside(bands, *self._usual)


def _outside(bands: Floats, lowest: Floats, highest: Floats) -> bool:
    return bool(np.logical_or.reduce((bands < lowest) | (bands > highest)))


def prominence(power: Floats) -> Floats:
    """For each frame of a window's `band_power`, from MASKED to 1: how much of the window's score is owed to it."""
    levels = 10 * np.log10(power)
    floors = np.sort(levels, axis=0)[int(FLOOR_SHARE * len(levels))]
    rises = np.sqrt(np.square(np.maximum(levels - floors, 0)).mean(1))
    greatest = max(float(rises.max()), 1e-6)
    masking = np.clip((UNMASKED_OVER - rises / greatest) / (UNMASKED_OVER - MASKED_UNDER), 0, 1)
    shares: Floats = 1 - min(max(greatest / STEADY_DB - 1, 0), 1) * (1 - MASKED) * masking
    return shares
