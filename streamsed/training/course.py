"""What the loop needs from a way of training."""

from typing import Protocol

import numpy as np
from torch import Tensor

from streamsed.training.networks.crnn import Crnn


class Course(Protocol):
    outputs: list[str]  # what the network is taught to name: the recipe's classes, then any others
    steps_per_epoch: int | None  # None for data without an end

    def loss(self, networks: dict[str, Crnn], step: int, steps: int, random: np.random.Generator) -> Tensor:
        """`networks` has the "student", and the "teacher" if the recipe has one."""

    def validate(self, network: Crnn) -> float:
        """Higher is better. The weights that did best become the model."""
