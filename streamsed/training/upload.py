"""Copies arrays to the device that trains."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """Doubles become floats. A blocking copy would wait for all that a GPU has been given to do."""
    return torch.from_numpy(array.astype(np.float32) if array.dtype == float else array).to(device, non_blocking=True)
