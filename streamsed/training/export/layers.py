"""Each layer as ONNX nodes, with its batch norm folded into the weights before it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEndSettings
from streamsed.training.export.graph import Graph, Map
from streamsed.training.export.timeline import CarryNodes, TimelineNodes
from streamsed.training.networks import scaling
from streamsed.training.networks.convolution import Convolution
from streamsed.training.networks.crnn import ConvBlock
from streamsed.training.networks.dynamic import DynamicBranch

FEW_BANDS = 8  # a live step has so few places on these that Conv is slow, unless it has x86's blocked kernels

Affine = tuple[Floats, Floats]  # a scale and a shift for each channel
# Writes a block's dynamic branches, given their input and their folded kernels.
DynamicNodes = Callable[[Sequence[DynamicBranch], Map, Sequence[Floats]], list[Map]]


def array(weights: torch.Tensor) -> Floats:
    return weights.detach().cpu().numpy()


def norm_affine(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> Affine:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return array(scale), array(norm.bias - scale * norm.running_mean)


def _folded(layer: nn.Conv2d | nn.Linear, affine: Affine | None) -> tuple[Floats, Floats]:
    """The weights as an (inputs, outputs) matrix, and the bias."""
    weights = array(layer.weight.movedim(1, -1).flatten(1).T)
    bias = np.zeros(weights.shape[1], np.float32) if layer.bias is None else array(layer.bias)
    return (weights * affine[0], bias * affine[0] + affine[1]) if affine else (weights, bias)


def dense(graph: Graph, layer: nn.Conv2d | nn.Linear, x: Map, affine: Affine | None = None, relu: bool = False) -> Map:
    """`x` holds what the layer sees at each place: patches, or plain channels for a 1x1 kernel."""
    return graph.linear(x, *_folded(layer, affine), relu)


def convolutions(
    layers: Sequence[tuple[Convolution, Affine | None]], x: Map, timeline: TimelineNodes, relu: bool = False
) -> list[Map]:
    """Layers that see the same input, as one wide convolution."""
    graph, first = timeline.graph, layers[0][0]
    folded = [_folded(each.layer, affine) for each, affine in layers]
    weights, bias = (np.concatenate(parts, axis=-1) for parts in zip(*folded, strict=True))
    padded = timeline.pad(first, x, 1, first.stride[0])
    if isinstance(timeline, CarryNodes) and x.bands <= FEW_BANDS:
        y = graph.linear(graph.patches(padded, (3, 3), first.stride), weights, bias, relu)
    else:
        y = graph.convolve(padded, weights.reshape(3, 3, x.channels, -1), bias, first.stride, relu)
    return graph.split(y, [each.layer.out_channels for each, _ in layers])


def contrast_planes(features: str, front_end: FrontEndSettings, timeline: TimelineNodes, frames: int | None) -> Map:
    """The bands stay innermost until the end, as ONNX Runtime is many times slower along an axis of length 1."""
    graph = timeline.graph
    power = graph("Exp", graph("Transpose", features, perm=[0, 2, 1, 3]))
    mean = graph("ReduceMean", power, [3])
    floored, level = graph("Log", graph("Add", power, graph("Mul", mean, scaling.DEPTH))), graph("Log", mean)
    shape = graph("Sub", floored, graph("Add", level, scaling.SHAPE_CENTRE))
    # The sigmoid is written out, as ONNX Runtime's own is too coarse near 0 to divide by.
    quiet = graph("Exp", graph("Mul", graph("Sub", scaling.FAINTEST, level), 2.0))
    heard = graph("Reciprocal", graph("Add", quiet, 1.0))
    weighted = graph.join([graph("Mul", floored, heard), heard], axis=3)
    means = timeline.background("background", Map(weighted, frames, front_end.channels, front_end.bands + 1))
    rise = graph("Sub", floored, graph("Div", graph.cut(means, 3, 0, -1), graph.cut(means, 3, -1)))
    squashed = graph("Tanh", graph("Mul", rise, 1 / scaling.RISE_SPREAD))
    planes = [graph("Mul", shape, 1 / scaling.SHAPE_SPREAD), graph("Mul", squashed, scaling.RISE_GAIN)]
    channels_last = graph("Transpose", graph.join(planes, axis=2), perm=[0, 1, 3, 2])
    return Map(channels_last, frames, front_end.bands, 2 * front_end.channels)


def minmax_plane(features: str, front_end: FrontEndSettings, timeline: TimelineNodes, frames: int | None) -> Map:
    graph = timeline.graph
    floored = graph("Max", features, graph("Sub", graph("ReduceMax", features, [1, 2, 3]), scaling.MINMAX_DEPTH))
    lowest, highest = graph("ReduceMin", floored, [2]), graph("ReduceMax", floored, [2])
    spread = graph("Add", graph("Sub", highest, lowest), scaling.MINMAX_EPSILON)
    channels_last = graph("Transpose", graph("Div", graph("Sub", floored, lowest), spread), perm=[0, 2, 3, 1])
    return Map(channels_last, frames, front_end.bands, front_end.channels)


def block_nodes(block: ConvBlock, x: Map, timeline: TimelineNodes, dynamic: DynamicNodes) -> Map:
    graph = timeline.graph
    scale, shift = norm_affine(block.norm)
    fused_relu = not block.gate and not block.branches
    parts, static = [], block.static.layer.out_channels if block.static else 0
    if block.static:
        parts += convolutions([(block.static, (scale[:static], shift[:static]))], x, timeline, fused_relu)
    if branches := block.branches.each():
        scales, shifts = np.split(scale[static:], len(branches)), np.split(shift[static:], len(branches))
        kernels = [array(branch.kernels) * own for branch, own in zip(branches, scales, strict=True)]
        parts += [
            part.named(graph("Add", part.name, own))
            for part, own in zip(dynamic(branches, x, kernels), shifts, strict=True)
        ]
    y = replace(parts[0], name=graph.join([part.name for part in parts], axis=3), channels=len(scale))
    if block.gate:
        y = y.named(graph("Mul", y.name, graph("Sigmoid", dense(graph, block.gate, y).name)))
    elif not fused_relu:
        y = y.named(graph("Relu", y.name))
    return y if block.pool == (1, 1) else _average_pool(graph, y, *block.pool)


def _average_pool(graph: Graph, x: Map, frames: int, bands: int) -> Map:
    kept = x.bands // bands
    whole = graph.cut(x.name, 2, 0, kept * bands) if x.bands % bands else x.name
    grid = graph("Reshape", whole, [0, -1, frames, kept, bands, x.channels])
    corners = [
        graph("Gather", graph("Gather", grid, band, axis=4), frame, axis=2) for frame, band in np.ndindex(frames, bands)
    ]
    pooled = graph("Mul", graph.add(corners), 1 / len(corners))
    return Map(pooled, None if x.frames is None else x.frames // frames, kept, x.channels)


def gru_nodes(gru: nn.GRU, x: Map, timeline: TimelineNodes) -> Map:
    graph, units = timeline.graph, gru.hidden_size
    directions = ("", "_reverse") if gru.bidirectional else ("",)

    def gates(name: str) -> Floats:
        """torch orders them reset, update, new; ONNX, update, reset, new."""
        by_direction = [array(getattr(gru, name + direction)) for direction in directions]
        return np.stack([np.concatenate([w[units : 2 * units], w[:units], w[2 * units :]]) for w in by_direction])

    def swap_batch_and_time(value: str, width: int) -> str:
        if x.frames == 1:
            return graph("Reshape", value, [1, -1, width])
        return graph("Transpose", graph("Reshape", value, [0, 0, width]), perm=[1, 0, 2])

    sequence = swap_batch_and_time(x.name, x.bands * x.channels)
    for layer in range(gru.num_layers):
        biases = np.concatenate([gates(f"bias_ih_l{layer}"), gates(f"bias_hh_l{layer}")], axis=1)
        start = ""
        if isinstance(timeline, CarryNodes):
            start = graph("Reshape", timeline.recall((gru, layer), units), [1, -1, units])
        states, last = graph.fresh_name(), graph.fresh_name()
        graph.node(
            "GRU",
            [sequence, gates(f"weight_ih_l{layer}"), gates(f"weight_hh_l{layer}"), biases, "", start],
            [states, last],
            hidden_size=units,
            linear_before_reset=1,
            direction="bidirectional" if gru.bidirectional else "forward",
        )
        if isinstance(timeline, CarryNodes):
            timeline.remember((gru, layer), last)
            sequence = graph("Squeeze", states, [1])
        else:
            sequence = graph("Reshape", graph("Transpose", states, perm=[0, 2, 1, 3]), [0, 0, 2 * units])
    width = units * len(directions)
    if x.frames == 1:
        return Map(graph("Reshape", sequence, [-1, 1, 1, width]), 1, 1, width)
    return Map(graph("Unsqueeze", swap_batch_and_time(sequence, width), [2]), x.frames, 1, width)
