"""What the loop needs from a way of training."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from torch import Tensor

from streamsed.arrays import Floats
from streamsed.training.networks.base import Network


class Task(Protocol):
    outputs: list[str]  # what the network is taught to name: the recipe's classes, then any others
    steps_per_epoch: int | None  # None for data without an end

    def training_features(self) -> Iterator[Floats]:
        """Equally long clips, as the network gets them, to take statistics from."""

    def loss(self, networks: dict[str, Network], step: int, steps: int, random: np.random.Generator) -> Tensor:
        """`networks` has the "student", and the "teacher" if the recipe has one."""

    def validate(self, network: Network) -> float:
        """Higher is better. The weights that did best become the model."""
