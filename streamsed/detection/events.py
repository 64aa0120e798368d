"""What detection gives back."""

from dataclasses import dataclass

from streamsed.arrays import Doubles, Floats
from streamsed.detection.clock import Clock
from streamsed.detection.loudness import UNCALIBRATED


@dataclass(frozen=True, slots=True)
class Event:
    """A sound, in seconds on its stream's clock.

    It comes twice: with `offset` None as it begins, then closed, with its final onset, its peak score and the level
    of its loudest frame. A stream has at most one open event per label.

    `early_only` is set on a closed event that only the early head raised: no frame score passed the threshold.

    A closed event also has its A-weighted levels, in `level_unit`: the mean, the highest with Fast time weighting, and
    the background before it.
    """

    label: str
    onset: float
    offset: float | None
    score: float
    level_dbfs: float
    early_only: bool = False
    laeq: float | None = None
    lafmax: float | None = None
    la90: float | None = None
    level_unit: str = UNCALIBRATED
    held_back: str | None = None  # the reason, which only `listen` sets; see gate.py
    held_back_by: str | None = None

    def level_fields(self) -> dict[str, float | str | None]:
        """The A-weighted levels as messages and tables give them."""
        levels = {"laeq": self.laeq, "lafmax": self.lafmax, "la90": self.la90}
        return {**{name: level and round(level, 1) for name, level in levels.items()}, "level_unit": self.level_unit}


@dataclass(slots=True)
class Update:
    """What became final on one stream in one step. Frames follow those of the last update without a gap."""

    events: list[Event]
    scores: Floats  # (frames, labels): what thresholds are applied to
    levels_dbfs: Floats  # (frames,)
    early_scores: Floats | None  # what the early heads said of the same frames; 0 for a class that has none
    embeddings: Floats  # (frames, units), the members' side by side; no units unless the engine was asked to embed
    clock: Clock
    first_frame: int

    @property
    def edges(self) -> Doubles:
        """(frames + 1,) seconds on the stream's clock."""
        return self.clock.edges(self.first_frame, len(self.scores))
