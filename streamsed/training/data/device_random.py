"""Random numbers that are made on the device that uses them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from streamsed.training.upload import upload


class DeviceRandom:
    def __init__(self, random: np.random.Generator, device: torch.device) -> None:
        self.device = device
        self._generator = torch.Generator(device).manual_seed(int(random.integers(2**62)))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self._generator)

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).normal_(0, deviation, generator=self._generator)

    def integers(self, high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, generator=self._generator, device=self.device)

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def choice(self, values: Sequence[float], *shape: int) -> Tensor:
        return upload(np.array(values), self.device)[self.integers(len(values), *shape)]
