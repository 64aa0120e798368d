"""Writes layers as ONNX nodes. Maps are channels-last, so that mixed kernels apply as a Gather and a matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from streamsed.arrays import Floats
from streamsed.onnx_nodes import NodeWriter, Operand


@dataclass(frozen=True)
class Map:
    """A (batch, frames, bands, channels) tensor. `frames` is None where it is only known at run time."""

    name: str
    frames: int | None
    bands: int
    channels: int

    def named(self, name: str) -> "Map":
        return replace(self, name=name)


class Graph(NodeWriter):
    def split(self, x: Map, channels: Sequence[int]) -> list[Map]:
        if len(channels) == 1:
            return [x]
        self.node("Split", [x.name, channels], names := [self.fresh_name() for _ in channels], axis=3)
        return [replace(x, name=name, channels=count) for name, count in zip(names, channels, strict=True)]

    def count(self, x: Map, stop_short: int = 0, step: int = 1) -> Operand:
        """0, step, 2 step, ... up to `stop_short` before the number of frames."""
        if x.frames is not None:
            return np.arange(0, x.frames - stop_short, step)
        frames = self("Squeeze", self("Shape", x.name, start=1, end=2))
        return self("Range", 0, self("Sub", frames, stop_short), step)

    def linear(self, x: Map, weights: ArrayLike, bias: ArrayLike | None = None, relu: bool = False) -> Map:
        """`x.channels` may stand for several trailing axes, as in the result of `patches`."""
        outputs = np.shape(weights)[1]
        rows = self("Gemm", self("Reshape", x.name, [-1, x.channels]), weights, *([] if bias is None else [bias]))
        rows = self("Relu", rows) if relu else rows
        if x.frames is not None:
            shape: Operand = [-1, x.frames, x.bands, outputs]
        else:
            shape = self("Concat", self("Shape", x.name, end=1), [-1, x.bands, outputs], axis=0)
        return Map(self("Reshape", rows, shape), x.frames, x.bands, outputs)

    def convolve(self, x: Map, kernel: Floats, bias: Floats, stride: tuple[int, int], relu: bool) -> Map:
        """`kernel` is (3, 3, inputs, outputs), and `x` is already padded in time. ONNX Runtime fuses the transposes."""
        planes = self("Transpose", x.name, perm=[0, 3, 1, 2])
        y = self("Conv", planes, kernel.transpose(3, 2, 0, 1), bias, pads=[0, 1, 0, 1], strides=stride)
        y = self("Transpose", self("Relu", y) if relu else y, perm=[0, 2, 3, 1])
        frames = None if x.frames is None else len(range(0, x.frames - 2, stride[0]))
        return Map(y, frames, len(range(0, x.bands, stride[1])), len(bias))

    def patches(
        self,
        x: Map,
        size: tuple[int, int],
        stride: tuple[int, int] = (1, 1),
        dilation: tuple[int, int] = (1, 1),
        cells: tuple[int, int] | None = None,
    ) -> Map:
        """What a kernel sees at each place. `x` is already padded in time.

        With `cells`, a (count, frames each) pair of which one may be -1, axes are (batch, cell, band, frame, patch).
        """
        margin, span = dilation[1] * (size[1] // 2), dilation[0] * (size[0] - 1)
        width = x.bands + 2 * margin
        padded = self("Pad", x.name, [0, 0, margin, 0] * 2) if margin else x.name
        kernel = np.add.outer(np.arange(size[0]) * dilation[0] * width, np.arange(size[1]) * dilation[1]).ravel()
        by_band = np.add.outer(np.arange(0, x.bands, stride[1]), kernel)
        starts = self("Mul", self.count(x, span, stride[0]), width)
        if cells:
            places = self("Add", self("Reshape", starts, [cells[0], 1, cells[1], 1]), by_band[:, None])
        else:
            places = self("Add", self("Reshape", starts, [-1, 1, 1]), by_band)
        gathered = self("Gather", self("Reshape", padded, [0, -1, x.channels]), places, axis=1)
        frames = None if x.frames is None else len(range(0, x.frames - span, stride[0]))
        return Map(gathered, frames, len(by_band), len(kernel) * x.channels)
