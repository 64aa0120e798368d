"""What a caller may choose when running a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

PROVIDERS = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class RunOptions:
    """How an engine runs its model. They hold for all of its streams."""

    provider: str = "auto"
    threads: int = 1
    hop_seconds: float | None = None  # None: 1 s, or a whole window where a `whole_clips` member is not live
    live: bool = False


@dataclass(frozen=True)
class StreamOptions:
    """What one stream reports. `thresholds` overrides `threshold`, which overrides the model's own."""

    labels: Sequence[str] | None = None
    threshold: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: Sequence[str] | None, threshold: float | Mapping[str, float] | None) -> Self:
        """From the arguments of the Python API."""
        labels = labels.split(",") if isinstance(labels, str) else labels
        return cls(labels, None, threshold) if isinstance(threshold, Mapping) else cls(labels, threshold)
