"""What a model file says about itself, beside its graphs."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from streamsed.detection.features import FrontEndSettings

MODEL_FORMAT = 2
LONGEST_MEDIAN = 31
HOLD_ODDS = 6.0
STORED_MIN_COSINE = "bar"  # the key of a taught class's `min_cosine` in a model file
Activation = Literal["none", "sigmoid", "softmax"]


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


@dataclass(frozen=True, kw_only=True)
class _Member:
    """What every kind of member has. Its graphs and arrays are those whose names start with `prefix`."""

    prefix: str
    front_end: FrontEndSettings
    classes: tuple[str, ...]
    frames_per_score: int
    weight: float = 1.0  # in fusion
    class_weights: tuple[float, ...] = ()  # in fusion: factors on weight, by class

    @property
    def score_seconds(self) -> float:
        return self.frames_per_score * self.front_end.frame_seconds

    @property
    def weights_by_label(self) -> dict[str, float]:
        factors = self.class_weights or (1.0,) * len(self.classes)
        return {label: self.weight * factor for label, factor in zip(self.classes, factors, strict=True)}

    def only(self, labels: Collection[str]) -> Self:
        """The same member, without those of its other classes that it need not score."""
        return self


@dataclass(frozen=True, kw_only=True)
class TrainedMember(_Member):
    """A network that `streamsed train` made."""

    kind: Literal["windowed", "streaming"]
    frames_per_step: int  # the graphs take whole steps of feature frames
    span_steps: int  # a window, or the cell after which a streaming network's attention is refreshed
    median_lengths: tuple[int, ...]  # by class, in score frames; odd
    median_ahead: int  # the most score frames that a median looks ahead
    weak_mask: bool = False
    whole_clips: bool = False  # as on DESED: short windows are filled with silence, and files take no overlap
    hold_odds: tuple[float, ...] = ()  # of a streaming member, by class; at 1, nothing is held
    lookahead_steps: int = 0
    first_attention: tuple[float, ...] = ()
    biases: tuple[float, ...] = ()  # in fusion, by class
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def span_seconds(self) -> float:
        return self.span_steps * self.frames_per_step * self.front_end.frame_seconds

    @property
    def further_classes(self) -> tuple[str, ...]:
        """Those that its recipe has on by default only if they are good."""
        return tuple(self.training.get("recipe", {}).get("further_classes", ()))

    @property
    def scores_per_step(self) -> int:
        return self.frames_per_step // self.frames_per_score

    def unsmoothed(self) -> Self:
        return replace(self, median_lengths=(1,) * len(self.classes), hold_odds=(1.0,) * len(self.hold_odds))


@dataclass(frozen=True)
class Signature:
    """How an imported graph is called."""

    runtime: Literal["onnx", "litert"]
    input: str
    input_shape: tuple[int, ...]  # of one window; -1 stands for a batch axis
    scores: str
    activation: Activation = "none"  # what makes probabilities of its scores
    embedding: str | None = None
    embedding_units: int = 0
    frame_scores: str | None = None  # the output of our head, where one was added

    @property
    def window_samples(self) -> int:
        return abs(math.prod(self.input_shape))


@dataclass(frozen=True)
class Origin:
    """Where an imported tagger came from."""

    source: str
    sha256: str
    licence: str


@dataclass(frozen=True, kw_only=True)
class ImportedMember(_Member):
    """Someone else's tagger, which gives one score for each window.

    It has a front end of its own in its graph. `front_end` is at its sample rate, and only follows the sound's level.
    """

    kind: Literal["imported"] = "imported"
    signature: Signature
    origin: Origin
    names: tuple[str, ...]  # its own, for its outputs
    outputs: tuple[tuple[int, ...], ...]  # by class: those whose highest score the class takes
    hop_frames: int  # score frames between windows
    lookahead_frames: int  # how far the last window that scores a hop's frames reaches beyond them
    cued: bool = False  # the member before it is a streaming one, whose early scores tell it when to run
    head_classes: tuple[str, ...] = ()  # those that our head scores, frame by frame

    @property
    def span_seconds(self) -> float:
        return self.signature.window_samples / self.front_end.sample_rate

    def only(self, labels: Collection[str]) -> Self:
        kept = [place for place, label in enumerate(self.classes) if label in labels]
        return replace(
            self,
            classes=tuple(self.classes[place] for place in kept),
            outputs=tuple(self.outputs[place] for place in kept),
            class_weights=self.class_weights and tuple(self.class_weights[place] for place in kept),
        )


Member = TrainedMember | ImportedMember


def without_biases(member: Member) -> Member:
    return replace(member, biases=()) if isinstance(member, TrainedMember) else member


@dataclass(frozen=True)
class TaughtClass:
    """A class that is scored from a member's embedding. A member's own class of that name gives way to it."""

    label: str
    member: int  # the same for all of a model's taught classes
    direction: tuple[float, ...]
    min_cosine: float  # the cosine with `direction` that scores 0.5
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
    taught: tuple[TaughtClass, ...] = ()
    corrected: dict[str, int] = field(default_factory=dict)  # by class: how many false alarms it holds back
    format: int = MODEL_FORMAT

    @property
    def on_by_default(self) -> tuple[str, ...]:
        off = set(self.off_by_default)
        return tuple(label for label in self.classes if label not in off)

    @property
    def finest_member(self) -> Member:
        """Its frames are the model's."""
        return min(self.members, key=lambda member: member.score_seconds)

    @property
    def trained_members(self) -> list[TrainedMember]:
        return [member for member in self.members if isinstance(member, TrainedMember)]

    @property
    def imported_members(self) -> list[ImportedMember]:
        return [member for member in self.members if isinstance(member, ImportedMember)]


def member_card(card: Card, number: int) -> Card:
    """That of a model which gives the scores of one member, as that member does beside the others.

    The member comes last. A tagger keeps the network that cues it, with classes of other names that are off.
    """
    member = without_biases(card.members[number])
    members, off = [member], tuple[str, ...]()
    if isinstance(member, ImportedMember) and member.cued:
        off = tuple(f"cue/{label}" for label in card.members[number - 1].classes)
        members.insert(0, replace(card.members[number - 1], classes=off))
    classes = (*member.classes, *off)
    return Card(card.name, classes, tuple(members), dict.fromkeys(classes, DecoderSettings()), off_by_default=off)


def _with_tuples(plain: dict[str, Any], **built: object) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in (plain | built).items()}


def _member_from(plain: dict[str, Any]) -> Member:
    fields = _with_tuples(plain, front_end=FrontEndSettings(**plain["front_end"]))
    if plain["kind"] != "imported":
        return TrainedMember(**fields)
    signature, origin = Signature(**_with_tuples(plain["signature"])), Origin(**plain["origin"])
    outputs = tuple(map(tuple, plain["outputs"]))
    return ImportedMember(**_with_tuples(fields, signature=signature, origin=origin, outputs=outputs))


def _rename_key(fields: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in fields.items()}


def card_to_plain(card: Card) -> dict[str, Any]:
    """As a model file stores it, in JSON."""
    plain = asdict(card)
    return plain | {"taught": [_rename_key(each, "min_cosine", STORED_MIN_COSINE) for each in plain["taught"]]}


def card_from(plain: dict[str, Any]) -> Card:
    """The inverse of `card_to_plain`, after a trip through JSON."""
    members = tuple(map(_member_from, plain["members"]))
    decoder = {label: DecoderSettings(**plain["decoder"][label]) for label in plain["classes"]}
    taught = tuple(
        TaughtClass(**_with_tuples(_rename_key(each, STORED_MIN_COSINE, "min_cosine")))
        for each in plain.get("taught", ())
    )
    return Card(**_with_tuples(plain, members=members, decoder=decoder, taught=taught))
