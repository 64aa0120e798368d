"""The graphs of a member: one if it is windowed, three if streaming. docs/reference/model-file.md lists them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import onnx
from torch import nn

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEndSettings
from streamsed.training.export import dynamic, layers
from streamsed.training.export.graph import Graph, Map
from streamsed.training.export.timeline import CarryNodes, ClipNodes, TimelineNodes
from streamsed.training.networks.crnn import ATTENTION_FLOOR, ConvBlock, Crnn
from streamsed.training.networks.dynamic import DynamicBranch
from streamsed.training.networks.settings import BASIS_KERNELS

Branches = Sequence[DynamicBranch]
# As layers.DynamicNodes, given first how many frames of the block's output make a step.
BranchNodes = Callable[[int, Branches, Map, Sequence[Floats]], list[Map]]


class MemberGraphs:
    """`kept` picks the network's outputs that become classes: the rest served its training alone.

    A windowed network takes any number of frames, unless `frames` fixes it.
    """

    def __init__(
        self,
        network: Crnn,
        front_end: FrontEndSettings,
        kept: Sequence[int],
        prefix: str,
        frames: int | None,
    ) -> None:
        self._network, self._settings, self._front_end = network, network.settings, front_end
        self._kept, self._classes = kept, len(kept)
        self._prefix = prefix
        self._taps: list[tuple[Branches, Map, int]] = []  # the dynamic blocks, whose inputs the next refresh pools
        self.weights: dict[str, onnx.TensorProto] = {}
        if self._settings.causal:
            self.graphs = [self._step(), self._refresh(), self._block()]
        else:
            self.graphs = [self._window(self._graph("window"), frames)]

    def _graph(self, name: str) -> Graph:
        return Graph(f"{self._prefix}{name}/", self.weights)

    def _trunk(self, frames: int | None, timeline: TimelineNodes, branch_nodes: BranchNodes) -> Map:
        """Gives the embedding as an output, and returns the GRU's states."""
        graph, network = timeline.graph, self._network
        features = graph.input("features", self._front_end.channels, frames or "frames", self._front_end.bands)
        planes = layers.contrast_planes if self._settings.scaling == "contrast" else layers.minmax_plane
        x = planes(features, self._front_end, timeline, frames)
        if network.stem:
            (x,) = layers.convolutions([(network.stem, None)], x, timeline)
        per_step, maps = self._settings.frames_per_step, []
        for block, settings in zip(cast("Iterable[ConvBlock]", network.blocks), self._settings.blocks, strict=True):
            per_step //= settings.stride[0]
            x = layers.block_nodes(block, x, timeline, partial(branch_nodes, per_step))
            per_step //= settings.pool[0]
            maps.append(x)
        states = layers.gru_nodes(network.gru, x, timeline)
        parts = [*maps[-self._settings.embedded_blocks :], states]
        units = [part.bands * part.channels for part in parts]
        flat = [graph("Reshape", part.name, [0, -1, size]) for part, size in zip(parts, units, strict=True)]
        graph.output("embedding", graph.join(flat, axis=2), states.frames or "steps", sum(units))
        return states

    def _scores(self, graph: Graph, head: nn.Linear, x: Map) -> str:
        kept = np.add.outer(np.arange(self._settings.scores_per_step) * self._network.classes, self._kept)
        logits = graph.linear(x, layers.array(head.weight)[kept.ravel()].T, layers.array(head.bias)[kept.ravel()])
        return graph("Reshape", graph("Sigmoid", logits.name), [0, -1, self._classes])

    def _window(self, graph: Graph, frames: int | None) -> Graph:
        network, clip = self._network, ClipNodes(graph)

        def branch_nodes(_: int, branches: Branches, x: Map, kernels: Sequence[Floats]) -> list[Map]:
            each = zip(branches, kernels, dynamic.kernel_attention(branches, x, clip, 0), strict=True)
            return [dynamic.mix_then_convolve(branch, x, own, shares, clip, 0) for branch, own, shares in each]

        states = self._trunk(frames, clip, branch_nodes)
        strong = self._scores(graph, network.strong_head, states)
        logits = graph("Reshape", layers.dense(graph, network.attention_head, states).name, [0, -1, network.classes])
        attention = graph("Max", graph("Gather", graph("Softmax", logits, axis=2), self._kept, axis=2), ATTENTION_FLOOR)
        weighted = graph("ReduceSum", graph("Mul", strong, attention), [1], keepdims=0)
        graph.output("scores", strong, "scores", self._classes)
        graph.output("weak", graph("Div", weighted, graph("ReduceSum", attention, [1], keepdims=0)), self._classes)
        return graph

    def _carry(self, graph: Graph, name: str) -> CarryNodes:
        assert self._settings.causal
        return CarryNodes(graph, self._settings.causal, name)

    def _causal(self, frames: int | None, state: CarryNodes, branch_nodes: BranchNodes) -> None:
        graph, network, ahead = state.graph, self._network, state.settings.lookahead_steps
        present = self._trunk(frames, state, branch_nodes)
        recent = state.with_past(network.late, present, ahead)
        seen = replace(present, name=recent.name, channels=(ahead + 1) * present.channels)
        late = layers.dense(graph, network.late, seen if frames else graph.patches(recent, (ahead + 1, 1)), relu=True)
        both = [self._scores(graph, network.strong_head, late), self._scores(graph, network.early_head, present)]
        rows = self._settings.scores_per_step if frames else "scores"
        graph.output("scores", graph.join(both, axis=2), rows, 2 * self._classes)
        state.finish()

    def _step(self) -> Graph:
        graph = self._graph("step")
        state, used = self._carry(graph, "state"), 0

        def branch_nodes(per_step: int, branches: Branches, x: Map, kernels: Sequence[Floats]) -> list[Map]:
            nonlocal used
            self._taps.append((branches, x, per_step))
            bands, parts = -(-x.bands // branches[0].stride[1]), []
            for branch, own in zip(branches, kernels, strict=True):
                shares = graph.cut(graph.prefix + "attention", 2, used, used := used + bands)
                parts.append(dynamic.convolve_then_mix(branch, x, own, Map(shares, 1, bands, BASIS_KERNELS), state))
            return parts

        self._causal(self._settings.frames_per_step, state, branch_nodes)
        graph.input("attention", 1, used, BASIS_KERNELS)
        graph.output(
            "taps", graph.join([graph("Flatten", x.name) for _, x, _ in self._taps], 1), sum(self._tap_sizes())
        )
        return graph

    def _tap_sizes(self) -> list[int]:
        return [(x.frames or 0) * x.bands * x.channels for _, x, _ in self._taps]

    def _refresh(self) -> Graph:
        graph = self._graph("refresh")
        sums, sizes = self._carry(graph, "sums"), self._tap_sizes()
        steps = sums.settings.cell_steps
        taps, used, attention = graph.input("taps", steps, sum(sizes)), 0, []
        for (branches, x, per_step), size in zip(self._taps, sizes, strict=True):
            own = graph("Reshape", graph.cut(taps, 2, used, used := used + size), [0, -1, x.bands, x.channels])
            cell = replace(x, name=own, frames=(x.frames or 0) * steps)
            attention += dynamic.kernel_attention(branches, cell, sums, per_step * steps)
        self._give_next_attention(sums, attention)
        return graph

    def _block(self) -> Graph:
        graph = self._graph("block")
        state, sums, attention = self._carry(graph, "state"), self._carry(graph, "sums"), []

        def branch_nodes(per_step: int, branches: Branches, x: Map, kernels: Sequence[Floats]) -> list[Map]:
            frames = per_step * sums.settings.cell_steps
            attention.extend(found := dynamic.kernel_attention(branches, x, sums, frames))
            each = zip(branches, kernels, (one.named(graph.cut(one.name, 1, 0, -1)) for one in found), strict=True)
            return [dynamic.mix_then_convolve(branch, x, own, shares, state, frames) for branch, own, shares in each]

        self._causal(None, state, branch_nodes)
        self._give_next_attention(sums, attention)
        return graph

    @staticmethod
    def _give_next_attention(sums: CarryNodes, attention: list[Map]) -> None:
        graph = sums.graph
        last = graph.join([graph.cut(each.name, 1, -1) for each in attention], axis=2)
        graph.output("next_attention", last, 1, sum(each.bands for each in attention), BASIS_KERNELS)
        sums.finish()
