"""Checks a stream's samples, and brings them to the rates of a model's members."""

from collections.abc import Collection
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from streamsed.arrays import Floats
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.errors import AudioError

LARGEST_SAMPLE = 1e10  # above any integer format, and its power still fits a float


def as_array(samples: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(samples)
    except (ValueError, TypeError):
        raise AudioError("the samples are ragged: give every channel the same length, as (n, channels)") from None


def _as_floats(samples: ArrayLike) -> Floats:
    array = as_array(samples)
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
    def __init__(self, sample_rate: float, model_rates: Collection[int]) -> None:
        if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
            raise AudioError(
                f"the sample rate must be from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, not {sample_rate}"
            )
        self._rate, self._model_rates = sample_rate, model_rates
        self._channels: int | None = None
        self._resamplers: dict[int, soxr.ResampleStream] = {}
        self._received = 0
        self._kept: list[Floats] = []

    @property
    def seconds(self) -> float:
        return self._received / self._rate

    def seconds_with(self, checked: Floats) -> float:
        return (self._received + len(checked)) / self._rate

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

    def keep(self, checked: Floats) -> None:
        """Until the next `push`."""
        self._count(checked)
        if len(checked):
            self._kept.append(checked.copy())  # the caller may use its buffer again

    def _count(self, checked: Floats) -> None:
        if self._channels is None and len(checked):
            self._channels = checked.shape[1]
            others = (rate for rate in self._model_rates if rate != self._rate)
            self._resamplers = {rate: soxr.ResampleStream(self._rate, rate, self._channels) for rate in others}
        self._received += len(checked)

    def push(self, checked: Floats, last: bool) -> dict[int, Floats]:
        """(channels, n) at each of the model's rates."""
        self._count(checked)
        if self._kept:
            checked, self._kept = np.concatenate([*self._kept, checked]), []
        return {
            rate: (self._resamplers[rate].resample_chunk(checked, last) if rate in self._resamplers else checked).T
            for rate in self._model_rates
        }
