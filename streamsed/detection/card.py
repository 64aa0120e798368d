"""What a model file says about itself, beside its graphs."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from streamsed.detection.features import FrontEndSettings

MODEL_FORMAT = 1
LONGEST_MEDIAN = 31
HOLD_ODDS = 6.0


@dataclass(frozen=True)
class DecoderSettings:
    """How the scores of one class become events."""

    threshold: float = 0.5
    release_odds: float = 3.0  # an event spans the frames whose odds are within this factor of the threshold's
    early_threshold: float = 1.0  # the early score that starts an event at once; at 1, none does
    min_seconds: float = 0.12
    gap_seconds: float = 0.12  # a dip no longer than this does not end an event
    # A steady sound scores less as it becomes the background. Once it has lasted, it goes on while above this.
    lasting_release: float = 1.0
    lasting_seconds: float = 5.5

    @property
    def release(self) -> float:
        return self.threshold / (self.threshold + self.release_odds * (1 - self.threshold))


@dataclass(frozen=True)
class Member:
    """One network. Its graphs are those whose names start with `prefix`."""

    kind: Literal["windowed", "streaming"]
    prefix: str
    front_end: FrontEndSettings
    classes: tuple[str, ...]
    frames_per_step: int  # the graphs take whole steps of feature frames
    frames_per_score: int
    span_steps: int  # a window, or the cell after which a streaming network's attention is refreshed
    median_lengths: tuple[int, ...]  # by class, in score frames; odd
    median_ahead: int  # the most score frames that a median looks ahead
    weak_mask: bool = False
    whole_clips: bool = False  # as on DESED: short windows are filled with silence, and files take no overlap
    hold_odds: tuple[float, ...] = ()  # of a streaming member, by class; at 1, nothing is held
    lookahead_steps: int = 0
    first_attention: tuple[float, ...] = ()
    weight: float = 1.0  # in fusion
    class_weights: tuple[float, ...] = ()  # in fusion: factors on weight, by class
    biases: tuple[float, ...] = ()  # in fusion, by class
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def score_seconds(self) -> float:
        return self.frames_per_score * self.front_end.frame_seconds

    @property
    def span_seconds(self) -> float:
        return self.span_steps * self.frames_per_step * self.front_end.frame_seconds

    @property
    def scores_per_step(self) -> int:
        return self.frames_per_step // self.frames_per_score

    def unsmoothed(self) -> Self:
        return replace(self, median_lengths=(1,) * len(self.classes), hold_odds=(1.0,) * len(self.hold_odds))


@dataclass(frozen=True)
class TaughtClass:
    """A class that no member has, scored from a member's embedding."""

    label: str
    member: int  # the same for all of a model's taught classes
    direction: tuple[float, ...]
    bar: float  # the cosine with `direction` that scores 0.5
    clips: tuple[str, ...]  # a digest of each that it was taught from
    found_when_left_out: int | None  # how many of those; None if there was no other to learn from


@dataclass(frozen=True)
class Card:
    name: str
    classes: tuple[str, ...]
    members: tuple[Member, ...]
    decoder: dict[str, DecoderSettings]
    description: str = ""
    licence: str = ""
    credits: str = ""
    evaluation: dict[str, Any] = field(default_factory=dict)  # on the data that the decoder was tuned on
    off_by_default: tuple[str, ...] = ()  # classes that are reported only when they are asked for by name
    notes: tuple[str, ...] = ()  # sentences for the card's text
    taught: tuple[TaughtClass, ...] = ()  # the last of `classes`
    format: int = MODEL_FORMAT

    @property
    def on_by_default(self) -> tuple[str, ...]:
        return tuple(label for label in self.classes if label not in self.off_by_default)


def _with_tuples(plain: dict[str, Any], **built: object) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in (plain | built).items()}


def card_from(plain: dict[str, Any]) -> Card:
    """The inverse of dataclasses.asdict, after a trip through JSON."""
    members = tuple(
        Member(**_with_tuples(member, front_end=FrontEndSettings(**member["front_end"]))) for member in plain["members"]
    )
    decoder = {label: DecoderSettings(**plain["decoder"][label]) for label in plain["classes"]}
    taught = tuple(TaughtClass(**_with_tuples(each)) for each in plain.get("taught", ()))
    return Card(**_with_tuples(plain, members=members, decoder=decoder, taught=taught))
