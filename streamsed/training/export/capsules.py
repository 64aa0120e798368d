"""A capsule network as a window graph, with its rounds of routing unrolled."""

from collections.abc import Iterable
from typing import cast

from streamsed.detection.features import FrontEndSettings
from streamsed.training.export.graph import Graph
from streamsed.training.export.layers import array, contrast_planes, norm_affine
from streamsed.training.export.timeline import ClipNodes
from streamsed.training.networks.capsules import SQUASH_EPSILON, CapsNet, CapsuleBlock, SameConvolution


def _convolved(graph: Graph, layer: SameConvolution, x: str) -> str:
    assert layer.bias is not None
    size = layer.kernel_size[0]
    return graph("Conv", x, array(layer.weight), array(layer.bias), pads=[(size - 1) // 2] * 2 + [size // 2] * 2)


def _squashed(graph: Graph, vectors: str) -> str:
    squared = graph("ReduceSum", graph("Mul", vectors, vectors), [1])
    below = graph("Mul", graph("Add", squared, 1.0), graph("Sqrt", graph("Add", squared, SQUASH_EPSILON)))
    return graph("Mul", vectors, graph("Div", squared, below))


def _routed(graph: Graph, votes: str, network: CapsNet) -> str:
    damping, logits = network.settings.damping, None
    capsules = _squashed(graph, graph("Mul", graph("ReduceSum", votes, [0], keepdims=0), 1 / (network.classes + 1)))
    for _ in range(network.settings.rounds - 1):
        agreement = graph("ReduceSum", graph("Mul", votes, capsules), [2])
        if damping is not None:
            agreement, logits = graph("Mul", agreement, 1 - damping), logits and graph("Mul", logits, damping)
        logits = graph("Add", logits, agreement) if logits else agreement
        weighted = graph("Mul", votes, graph("Softmax", logits, axis=1))
        capsules = _squashed(graph, graph("ReduceSum", weighted, [0], keepdims=0))
    return capsules


def _scaled(graph: Graph, network: CapsNet, front_end: FrontEndSettings) -> str:
    features = graph.input("features", front_end.channels, "frames", front_end.bands)
    if standardiser := network.standardiser:
        return graph("Div", graph("Sub", features, array(standardiser.mean)), array(standardiser.deviation))
    return graph("Transpose", contrast_planes(features, front_end, ClipNodes(graph), None).name, perm=[0, 3, 1, 2])


def capsule_window(graph: Graph, network: CapsNet, front_end: FrontEndSettings) -> Graph:
    settings, x = network.settings, _scaled(graph, network, front_end)
    for block in cast("Iterable[CapsuleBlock]", network.blocks):
        scale, shift = (each[:, None, None] for each in norm_affine(block.norm))
        x = graph("Add", graph("Mul", graph("Relu", _convolved(graph, block.convolution, x)), scale), shift)
        x = graph("MaxPool", x, kernel_shape=block.pool, strides=block.pool, ceil_mode=1)
    inputs, size = network.bands_left * settings.primary_capsules, settings.primary_size
    primary = graph("Transpose", _convolved(graph, network.primary, x), perm=[3, 1, 0, 2])
    scale, shift = (each[:, None] for each in norm_affine(network.primary_norm))
    primary = graph("Add", graph("Mul", _squashed(graph, graph("Reshape", primary, [inputs, size, -1])), scale), shift)
    votes = graph("MatMul", array(network.vote_matrices()), primary)
    capsules = _routed(graph, graph("Reshape", votes, [inputs, network.classes + 1, settings.class_size, -1]), network)
    lengths = graph.cut(graph("Sqrt", graph("ReduceSum", graph("Mul", capsules, capsules), [1], keepdims=0)), 0, 0, -1)
    shape = graph("Concat", graph("Shape", x, end=1), [-1, network.classes], axis=0)
    scores = graph("Reshape", graph("Transpose", lengths), shape)
    graph.output("scores", scores, "scores", network.classes)
    graph.output("weak", graph("ReduceMax", scores, [1], keepdims=0), network.classes)
    units = network.bands_left * settings.channels[-1]
    embedding = graph("Reshape", graph("Transpose", x, perm=[0, 2, 3, 1]), [0, 0, units])
    graph.output("embedding", embedding, "steps", units)
    return graph
