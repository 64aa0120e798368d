"""Checks a stream's samples, and brings them to the model's rate."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from streamsed.arrays import Floats
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.errors import AudioError

LARGEST_SAMPLE = 1e10  # above any integer format, and its power still fits a float


def _as_floats(samples: ArrayLike) -> Floats:
    array = np.asarray(samples)
    if array.ndim not in (1, 2):
        raise AudioError(f"samples must be an array of shape (n,) or (n, channels), not {array.shape}")
    if array.dtype.kind != "f":
        if array.dtype.kind != "i" or array.itemsize not in (2, 4):
            raise AudioError(f"samples must be float, int16 or int32, not {array.dtype}: convert them with astype")
        array = array * np.float32(2.0 ** (1 - 8 * array.itemsize))
    elif array.size and not float(np.maximum.reduce(np.abs(array), axis=None)) < LARGEST_SAMPLE:  # also true of NaN
        array = np.where(np.abs(array.astype(np.float64)) < LARGEST_SAMPLE, array, 0)
    return np.ascontiguousarray(array if array.ndim == 2 else array[:, None], np.float32)


class Intake:
    def __init__(self, sample_rate: float, model_rate: int) -> None:
        if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
            raise AudioError(
                f"the sample rate must be from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, not {sample_rate}"
            )
        self._rate, self._model_rate = sample_rate, model_rate
        self._channels: int | None = None
        self._resampler: soxr.ResampleStream | None = None
        self._received = 0

    @property
    def seconds(self) -> float:
        return self._received / self._rate

    def checked(self, samples: ArrayLike) -> Floats:
        """(n, channels) floats with no NaN or Inf. It changes nothing, so a refused call loses nothing."""
        array = _as_floats(samples)
        channels = array.shape[1]
        if not len(array):
            return np.zeros((0, self._channels or 1), np.float32)
        if not 1 <= channels <= MAX_CHANNELS:
            raise AudioError(f"samples must be (n, channels), with at most {MAX_CHANNELS} channels, not {array.shape}")
        if self._channels not in (None, channels):
            raise AudioError(f"the stream had {self._channels} channels and now has {channels}: start a new one")
        return array

    def push(self, checked: Floats, last: bool) -> Floats:
        """(channels, n) at the model's rate."""
        if self._channels is None and len(checked):
            self._channels = checked.shape[1]
            if self._rate != self._model_rate:
                self._resampler = soxr.ResampleStream(self._rate, self._model_rate, self._channels)
        self._received += len(checked)
        resampled: Floats = self._resampler.resample_chunk(checked, last) if self._resampler else checked
        return resampled.T
