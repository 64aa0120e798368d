"""A 3x3 convolution by Winograd's minimal filtering (Lavin and Gray, 2016): a quarter of the multiplications."""

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.training.export.graph import Graph, Map

POINTS_BY_TILE = {2: (0, 1, -1), 4: (0, 1, -1, 0.5, -2)}
FEWEST_CHANNELS = 32  # below this, the transforms cost more than they save


def _transforms(tile: int) -> tuple[Doubles, Doubles, Doubles]:
    """For the input, the kernel and the output: Toom-Cook evaluation at the points and at infinity, transposed."""

    def evaluation(terms: int) -> Doubles:
        return np.vstack([np.vander(POINTS_BY_TILE[tile], terms, increasing=True), np.eye(terms)[-1:]])

    return np.linalg.inv(evaluation(tile + 2)).T.astype(np.float64), evaluation(3), evaluation(tile).T


def tile_for(x: Map) -> tuple[int, int] | None:
    """The frames and bands that one tile gives, where this way pays. `x` is already padded in time."""
    if x.frames is None or x.channels < FEWEST_CHANNELS or (x.frames - 2) % 4 or x.bands % 2:
        return None
    return 4, 2 if x.bands % 4 else 4


def convolve_in_tiles(graph: Graph, x: Map, kernel: Floats, tile: tuple[int, int]) -> Map:
    """`kernel` is (3, 3, inputs, outputs)."""
    assert x.frames is not None
    frames, width, outputs = x.frames - 2, x.bands + 2, kernel.shape[3]
    to_points, kernel_to_points, from_points = map(np.kron, _transforms(tile[0]), _transforms(tile[1]))
    within = np.add.outer(np.arange(tile[0] + 2) * width, np.arange(tile[1] + 2)).ravel()
    corners = np.add.outer(np.arange(0, frames, tile[0]) * width, np.arange(0, x.bands, tile[1]))
    flat = graph("Reshape", graph("Pad", x.name, [0, 0, 1, 0] * 2), [0, -1, x.channels])
    tiles = graph("Reshape", graph("Gather", flat, np.add.outer(within, corners), axis=1), [0, 0, -1])
    seen = graph("Reshape", graph("MatMul", to_points, tiles), [0, 0, -1, x.channels])
    # The transformed kernel is four times as large, so the file holds the plain one and ONNX Runtime folds this.
    weights = graph("Reshape", graph("MatMul", kernel_to_points, kernel.reshape(9, -1)), [-1, x.channels, outputs])
    products = graph("Reshape", graph("MatMul", seen, weights), [0, 0, -1])
    by_tile = graph("Reshape", graph("MatMul", from_points, products), [0, *tile, *corners.shape, outputs])
    in_order = graph("Transpose", by_tile, perm=[0, 3, 1, 4, 2, 5])
    return Map(graph("Reshape", in_order, [0, frames, x.bands, outputs]), frames, x.bands, outputs)
