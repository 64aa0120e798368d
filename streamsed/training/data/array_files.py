"""Writes an array that is larger than memory. Filling a mapped file would kill the process on a full disk."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats


def write_array(path: Path, shape: tuple[int, ...], parts: Iterable[Floats]) -> None:
    """As a .npy file of float32. The parts, end to end, make up the array."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for part in parts:
            file.write(part.astype("<f4", copy=False).tobytes())
