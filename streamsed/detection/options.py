"""What a caller may choose when running a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from streamsed.errors import SettingsError

PROVIDERS = ("auto", "cpu", "cuda")
MOST_CUDA_JOBS = 2  # each has a CUDA context; one reads and analyses while the other has the GPU


@dataclass(frozen=True)
class RunOptions:
    """How an engine runs its model. They hold for all of its streams."""

    provider: str = "auto"
    threads: int = 1
    hop_seconds: float | None = None  # of a windowed network; None leaves it to `files`
    files: bool = False  # delay does not matter, so a long hop is the default: it is quicker and more accurate
    jobs: int = 1  # cores that patient streams may keep busy; the results do not depend on it


@dataclass(frozen=True)
class StreamOptions:
    """What one stream reports. `thresholds` overrides `threshold`, which overrides the model's own."""

    labels: Sequence[str] | None = None
    threshold: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    calibration_db: float | None = None  # what turns this stream's dBFS into dB(A)

    @classmethod
    def of(
        cls,
        labels: Sequence[str] | None,
        threshold: float | Mapping[str, float] | None,
        calibration_db: float | None = None,
    ) -> Self:
        """From the arguments of the Python API."""
        labels = labels.split(",") if isinstance(labels, str) else labels
        if isinstance(threshold, Mapping):
            return cls(labels, None, threshold, calibration_db)
        return cls(labels, threshold, {}, calibration_db)

    def over(self, base: "StreamOptions") -> "StreamOptions":
        """These options laid over more general ones. A threshold for all classes replaces every one of `base`."""
        labels = base.labels if self.labels is None else self.labels
        calibration_db = base.calibration_db if self.calibration_db is None else self.calibration_db
        if self.threshold is not None:
            return StreamOptions(labels, self.threshold, self.thresholds, calibration_db)
        return StreamOptions(labels, base.threshold, {**base.thresholds, **self.thresholds}, calibration_db)

    def thresholds_by_class(self, classes: Iterable[str], class_of: Callable[[str], str]) -> dict[str, float]:
        """For the classes that these options give one. `class_of` finds the class that a typed label means."""
        chosen = {} if self.threshold is None else dict.fromkeys(classes, self.threshold)
        chosen |= {class_of(label): threshold for label, threshold in self.thresholds.items()}
        for threshold in chosen.values():
            if not 0 <= threshold <= 1:
                raise SettingsError(f"a threshold must be from 0 to 1, not {threshold:g}")
        return chosen
