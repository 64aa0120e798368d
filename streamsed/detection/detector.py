"""The engine for a single stream, as programs use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from streamsed.detection.engine import Engine
from streamsed.detection.events import Event
from streamsed.detection.intake import as_array
from streamsed.detection.options import RunOptions, StreamOptions

PIECE_SECONDS = 60  # of a long array at a time, so that its spectra never stand in memory whole


class Detector:
    """Is fed samples, and gives each event twice: as it begins, with `offset` None, and then closed.

    `threshold` is one number for every class, or a number by label. `calibration_db` turns levels into dB(A).
    """

    def __init__(
        self,
        sample_rate: float,
        model: str | Path | None = None,
        *,
        labels: Sequence[str] | None = None,
        threshold: float | Mapping[str, float] | None = None,
        provider: str = RunOptions.provider,
        threads: int = RunOptions.threads,
        hop_seconds: float | None = None,
        calibration_db: float | None = None,
    ) -> None:
        self._engine = Engine(model, RunOptions(provider, threads, hop_seconds))
        self._rate, self._options = sample_rate, StreamOptions.of(labels, threshold, calibration_db)
        self._stream = self._engine.open(sample_rate, self._options)
        self._start_seconds = 0.0

    @property
    def labels(self) -> tuple[str, ...]:
        return self._stream.labels

    def feed(self, samples: ArrayLike) -> list[Event]:
        """`samples` are float or int16, of shape (n,) or (n, channels), in pieces of any length."""
        array, piece = as_array(samples), round(PIECE_SECONDS * self._rate)
        if array.ndim and len(array) > piece:
            return [event for start in range(0, len(array), piece) for event in self.feed(array[start : start + piece])]
        return self._engine.step({self._stream: array})[self._stream].events

    def flush(self) -> list[Event]:
        """Ends the sound, and gives the events that are left, all closed. Feeding may go on; the clock does too."""
        events = self._engine.step({}, ending=[self._stream])[self._stream].events
        self._start_seconds += self._stream.intake.seconds
        self._stream = self._engine.open(self._rate, self._options, self._start_seconds)
        return [event for event in events if event.offset is not None]
