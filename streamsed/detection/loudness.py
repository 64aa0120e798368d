"""A sound level meter for one stream: LAeq and LAFmax over a stretch of it, and the background's LA90."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.features import SILENCE
from streamsed.detection.weighting import BLOCK, AWeighting, FastWeighting
from streamsed.errors import SettingsError

CALIBRATED, UNCALIBRATED = "dB(A)", "dBFS"
MAX_CALIBRATION_DB = 200
BACKGROUND_SECONDS = 300.0
LEAST_BACKGROUND_SECONDS = 1.0
SETTLING_SECONDS = 0.5  # the Fast level rises from nothing at the start
READING_SECONDS = 0.04
BACKGROUND_READINGS = 3000  # at most; of a longer time only some are sorted
# Samples wait for this many seconds of them, since a call costs more than a live stream's few samples do.
BATCH_SECONDS, LONGEST_BATCH_SECONDS = 2.0, 16.0
SPARE_SECONDS = 60.0  # readings pile up by this much before any are forgotten


class Levels(NamedTuple):
    laeq: float
    lafmax: float
    la90: float | None  # None if there was too little sound to tell, or digital silence
    unit: str


class _Summary(NamedTuple):
    """Some readings, added up."""

    power_sum: float
    highest: float
    background: float | None


def check_calibration(calibration_db: float | None) -> None:
    if calibration_db is not None and not 0 <= calibration_db <= MAX_CALIBRATION_DB:
        raise SettingsError(
            f"the calibration must be from 0 to {MAX_CALIBRATION_DB} dB, not {calibration_db:g}: it is what must be "
            "added to dBFS to give dB(A), as `streamsed level FILE --reference DB` finds it"
        )


def mean_level(parts: Sequence[tuple[float, float]]) -> float | None:
    """The LAeq of several stretches, from each one's LAeq and seconds."""
    energy = sum(seconds * 10 ** (level / 10) for level, seconds in parts)
    return 10 * math.log10(energy / sum(seconds for _, seconds in parts)) if energy else None


class LevelMeter:
    """Times are seconds on a clock that shows `start_seconds` at the first sample."""

    def __init__(self, rate: int, start_seconds: float = 0.0, calibration_db: float | None = None) -> None:
        check_calibration(calibration_db)
        self.unit = UNCALIBRATED if calibration_db is None else CALIBRATED
        self.rate, self._start_seconds, self._offset_db = rate, start_seconds, calibration_db or 0.0
        self._blocks = round(READING_SECONDS * rate / BLOCK)  # in a reading
        self._reading_seconds = self._blocks * BLOCK / rate
        self._frequency_weighting, self._time_weighting = AWeighting(rate), FastWeighting(rate)
        self._waiting: list[Floats] = []
        self._waiting_samples = self._heard_samples = 0
        # A column for each reading: its mean power, its highest Fast power, and its last.
        self._readings: Floats = np.zeros((3, 0), np.float32)
        self._first = 0  # the number of the oldest reading that is kept
        self._folded: dict[int, _Summary] = {}  # the forgotten part of each sound that goes on, by its first reading

    def add(self, samples: Floats, last: bool = False) -> None:
        """Takes (channels, n) samples. `last` ends the sound."""
        if count := samples.shape[1]:
            self._waiting.append(samples.copy())  # the caller may use its buffer again
            self._waiting_samples += count
            self._heard_samples += count
        if last and self._waiting_samples:
            missing = -self._waiting_samples % (self._blocks * BLOCK)
            self._waiting.append(self._waiting[-1][:, -1:].repeat(missing, axis=1))
            self._waiting_samples += missing
        if self._waiting_samples >= BATCH_SECONDS * self.rate:
            self._catch_up()

    def measure(self, onset: float, offset: float) -> Levels:
        """The levels of a stretch that has been heard, with the LA90 of the time before it."""
        start = self._reading_at(onset)
        stop = max(start + 1, math.ceil((offset - self._start_seconds) / self._reading_seconds - 1e-3))
        if stop > self._stop:
            self._catch_up()
        return self._levels(start, stop, self._summarise(start, stop))

    def measure_recent(self, seconds: float) -> Levels | None:
        """All three levels over the last `seconds`, up to BACKGROUND_SECONDS. None before any sound."""
        self._catch_up()
        stop = self._stop
        start = max(self._first, stop - max(1, self._count(min(seconds, BACKGROUND_SECONDS))))
        if start == stop:
            return None
        return self._levels(start, stop, _Summary(*self._totals(start, stop), self._background(start, stop)))

    @property
    def is_full(self) -> bool:
        return self._stop - self._first > self._count(BACKGROUND_SECONDS + SPARE_SECONDS)

    def forget(self, until: float, onsets: Iterable[float]) -> None:
        """Frees what no later `measure` needs, given that it begins after `until` or at one of the `onsets`."""
        self._catch_up()
        first = max(self._first, min(self._reading_at(until), self._stop) - self._count(BACKGROUND_SECONDS))
        self._folded = {start: self._summarise(start, first) for start in map(self._reading_at, onsets)}
        self._readings, self._first = self._readings[:, first - self._first :], first

    @property
    def _stop(self) -> int:
        return self._first + len(self._readings[0])

    def _count(self, seconds: float) -> int:
        return round(seconds / self._reading_seconds)

    def _reading_at(self, seconds: float) -> int:
        return math.floor((seconds - self._start_seconds) / self._reading_seconds + 1e-3)

    def _catch_up(self) -> None:
        size = self._blocks * BLOCK
        if not (whole := self._waiting_samples - self._waiting_samples % size):
            return
        samples = np.concatenate(self._waiting, axis=1) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting, self._waiting_samples = [samples[:, whole:].copy()], self._waiting_samples - whole
        parts, step = [self._readings], size * self._count(LONGEST_BATCH_SECONDS)
        for start in range(0, whole, step):
            powers = self._frequency_weighting.block_powers(samples[:, start : min(start + step, whole)])
            fast = self._time_weighting.smooth(powers)
            firsts = np.arange(0, len(powers), self._blocks)
            means, highest = np.add.reduceat(powers, firsts) / self._blocks, np.maximum.reduceat(fast, firsts)
            parts.append(np.array([means, highest, fast[self._blocks - 1 :: self._blocks]], np.float32))
        self._readings = np.concatenate(parts, axis=1)

    def _kept(self, start: int, stop: int) -> Floats:
        return self._readings[:, max(0, start - self._first) : max(0, stop - self._first)]

    def _totals(self, start: int, stop: int) -> tuple[float, float]:
        means, highest, _ = self._kept(start, stop)
        return float(means.sum()), float(highest.max(initial=0))

    def _summarise(self, start: int, stop: int) -> _Summary:
        power_sum, highest = self._totals(start, stop)
        if folded := self._folded.get(start):
            return _Summary(folded.power_sum + power_sum, max(folded.highest, highest), folded.background)
        return _Summary(power_sum, highest, self._background(start - self._count(BACKGROUND_SECONDS), start))

    def _background(self, start: int, stop: int) -> float | None:
        """The Fast power that is exceeded for 90 % of the time."""
        if stop < self._count(LEAST_BACKGROUND_SECONDS):
            return None
        fast = self._kept(max(start, self._count(SETTLING_SECONDS)), stop)[2]
        fast = fast[:: -1 - len(fast) // BACKGROUND_READINGS]
        place = round(0.1 * (len(fast) - 1))
        power = float(np.partition(fast, place)[place]) if len(fast) else 0.0
        return power if power > SILENCE else None

    def _levels(self, start: int, stop: int, summary: _Summary) -> Levels:
        readings = min(stop, self._heard_samples / (self._blocks * BLOCK)) - start  # the last may be a part of one
        mean = summary.power_sum / readings if readings > 0 else 0.0
        la90 = None if summary.background is None else self._decibels(summary.background)
        return Levels(self._decibels(mean), self._decibels(summary.highest), la90, self.unit)

    def _decibels(self, power: float) -> float:
        return 10 * math.log10(max(power, SILENCE)) + self._offset_db
