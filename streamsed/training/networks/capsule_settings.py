"""What a recipe may say about a capsule network. The defaults are the baseline's for TUT-SED's home scene."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from streamsed.training.strict import Strict


class CapsuleSettings(Strict):
    kind: Literal["capsules"]
    scaling: Literal["zscore", "contrast"] = "zscore"
    channels: tuple[PositiveInt, ...] = Field((32, 32, 8), min_length=1)
    kernel: PositiveInt = 6
    band_pools: tuple[PositiveInt, ...] = (4, 3, 2)
    time_pools: tuple[PositiveInt, ...] = ()  # of the first blocks; the paper has none
    primary_kernel: PositiveInt = 4
    primary_capsules: PositiveInt = 8  # for each band that is left
    primary_size: PositiveInt = 9
    class_size: PositiveInt = 11
    rounds: PositiveInt = 3
    damping: float | None = Field(None, gt=0, lt=1)  # the share of the routing logits that a round keeps; None adds up
    dropout: float = Field(0.2, ge=0, lt=1)
    norm_momentum: float = Field(0.01, gt=0, le=1)
    kernel_penalty: NonNegativeFloat = 0.01  # on the sum of the blocks' squared weights

    causal: ClassVar[None] = None
    scores_per_step: ClassVar[int] = 1

    @property
    def pools(self) -> list[tuple[int, int]]:
        return list(zip(self.time_pools + (1,) * len(self.band_pools), self.band_pools, strict=False))

    @property
    def frames_per_step(self) -> int:
        return math.prod(self.time_pools)

    @property
    def frames_per_score(self) -> int:
        return self.frames_per_step

    @property
    def cell_frames(self) -> int:
        return self.frames_per_step

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.time_pools) <= len(self.band_pools) == len(self.channels):
            raise ValueError("band_pools needs a number for each of `channels`, and time_pools can have no more")
        return self
