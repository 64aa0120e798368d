"""The dynamic layers as ONNX nodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamsed.arrays import Floats
from streamsed.training.export.graph import Graph, Map
from streamsed.training.export.layers import convolutions, dense, norm_affine
from streamsed.training.export.timeline import CarryNodes, TimelineNodes
from streamsed.training.networks.dynamic import DynamicBranch
from streamsed.training.networks.pooling import Encoder, TemporalPooling, encoders_by_input


def _encodings(poolings: Sequence[TemporalPooling], x: Map, timeline: TimelineNodes) -> dict[Encoder, Map]:
    """All the encoders of a block share two convolutions: one of the input, and one of its velocity."""
    graph = timeline.graph
    encodings: dict[Encoder, Map] = {}
    for name, encoders in encoders_by_input(poolings).items():
        seen = x if name == "input" else x.named(graph("Abs", graph("Sub", x.name, timeline.previous(poolings[0], x))))
        hidden = convolutions(
            [(each.convolution, norm_affine(each.norm)) for each in encoders], seen, timeline, relu=True
        )
        encodings |= {each: dense(graph, each.expand, own) for each, own in zip(encoders, hidden, strict=True)}
    return encodings


def kernel_attention(branches: Sequence[DynamicBranch], x: Map, timeline: TimelineNodes, cell_frames: int) -> list[Map]:
    """For each branch of a block, (batch, cells, bands, kernels). A cell is `cell_frames` of the block's output."""
    graph, stride = timeline.graph, branches[0].stride
    encodings = _encodings([branch.attention.pooling for branch in branches], x, timeline)
    on_grid = x if stride == (1, 1) else graph.patches(x, (1, 1), stride)
    on_grid = on_grid.named(graph("Reshape", on_grid.name, [0, 0, 0, x.channels]))
    with_mean = branches[0].attention.pooling.with_mean
    mean = [timeline.pool((branches[0], "mean"), on_grid, None, cell_frames)] if with_mean else []
    shares = []
    for layer in (branch.attention for branch in branches):
        saliency = layer.pooling.saliency
        values = on_grid.named(graph("Sigmoid", encodings[saliency].name)) if saliency else on_grid
        attended = layer.pooling.terms.values()
        terms = [*mean, *(timeline.pool(encoder, values, encodings[encoder], cell_frames) for encoder in attended)]
        pooled = terms[0].named(graph.add([term.name for term in terms]))
        hidden = dense(graph, layer.squeeze, graph.patches(pooled, (1, 3)), norm_affine(layer.norm), relu=True)
        cooling = np.full(layer.choose.out_channels, 1 / layer.temperature, np.float32)
        logits = dense(graph, layer.choose, hidden, (cooling, 0 * cooling))
        shares.append(logits.named(graph("Softmax", logits.name, axis=3)))
    return shares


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
