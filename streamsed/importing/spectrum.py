"""A real FFT's magnitudes as ONNX matrix products. ONNX Runtime's own DFT is slower, and has no CUDA kernel."""

import math

import numpy as np

from streamsed.onnx_nodes import NodeWriter


def magnitudes(graph: NodeWriter, frames: str, size: int) -> str:
    """(rows, size) samples to (rows, size // 2 + 1).

    It is one step of Cooley and Tukey's method, with size = outer * inner: a fifth of the work of a plain DFT.
    """
    outer = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    inner, bins = size // outer, size // 2 + 1
    kept = -(-bins // outer)  # bin = low + outer * high, and `high` stops here
    low, sample = np.arange(outer), np.arange(inner)
    first = np.exp(-2j * np.pi * np.outer(low, low) / outer)
    second = np.exp(-2j * np.pi * sample[:, None] * (low[:, None, None] + outer * np.arange(kept)) / size)
    # Real and imaginary parts lie side by side, so a complex product is a real one of twice the size.
    first_parts = np.stack([first.real, first.imag], axis=1).reshape(2 * outer, outer)
    second_parts = np.block([[second.real, second.imag], [-second.imag, second.real]])

    columns = graph("Transpose", graph("Reshape", frames, [-1, outer, inner]), perm=[1, 0, 2])
    mixed = graph("MatMul", first_parts, graph("Reshape", columns, [outer, -1]))
    by_low = graph("Transpose", graph("Reshape", mixed, [outer, 2, -1, inner]), perm=[0, 2, 1, 3])
    parts = graph("MatMul", graph("Reshape", by_low, [outer, -1, 2 * inner]), second_parts)
    # Real and imaginary squares are added by one more product, which costs less than slicing them apart.
    power = graph("MatMul", graph("Mul", parts, parts), np.tile(np.eye(kept), (2, 1)))
    by_bin = graph("Transpose", graph("Reshape", graph("Transpose", power, perm=[2, 0, 1]), [kept * outer, -1]))
    return graph("Sqrt", graph.cut(by_bin, 1, 0, bins))
