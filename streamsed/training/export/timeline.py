"""The timelines of networks/timeline.py, as ONNX nodes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import onnx

from streamsed.training.export.graph import Graph, Map
from streamsed.training.networks.settings import CausalSettings
from streamsed.training.networks.timeline import LOGIT_LIMIT, TINY

LARGEST_LOGIT = 70.0


def _longer(x: Map, name: str, frames: int) -> Map:
    return replace(x, name=name, frames=None if x.frames is None else x.frames + frames)


class ClipNodes:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def pad(self, key: Hashable, x: Map, reach: int, stride: int) -> Map:
        return _longer(x, self.graph("Pad", x.name, [0, reach, 0, 0] * 2), 2 * reach)

    def previous(self, key: Hashable, x: Map) -> str:
        return self.graph.join([self.graph.cut(x.name, 1, -1), self.graph.cut(x.name, 1, 0, -1)], axis=1)

    def pool(self, key: Hashable, x: Map, logits: Map | None, cell_frames: int) -> Map:
        graph = self.graph
        if logits is None:
            return replace(x, name=self._mean(x), frames=1)
        # Centred on the mean, as the maximum is slow to find. The bound only keeps the exponential finite.
        weights = x.named(graph("Exp", graph("Min", graph("Sub", logits.name, self._mean(logits)), LARGEST_LOGIT)))
        weighted = x.named(graph("Mul", x.name, weights.name))
        return replace(x, name=graph("Div", self._mean(weighted), self._mean(weights)), frames=1)

    def background(self, key: Hashable, x: Map) -> str:
        return self._mean(x)

    def _mean(self, x: Map) -> str:
        """As a matrix product, which is several times quicker than ReduceMean over an outer axis."""
        graph = self.graph
        ones = graph("Cast", graph("GreaterOrEqual", graph.count(x), 0), to=onnx.TensorProto.FLOAT)
        shares = graph("Reshape", graph("Div", ones, graph("ReduceSum", ones)), [1, -1])
        mean = graph("MatMul", shares, graph("Reshape", x.name, [0, 0, x.bands * x.channels]))
        return graph("Reshape", mean, [0, 1, x.bands, x.channels])


class CarryNodes:
    """All that is remembered goes in and out as one packed tensor, since each extra one slows every call."""

    def __init__(self, graph: Graph, settings: CausalSettings, name: str) -> None:
        self.graph, self.settings, self._name = graph, settings, name
        self._unpacked: dict[Hashable, tuple[str, int]] = {}
        self._next: dict[Hashable, str] = {}

    def recall(self, key: Hashable, *shape: int) -> str:
        self._unpacked[key] = (self.graph.fresh_name(), int(np.prod(shape)))
        return self.graph("Reshape", self._unpacked[key][0], [-1, *shape])

    def remember(self, key: Hashable, value: str) -> None:
        self._next[key] = value

    def finish(self) -> int:
        """Declares the packed input and output, and gives their size."""
        graph = self.graph
        names, sizes = zip(*self._unpacked.values(), strict=True)
        graph.node("Split", [graph.input(self._name, sum(sizes)), sizes], names, axis=1)
        graph.nodes.insert(0, graph.nodes.pop())
        flat = [graph("Reshape", self._next[key], [-1, size]) for key, (_, size) in self._unpacked.items()]
        graph.output(f"next_{self._name}", graph.join(flat, axis=1), sum(sizes))
        return int(sum(sizes))

    def with_past(self, key: Hashable, x: Map, frames: int) -> Map:
        joined = self.graph.join([self.recall(key, frames, x.bands, x.channels), x.name], axis=1)
        self.remember(key, x.name if x.frames == frames else self.graph.cut(joined, 1, -frames))
        return _longer(x, joined, frames)

    def pad(self, key: Hashable, x: Map, reach: int, stride: int) -> Map:
        return self.with_past(key, x, 2 * reach + 1 - stride)

    def previous(self, key: Hashable, x: Map) -> str:
        return self.graph.cut(self.with_past(key, x, 1).name, 1, 0, -1)

    def pool(self, key: Hashable, x: Map, logits: Map | None, cell_frames: int) -> Map:
        """One frame more than there are cells: the last is for the cell that comes next."""
        graph = self.graph

        def cell_sums(value: str) -> str:
            return graph(
                "ReduceSum", graph("Reshape", value, [0, -1, cell_frames, x.bands, x.channels]), [2], keepdims=0
            )

        if logits is None:
            totals = cell_sums(x.name)
            sums, weight_channels = graph("Pad", totals, [0] * 7 + [1], float(cell_frames)), 1
        else:
            weights = graph("Exp", graph("Clip", logits.name, -LOGIT_LIMIT, LOGIT_LIMIT))
            sums = graph.join([cell_sums(graph("Mul", x.name, weights)), cell_sums(weights)], axis=3)
            weight_channels = x.channels
        cells = None if x.frames is None else x.frames // cell_frames
        by_cell = Map(sums, cells, x.bands, x.channels + weight_channels)
        running = self._running_sum(key, by_cell, self.settings.memory_steps / self.settings.cell_steps)
        weight = graph("Add", graph.cut(running.name, 3, x.channels), TINY)
        return replace(
            running, name=graph("Div", graph.cut(running.name, 3, 0, x.channels), weight), channels=x.channels
        )

    def background(self, key: Hashable, x: Map) -> str:
        return self.graph.cut(self._running_sum(key, x, self.settings.background_frames).name, 1, 1)

    def _running_sum(self, key: Hashable, x: Map, time_constant: float) -> Map:
        graph = self.graph
        joined = _longer(x, graph.join([self.recall(key, 1, x.bands, x.channels), x.name], axis=1), 1)
        times = graph("Cast", graph.count(joined), to=onnx.TensorProto.FLOAT)
        growth = graph("Reshape", graph("Exp", graph("Div", times, float(time_constant))), [-1, 1, 1])
        running = graph("Div", graph("CumSum", graph("Mul", joined.name, growth), 1), growth)
        self.remember(key, graph.cut(running, 1, -1))
        return joined.named(running)


TimelineNodes = ClipNodes | CarryNodes
