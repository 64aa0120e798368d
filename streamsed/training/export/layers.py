"""Each layer as ONNX nodes, with its batch norm folded into the weights before it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import nn

from streamsed.arrays import Floats
from streamsed.training.export.graph import Graph, Map
from streamsed.training.export.timeline import CarryNodes, TimelineNodes
from streamsed.training.networks import scaling
from streamsed.training.networks.convolution import Convolution
from streamsed.training.networks.crnn import Block
from streamsed.training.networks.dynamic import DynamicBranch, Encoder, KernelAttention

Affine = tuple[Floats, Floats]  # a scale and a shift for each channel
DynamicNodes = Callable[[DynamicBranch, Map, Floats], Map]  # a branch, its input and its folded kernels


def array(weights: torch.Tensor) -> Floats:
    return weights.detach().cpu().numpy()


def _affine(norm: nn.BatchNorm2d) -> Affine:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return array(scale), array(norm.bias - scale * norm.running_mean)


def dense(graph: Graph, layer: nn.Conv2d | nn.Linear, x: Map, affine: Affine | None = None, relu: bool = False) -> Map:
    """`x` holds what the layer sees at each place: patches, or plain channels for a 1x1 kernel."""
    weights = array(layer.weight.movedim(1, -1).flatten(1).T)
    bias = np.zeros(weights.shape[1], np.float32) if layer.bias is None else array(layer.bias)
    if affine:
        weights, bias = weights * affine[0], bias * affine[0] + affine[1]
    return graph.linear(x, weights, bias, relu)


def seen_by(layer: Convolution, x: Map, timeline: TimelineNodes) -> Map:
    return timeline.graph.patches(timeline.pad(layer, x, 1, layer.stride[0]), (3, 3), layer.stride)


def contrast_planes(x: Map, timeline: TimelineNodes) -> Map:
    graph = timeline.graph
    power = graph("Exp", x.name)
    mean = graph("ReduceMean", power, [2])
    floored = graph("Add", power, graph("Mul", mean, scaling.DEPTH))
    shape = graph("Log", graph("Div", floored, graph("Mul", mean, np.exp(scaling.SHAPE_CENTRE))))
    magnitude = graph("Sqrt", floored)
    background = timeline.background("background", x.named(graph("Reciprocal", magnitude)))
    rise = graph("Tanh", graph("Mul", graph("Log", graph("Mul", magnitude, background)), 2 / scaling.RISE_SPREAD))
    planes = [graph("Mul", shape, 1 / scaling.SHAPE_SPREAD), graph("Mul", rise, scaling.RISE_GAIN)]
    return replace(x, name=graph.join(planes, axis=3), channels=2 * x.channels)


def minmax_plane(graph: Graph, x: Map) -> Map:
    lowest, highest = graph("ReduceMin", x.name, [1]), graph("ReduceMax", x.name, [1])
    spread = graph("Add", graph("Sub", highest, lowest), scaling.MINMAX_EPSILON)
    return x.named(graph("Div", graph("Sub", x.name, lowest), spread))


def kernel_attention(layer: KernelAttention, x: Map, timeline: TimelineNodes, cell_frames: int) -> Map:
    """(batch, cells, bands, kernels). A cell has `cell_frames` frames of the block's output."""
    graph, pooling = timeline.graph, layer.pooling
    stride = pooling.stride
    patches: dict[str, Map] = {}

    def encoded(encoder: nn.Module, seen: Map) -> Map:
        assert isinstance(encoder, Encoder)
        if seen.name not in patches:
            patches[seen.name] = seen_by(encoder.convolution, seen, timeline)
        hidden = dense(graph, encoder.convolution.layer, patches[seen.name], _affine(encoder.norm), relu=True)
        return dense(graph, encoder.expand, hidden)

    on_grid = x if stride == (1, 1) else graph.patches(x, (1, 1), stride)
    values = on_grid = on_grid.named(graph("Reshape", on_grid.name, [0, 0, 0, x.channels]))
    if pooling.saliency:
        values = on_grid.named(graph("Sigmoid", encoded(pooling.saliency, x).name))
    terms = [timeline.pool((pooling, "mean"), on_grid, None, cell_frames)] if pooling.with_mean else []
    for term, encoder in pooling.attention.items():
        seen = x if term == "time" else x.named(graph("Abs", graph("Sub", x.name, timeline.previous(pooling, x))))
        terms.append(timeline.pool((pooling, term), values, encoded(encoder, seen), cell_frames))
    pooled = terms[0].named(graph.add([term.name for term in terms]))
    hidden = dense(graph, layer.squeeze, graph.patches(pooled, (1, 3)), _affine(layer.norm), relu=True)
    cooling = np.full(layer.choose.out_channels, 1 / layer.temperature, np.float32)
    logits = dense(graph, layer.choose, hidden, (cooling, 0 * cooling))
    return logits.named(graph("Softmax", logits.name, axis=3))


def _share(graph: Graph, attention: Map, chosen: Sequence[int]) -> str:
    return attention.name if len(chosen) == attention.channels else graph("Gather", attention.name, chosen, axis=3)


def mix_then_convolve(
    branch: DynamicBranch, x: Map, kernels: Floats, attention: Map, timeline: TimelineNodes, cell_frames: int
) -> Map:
    """For long stretches: one kernel for each cell and band, used on all of that cell's frames."""
    graph, outputs = timeline.graph, kernels.shape[-1]
    cells = (-1, cell_frames) if isinstance(timeline, CarryNodes) else (1, -1)
    parts = []
    for dilation, chosen in branch.kernels_by_dilation.items():
        padded = timeline.pad((branch, dilation), x, dilation[0], branch.stride[0])
        patches = graph.patches(padded, (3, 3), branch.stride, dilation, cells)
        mixed = graph("MatMul", _share(graph, attention, chosen), kernels[chosen].reshape(len(chosen), -1))
        rows = graph("Reshape", patches.name, [0, 0, 0, 0, patches.channels])
        parts.append(graph("MatMul", rows, graph("Reshape", mixed, [0, 0, 0, patches.channels, outputs])))
    in_time_order = graph("Transpose", graph.add(parts), perm=[0, 1, 3, 2, 4])
    return replace(patches, name=graph("Reshape", in_time_order, [0, -1, patches.bands, outputs]), channels=outputs)


def convolve_then_mix(branch: DynamicBranch, x: Map, kernels: Floats, attention: Map, timeline: CarryNodes) -> Map:
    """For a single step, where making the mixed kernels would cost more than using them."""
    graph, outputs = timeline.graph, kernels.shape[-1]
    parts = []
    for dilation, chosen in branch.kernels_by_dilation.items():
        padded = timeline.pad((branch, dilation), x, dilation[0], branch.stride[0])
        patches = graph.patches(padded, (3, 3), branch.stride, dilation)
        every = graph.linear(patches, np.moveaxis(kernels[chosen], 0, 3).reshape(patches.channels, -1))
        by_kernel = graph("Reshape", every.name, [0, 0, 0, len(chosen), outputs])
        parts.append(graph("MatMul", graph("Unsqueeze", _share(graph, attention, chosen), [3]), by_kernel))
    return replace(patches, name=graph("Squeeze", graph.add(parts), [3]), channels=outputs)


def block_nodes(block: Block, x: Map, timeline: TimelineNodes, dynamic: DynamicNodes) -> Map:
    graph = timeline.graph
    scale, shift = _affine(block.norm)
    fused_relu = not block.gate and not block.branches
    parts, done = [], 0
    if block.static:
        done = block.static.layer.out_channels
        affine = scale[:done], shift[:done]
        parts.append(dense(graph, block.static.layer, seen_by(block.static, x, timeline), affine, fused_relu))
    for branch in cast("Iterable[DynamicBranch]", block.branches):
        own = slice(done, done := done + branch.kernels.shape[-1])
        part = dynamic(branch, x, array(branch.kernels) * scale[own])
        parts.append(part.named(graph("Add", part.name, shift[own])))
    y = replace(parts[0], name=graph.join([part.name for part in parts], axis=3), channels=done)
    if block.gate:
        y = y.named(graph("Mul", y.name, graph("Sigmoid", dense(graph, block.gate, y).name)))
    elif not fused_relu:
        y = y.named(graph("Relu", y.name))
    return y if block.pool == (1, 1) else _average_pool(graph, y, *block.pool)


def _average_pool(graph: Graph, x: Map, frames: int, bands: int) -> Map:
    kept = x.bands // bands
    whole = graph.cut(x.name, 2, 0, kept * bands) if x.bands % bands else x.name
    pooled = graph("ReduceMean", graph("Reshape", whole, [0, -1, frames, kept, bands, x.channels]), [2, 4], keepdims=0)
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
