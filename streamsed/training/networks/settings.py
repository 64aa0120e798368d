"""What a recipe may say about a network."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from streamsed.training.strict import Strict

BASIS_KERNELS = 4
Dilations = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]  # of a dynamic branch's basis kernels
UNDILATED = (1, 1, 1, 1)
Term = Literal["mean", "time", "velocity"]


class BlockShape(Strict):
    """Pairs are (time, frequency)."""

    widths: PositiveInt  # its channels, as a multiple of the network's width
    stride: tuple[Literal[1, 2], Literal[1, 2]] = (1, 1)
    pool: tuple[PositiveInt, PositiveInt] = (1, 1)
    dilated: bool = True  # False where there are too few bands left to dilate over


@dataclass(frozen=True)
class BlockSettings:
    channels: int
    stride: tuple[int, int]
    pool: tuple[int, int]
    branches: tuple[Dilations, ...]
    channels_per_branch: int

    @property
    def static_channels(self) -> int:
        return self.channels - len(self.branches) * self.channels_per_branch


class CausalSettings(Strict):
    """A step is one frame of the GRU."""

    lookahead_steps: PositiveInt = 4
    cell_steps: PositiveInt = 16  # kernel attention is refreshed once per cell
    memory_steps: PositiveFloat = 125  # time constant of the attention pooling
    background_frames: PositiveFloat = 500  # time constant of the background, in feature frames
    late_units: PositiveInt = 128


class NetworkSettings(Strict):
    kind: Literal["crnn"] = "crnn"
    width: PositiveInt
    shapes: tuple[BlockShape, ...] = Field(min_length=1)
    dynamic_blocks: tuple[PositiveInt, ...] = ()  # counted from 1
    branches: tuple[Dilations, ...] = Field((UNDILATED,), min_length=1)
    branch_share: Fraction = Fraction(1)  # of a block's channels, for each branch; the rest are static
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
    projector_units: PositiveInt | None = None  # of the hidden layer that predicts a pretrained teacher's embedding

    @property
    def blocks(self) -> list[BlockSettings]:
        blocks = []
        for number, shape in enumerate(self.shapes, 1):
            channels = shape.widths * self.width
            branches = self.branches if shape.dilated else (UNDILATED,) * len(self.branches)
            own = branches if number in self.dynamic_blocks else ()
            blocks.append(BlockSettings(channels, shape.stride, shape.pool, own, int(channels * self.branch_share)))
        return blocks

    @property
    def frames_per_step(self) -> int:
        return math.prod(shape.stride[0] * shape.pool[0] for shape in self.shapes)

    @property
    def embedded_blocks(self) -> int:
        """How many of the last blocks join the GRU in the embedding. They tell new sounds apart better than it does."""
        last = self.shapes[-1]
        return 2 if len(self.shapes) > 1 and last.stride[0] * last.pool[0] == 1 else 1

    @property
    def cell_frames(self) -> int:
        """The network takes a multiple of this many frames."""
        return self.frames_per_step * (self.causal.cell_steps if self.causal else 1)

    @property
    def frames_per_score(self) -> int:
        return self.frames_per_step // self.scores_per_step

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if max(self.dynamic_blocks, default=0) > len(self.shapes):
            raise ValueError(f"dynamic_blocks names a block past the last, which is {len(self.shapes)}")
        if any(
            block.branches and (block.static_channels < 0 or block.channels_per_branch < 1) for block in self.blocks
        ):
            raise ValueError("branch_share must give each branch a channel, and all of them no more than the block has")
        if self.frames_per_step % self.scores_per_step:
            raise ValueError(f"scores_per_step must divide the {self.frames_per_step} frames of a step")
        if self.causal and (self.dilate_time or self.scaling == "minmax" or not self.dynamic_blocks):
            raise ValueError("a causal network needs dynamic_blocks, and can have neither dilate_time nor minmax")
        return self
