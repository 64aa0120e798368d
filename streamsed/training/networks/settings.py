"""What a recipe may say about a network."""

import math
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from streamsed.training.strict import Strict

BASIS_KERNELS = 4
Pair = tuple[PositiveInt, PositiveInt]  # time, frequency
Dilations = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]
Term = Literal["mean", "time", "velocity"]


class BlockSettings(Strict):
    channels: PositiveInt
    stride: tuple[Literal[1, 2], Literal[1, 2]] = (1, 1)
    pool: Pair = (1, 1)
    branches: tuple[Dilations, ...] = ()  # dynamic branches, by the dilation of each basis kernel
    branch_channels: PositiveInt | None = None  # by default the branches share all the channels

    @property
    def channels_per_branch(self) -> int:
        return self.branch_channels or self.channels // max(1, len(self.branches))

    @property
    def static_channels(self) -> int:
        return self.channels - len(self.branches) * self.channels_per_branch

    @model_validator(mode="after")
    def _branches_fit(self) -> Self:
        if self.static_channels < 0:
            raise ValueError("the branches have more channels than the block")
        return self


class CausalSettings(Strict):
    """A step is one frame of the GRU."""

    lookahead_steps: PositiveInt = 4
    cell_steps: PositiveInt = 16  # kernel attention is refreshed once per cell
    memory_steps: PositiveFloat = 125  # time constant of the attention pooling
    background_frames: PositiveFloat = 250  # time constant of the background, in feature frames
    late_units: PositiveInt = 128


class NetworkSettings(Strict):
    blocks: tuple[BlockSettings, ...] = Field(min_length=1)
    scaling: Literal["contrast", "minmax"] = "contrast"
    stem_channels: PositiveInt | None = None
    activation: Literal["relu", "gate"] = "relu"
    block_dropout: float = Field(0.0, ge=0, lt=1)
    norm_momentum: float = Field(0.1, gt=0, le=1)
    pooling_terms: tuple[Term, ...] = Field(("mean", "time", "velocity"), min_length=1)
    saliency: bool = True
    temperature: PositiveFloat = 45.0
    dilate_time: bool = False
    gru_units: PositiveInt = 256
    gru_layers: PositiveInt = 2
    head_dropout: float = Field(0.0, ge=0, lt=1)
    scores_per_step: PositiveInt = 1
    causal: CausalSettings | None = None

    @property
    def frames_per_step(self) -> int:
        return math.prod(block.stride[0] * block.pool[0] for block in self.blocks)

    @property
    def cell_frames(self) -> int:
        """The network takes a multiple of this many frames."""
        return self.frames_per_step * (self.causal.cell_steps if self.causal else 1)

    @property
    def frames_per_score(self) -> int:
        return self.frames_per_step // self.scores_per_step

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.frames_per_step % self.scores_per_step:
            raise ValueError(f"scores_per_step must divide the {self.frames_per_step} frames of a step")
        if self.causal and (self.dilate_time or self.scaling == "minmax"):
            raise ValueError("a causal network can have neither dilate_time nor minmax scaling")
        if self.causal and not any(block.branches for block in self.blocks):
            raise ValueError("a causal network needs a block with a dynamic branch")
        return self
