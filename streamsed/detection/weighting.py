"""The A frequency weighting and the Fast time weighting of IEC 61672-1, for sound that comes in pieces.

Both are recursive filters. They run here on blocks of samples, as matrix products: that is quicker than scipy.signal's
loop over samples, and importing that module would double the start-up time.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Doubles, Floats

BLOCK = 32  # samples
FAST_SECONDS = 0.125
POLE_HZ = 20.598997, 107.65265, 737.86223, 12194.217  # the first and the last are double
# The digital filter is a sum of one-pole filters. The standard's low poles come first, with the double one split in
# two. The poles near 0 shape the top octaves.
LOW_POLE_HZ = 0.95 * POLE_HZ[0], POLE_HZ[0] / 0.95, POLE_HZ[1], POLE_HZ[2]
TOP_POLES = 0.25, 0.0, -0.3
TOP_OF_BAND = 0.47  # of the sample rate
NEGLIGIBLE = 1e-7  # in float32


class _BlockFilter(NamedTuple):
    """The state has a value for each pole."""

    samples_to_output: Floats
    samples_to_state: Floats
    state_to_output: Floats
    decay: Floats  # of the state over one block


def _analogue_response(hz: Doubles) -> np.ndarray:
    low, second, third, top = POLE_HZ
    s = 1j * hz
    response: np.ndarray = s**4 / ((s + low) ** 2 * (s + second) * (s + third) * (s + top) ** 2)
    return response


def _fit_gains(poles: Doubles, rate: int) -> Doubles:
    """The gain of each one-pole filter, for the least relative error in magnitude."""
    hz = np.concatenate([np.geomspace(2, 1000, 60), np.linspace(1000, min(TOP_OF_BAND * rate, 20_000), 60)])
    wanted = _analogue_response(hz) / abs(_analogue_response(np.array(1000.0)))
    # Each is taken as (1 - 1/z) / (1 - pole/z), so that the sum passes no DC at all.
    delays = np.exp(-2j * np.pi * hz / rate)[:, None]
    parts = (1 - delays) / (1 - poles * delays) / abs(wanted)[:, None]
    inverse = np.linalg.pinv(np.concatenate([parts.real, parts.imag]))
    phase = np.angle(wanted * (1j * hz + POLE_HZ[-1]) ** 2)  # that of the low poles alone
    for _ in range(30):  # any phase will do, so each round aims for the last round's
        gains: Doubles = inverse @ np.concatenate([np.cos(phase), np.sin(phase)])
        phase = np.angle(parts @ gains)
    return gains


@lru_cache
def _design(rate: int) -> _BlockFilter:
    poles = np.array([*np.exp(-2 * np.pi * np.array(LOW_POLE_HZ) / rate), *TOP_POLES])
    gains, steps = _fit_gains(poles, rate), np.arange(BLOCK)
    powers = poles[:, None] ** steps
    tails = (gains * (poles - 1))[:, None] * powers  # each filter's impulse response, from its second sample on
    impulse = np.concatenate([[gains.sum()], tails.sum(axis=0)])
    within_block = np.triu(impulse[abs(steps - steps[:, None])])
    parts = within_block, powers[:, ::-1], tails, poles[:, None] ** BLOCK
    return _BlockFilter(*(np.where(abs(part) < 1e-20, 0, part).astype(np.float32) for part in parts))


class AWeighting:
    def __init__(self, rate: int) -> None:
        self._filter = _design(rate)
        self._state: Floats | None = None

    def block_powers(self, samples: Floats) -> Floats:
        """(channels, a multiple of BLOCK) samples in; out, each block's weighted mean square over all channels."""
        to_output, to_state, from_state, decay = self._filter
        blocks = samples.reshape(len(samples), -1, BLOCK)
        added = to_state @ blocks.mT
        if self._state is None:  # as if the first sample had always been there, or a DC offset would begin with a click
            self._state = to_state.sum(axis=1, keepdims=True) / (1 - decay) * samples[:, :1, None]
        states, span = np.concatenate([self._state, added], axis=2), 1
        while span < states.shape[2] and decay[0, 0] > NEGLIGIBLE:  # each round doubles how far back a state reaches
            states[:, :, span:] += decay * states[:, :, :-span]
            decay, span = decay * decay, 2 * span
        self._state = states[:, :, -1:].copy()
        weighted = blocks @ to_output
        weighted += states[:, :, :-1].mT @ from_state
        powers: Floats = np.einsum("cbs,cbs->b", weighted, weighted) / (len(samples) * BLOCK)
        return powers


class FastWeighting:
    def __init__(self, rate: int) -> None:
        self._step = BLOCK / rate / FAST_SECONDS
        self._last = 0.0

    def smooth(self, powers: Floats) -> Doubles:
        """The time-weighted power at the end of each block. A call may have up to a minute of them."""
        growth = np.exp(self._step * np.arange(1, len(powers) + 1))
        smoothed: Doubles = (self._last - np.expm1(-self._step) * np.cumsum(powers * growth)) / growth
        self._last = smoothed[-1]
        return smoothed
