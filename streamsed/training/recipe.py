"""A recipe: everything that decides what a training run makes."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from streamsed.detection.features import FrontEndSettings
from streamsed.training.data.settings import DesedSettings, MixtureSettings
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.strict import Strict
from streamsed.tuning.aims import Aims


class OptimiserSettings(Strict):
    kind: Literal["muon", "adam"] = "muon"
    steps: PositiveInt | None = None  # in place of `epochs`, where both are given
    epochs: PositiveInt | None = None
    rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.0
    largest_gradient: PositiveFloat | None = 1.0
    warmup_steps: NonNegativeInt | None = 50  # None: the rate follows the ramp
    ramp_share: float = Field(0.25, ge=0, le=1)  # the first part of the run, over which the mean teacher gains its say
    static_share: float = Field(0.0, ge=0, lt=1)  # the first part of the run, in which kernel attention is off
    decay_share: float = Field(0.6, ge=0, le=1)  # the last part of the run, in which the rate falls to zero
    mixed_precision: bool = True  # on a GPU with bfloat16


class Recipe(Strict):
    name: str
    description: str = ""
    licence: str = ""
    credits: str = ""
    classes: tuple[str, ...] = Field(min_length=1)
    front_end: FrontEndSettings = FrontEndSettings()
    network: NetworkSettings
    data: MixtureSettings | DesedSettings = Field(discriminator="kind")
    optimiser: OptimiserSettings
    median_frames: Literal[1, 3, 5, 7, 9, 11] = 5  # of the scores, unless tuning sets a length for each class
    tuning: Aims | None = None  # None: an event is a run of scores above 0.5, as in the paper
    start_from: str | None = None  # a model, whose weights are taken wherever their names and shapes fit
    seed: NonNegativeInt = 0
    validate_every: PositiveInt | None = None  # steps; by default an epoch, or 1000 where there are none

    @property
    def clip_frames(self) -> int:
        unit = self.network.cell_frames
        return unit * max(1, round(self.data.clip_seconds / self.front_end.frame_seconds / unit))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        desed = isinstance(self.data, DesedSettings)
        if not (self.optimiser.steps or (desed and self.optimiser.epochs)):
            raise ValueError(f"set optimiser.steps{' or optimiser.epochs' * desed}")
        if desed and (self.network.causal or self.tuning):
            raise ValueError("DESED recipes train windowed networks and tune nothing: take out `causal` and `tuning`")
        return self
