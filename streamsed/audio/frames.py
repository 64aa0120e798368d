"""Gathers decoded frames into blocks."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from streamsed.arrays import Floats
from streamsed.audio.blocks import GAP_SECONDS, MAX_BLOCK_VALUES, Block

# Timestamps that fall back by more than this have started again, as where two recordings were joined.
RESTART_SECONDS = 1.0


def _as_floats(frame: av.AudioFrame) -> Floats:
    if frame.format.name.startswith("s64"):  # the one format that PyAV makes no array of
        (frame,) = av.AudioResampler("flt").resample(frame)
    raw = frame.to_ndarray()
    raw = raw.T if frame.format.is_planar else raw.reshape(frame.samples, -1)
    if raw.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return raw.astype(np.float32, copy=False)
    samples: Floats = np.multiply(raw, np.float32(2.0 ** (1 - frame.format.bits)), dtype=np.float32)
    return samples - np.float32(1) if raw.dtype.kind == "u" else samples


class _Run:
    """Frames of one format that follow each other without a gap. FFmpeg's queue joins them, far faster than numpy."""

    def __init__(self, first: av.AudioFrame, start_seconds: float, block_seconds: float) -> None:
        self.queue = av.AudioFifo()
        self.queue.write(first)
        self.rate = first.sample_rate
        self.start_seconds = start_seconds
        self.block_samples = min(round(block_seconds * self.rate), MAX_BLOCK_VALUES // first.layout.nb_channels)

    def extend(self, frame: av.AudioFrame) -> bool:
        try:
            self.queue.write(frame)
        except ValueError:  # another rate, layout or sample format
            return False
        return True

    def take(self, samples: int = 0) -> Iterator[Block]:
        """Blocks of that length while there are enough samples; with 0, all that is left."""
        while (frame := self.queue.read(samples)) is not None:
            first_sample = self.queue.samples_read - frame.samples
            yield Block(_as_floats(frame), self.rate, self.start_seconds + first_sample / self.rate)


def gather_blocks(
    frames: Iterable[av.AudioFrame], block_seconds: float, zero_seconds: float | None, latest_seconds: float
) -> Iterator[Block]:
    """Time is counted in samples, from the timestamp `zero_seconds` (None: the first), and never runs backwards.

    It leaps where the timestamps do, unless they leap past `latest_seconds`, which only a damaged one does.
    """
    run: _Run | None = None
    now = 0.0
    last_stamp = -np.inf
    for frame in frames:
        if not frame.samples or frame.sample_rate <= 0:
            continue
        stamp: float | None = frame.time
        leaps = False
        if stamp is not None:
            if zero_seconds is None or stamp < last_stamp - RESTART_SECONDS:
                zero_seconds = stamp - now
            if stamp - zero_seconds <= latest_seconds:
                last_stamp = stamp
                leaps = stamp - zero_seconds > now + GAP_SECONDS
                if leaps:
                    now = stamp - zero_seconds
        frame.pts = None  # or the queue insists on exact timestamps
        if run is None or leaps or not run.extend(frame):
            if run is not None:
                yield from run.take()
            run = _Run(frame, now, block_seconds)
        now = run.start_seconds + run.queue.samples_written / run.rate
        if run.queue.samples >= run.block_samples:
            yield from run.take(run.block_samples)
    if run is not None:
        yield from run.take()
