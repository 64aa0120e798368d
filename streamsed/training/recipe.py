"""A recipe: everything that decides what a training run makes."""

from fractions import Fraction
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from streamsed.detection.card import DecoderSettings
from streamsed.detection.features import FrontEndSettings
from streamsed.training.data.settings import (
    SLOT_FRAMES,
    BankSettings,
    DesedSettings,
    MixtureSettings,
    OwnSettings,
    TutSettings,
)
from streamsed.training.networks.capsule_settings import CapsuleSettings
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.strict import Strict
from streamsed.tuning.targets import Targets


class OptimiserSettings(Strict):
    kind: Literal["muon", "adam", "adadelta"] = "muon"
    steps: PositiveInt | None = None  # in place of `epochs`, where both are given
    epochs: PositiveInt | None = None
    rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.0
    largest_gradient: PositiveFloat | None = 1.0
    warmup_steps: NonNegativeInt | None = 50  # None: the rate follows the ramp
    ramp_share: float = Field(0.25, ge=0, le=1)  # the first part of the run, over which the mean teacher gains its say
    static_share: float = Field(0.0, ge=0, lt=1)  # the first part of the run, in which kernel attention is off
    decay_share: float = Field(0.6, ge=0, le=1)  # the last part of the run, in which the rate falls to zero
    epoch_decay: float = Field(1.0, gt=0, le=1)  # a factor on the rate after each epoch
    patience: PositiveInt | None = None  # the run ends after this many validations without a better one
    mixed_precision: bool = True  # where the processor has bfloat16
    # A second, gentler cycle ends the run, and takes in the held-out collections.
    last_cycle_share: Fraction = Field(Fraction(0), ge=0, lt=1)

    def main_steps(self, steps: int) -> int:
        return steps - int(self.last_cycle_share * steps)


class DistillationSettings(Strict):
    model: str
    weight: PositiveFloat = 3.0
    share: float = Field(1.0, gt=0, le=1)  # the last part of the run, in which it applies


class PretrainedSettings(Strict):
    model: str  # one that `streamsed import` made
    weight: NonNegativeFloat = 1.0
    last_weight: NonNegativeFloat = 0.2  # to which it falls over the run, so that the classes have the last word


class Recipe(Strict):
    name: str
    description: str = ""
    licence: str = ""
    credits: str = ""
    classes: tuple[str, ...] = Field(min_length=1)
    further_classes: tuple[str, ...] = ()  # classes or other kinds of the bank that are on by default only if good
    off_by_default: tuple[str, ...] = ()  # further classes that stay off, however good
    notes: tuple[str, ...] = ()  # sentences for the model's card
    front_end: FrontEndSettings = FrontEndSettings()
    network: NetworkSettings | CapsuleSettings
    data: BankSettings | OwnSettings | DesedSettings | TutSettings = Field(discriminator="kind")
    optimiser: OptimiserSettings
    median_frames: Literal[1, 3, 5, 7, 9, 11] = 5  # of the scores, unless tuning sets a length for each class
    tuning: Targets | None = None  # None: an event is a run of scores above 0.5, as in the paper
    decoder: dict[str, DecoderSettings] = Field(default_factory=dict)  # for classes that tuning must leave alone
    start_from: str | None = None  # a model, whose weights are taken wherever their names and shapes fit
    distillation: DistillationSettings | None = None
    pretrained: PretrainedSettings | None = None  # a teacher, whose embeddings the network learns to predict
    reference_clips: NonNegativeInt = 0  # of a bank's training clips, whose prints the model keeps for `teach`
    seed: NonNegativeInt = 0
    validate_every: PositiveInt | None = None  # steps; by default an epoch, or 1000 where there are none

    @property
    def published_classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.classes, *self.further_classes]))

    @property
    def clip_frames(self) -> int:
        unit = self.network.cell_frames
        return unit * max(1, round(self.data.clip_seconds / self.front_end.frame_seconds / unit))

    @property
    def score_seconds(self) -> float:
        return self.front_end.frame_seconds * self.network.frames_per_score

    @field_validator("network", mode="before")
    @classmethod
    def _by_kind(cls, plain: object) -> NetworkSettings | CapsuleSettings:
        """Chosen here, as a union would report the faults of both kinds."""
        kind = plain.get("kind") if isinstance(plain, dict) else getattr(plain, "kind", None)
        return (CapsuleSettings if kind == "capsules" else NetworkSettings).model_validate(plain)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(len({*names}) < len(names) for names in (self.classes, self.further_classes)):
            raise ValueError("a class is named twice")
        mixed, desed = isinstance(self.data, MixtureSettings), isinstance(self.data, DesedSettings)
        capsules = isinstance(self.network, CapsuleSettings)
        if not (self.optimiser.steps or (self.optimiser.epochs and not mixed)):
            raise ValueError("set optimiser.steps" if mixed else "set optimiser.steps or optimiser.epochs")
        if not mixed and capsules == desed:
            raise ValueError("DESED's recipes train a network of kind crnn, and TUT's one of kind capsules")
        if isinstance(self.data, MixtureSettings) and not {*self.data.scenes.implies.values()} <= {*self.classes}:
            raise ValueError("data.scenes.implies names something that is not among the classes")
        if self.further_classes and self.data.kind != "mixtures":
            raise ValueError("further_classes needs a sound bank")
        if not {*self.off_by_default} <= {*self.further_classes}:
            raise ValueError("off_by_default names something that is not among the further_classes")
        if self.pretrained and not (self.data.kind == "mixtures" and getattr(self.network, "projector_units", None)):
            raise ValueError("pretrained needs a sound bank, and a crnn with network.projector_units")
        if self.pretrained and self.network.causal and self.clip_frames % SLOT_FRAMES:
            raise ValueError(f"pretrained needs a streaming network's clips to be a multiple of {SLOT_FRAMES} frames")
        if self.distillation and not self.network.causal:
            raise ValueError("distillation is for a streaming network: take it out, or set network.causal")
        if desed and (self.network.causal or self.tuning):
            raise ValueError("DESED recipes train windowed networks and tune nothing: take out `causal` and `tuning`")
        return self
