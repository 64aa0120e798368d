"""Names for the array types that cross module borders, and the search for runs of frames."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]


def find_runs(on: NDArray[np.bool], longest_gap: float = 0) -> Indices:
    """(runs, 2): the first frame and the stop of each run of true frames, across gaps of up to `longest_gap`."""
    runs = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs) or not longest_gap:
        return runs
    apart = runs[1:, 0] - runs[:-1, 1] > longest_gap
    return np.column_stack([runs[np.append(True, apart), 0], runs[np.append(apart, True), 1]])
