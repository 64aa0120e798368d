"""Samples that know their place in time."""

from typing import NamedTuple

from streamsed.arrays import Floats

# Containers round their timestamps and cameras jitter them, so only a larger jump counts as missing audio.
GAP_SECONDS = 0.1
# Keeps a block small whatever the rate and the number of channels.
MAX_BLOCK_VALUES = 2**20


class Block(NamedTuple):
    samples: Floats  # (n, channels), full scale at 1
    sample_rate: int
    start_seconds: float

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + self.seconds

    def follows(self, previous: "Block") -> bool:
        """Whether this carries on from `previous` with no gap, at the same rate and with as many channels."""
        return (
            self.sample_rate == previous.sample_rate
            and self.samples.shape[1] == previous.samples.shape[1]
            and self.start_seconds - previous.end_seconds < GAP_SECONDS / 2
        )
