"""Rewrites a windowed model's large matrix products in int8, with static scales, or in fp16."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import onnx
from onnx import numpy_helper

from streamsed.arrays import Floats
from streamsed.detection.model import Model
from streamsed.detection.session import graph_session
from streamsed.training.export.graph import Graph

FEWEST_WEIGHTS = 4096
LARGEST_WEIGHT = 63  # with 7 bits, the 16-bit sums of a CPU without VNNI cannot overflow
KEPT_PERCENT = 99.99  # of the values seen in calibration; the rest are clipped
MOVES = ("Reshape", "Gather")  # these give the same result before the narrowing as after, and are cheaper after


class _Rewrite:
    def __init__(self, model: Model) -> None:
        self.model, self.prefix = model, f"{model.card.members[0].prefix}window/"
        graph = model.proto.graph
        self.weights = {weights.name: weights for weights in graph.initializer}
        self.makers = {name: node for node in graph.node for name in node.output}
        self.products = [
            node for node in graph.node if node.op_type == "Gemm" and self._size(node.input[1]) >= FEWEST_WEIGHTS
        ]
        self.graph = Graph(f"{self.prefix}narrow/", self.weights)

    def _size(self, name: str) -> int:
        return int(np.prod(self.weights[name].dims))

    def source(self, name: str) -> str:
        while self.makers[name].op_type in MOVES:
            name = self.makers[name].input[0]
        return name

    def moved(self, name: str, narrow_source: str) -> str:
        """`name` again, made from the narrow form of its source."""
        node = self.makers[name]
        if node.op_type not in MOVES:
            return narrow_source
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        return self.graph(node.op_type, self.moved(node.input[0], narrow_source), *node.input[1:], **attributes)

    def in_int8(self, product: onnx.NodeProto, bounds: Mapping[str, Floats]) -> str:
        graph, source = self.graph, self.source(product.input[0])
        low, high = bounds[source]
        step = max(float(high - low), 1e-6) / 255
        zero = graph.constant(np.array(round(-low / step), np.uint8))
        rows = self.moved(product.input[0], graph("QuantizeLinear", source, step, zero))
        weights = numpy_helper.to_array(self.weights[product.input[1]])
        weight_steps = np.maximum(np.abs(weights).max(0), 1e-12) / LARGEST_WEIGHT
        sums = graph("MatMulInteger", rows, (weights / weight_steps).round().astype(np.int8), zero)
        return graph("Mul", graph("Cast", sums, to=onnx.TensorProto.FLOAT), step * weight_steps)

    def in_fp16(self, product: onnx.NodeProto) -> str:
        graph = self.graph
        rows = self.moved(product.input[0], graph("Cast", self.source(product.input[0]), to=onnx.TensorProto.FLOAT16))
        weights = numpy_helper.to_array(self.weights[product.input[1]]).astype(np.float16)
        return graph("Cast", graph("MatMul", rows, weights), to=onnx.TensorProto.FLOAT)

    def bounds(self, windows: Iterable[Floats]) -> dict[str, Floats]:
        """The least and the greatest that each product's input gets, with 0 between them."""
        sources = sorted({self.source(product.input[0]) for product in self.products})
        probe = onnx.ModelProto()
        probe.CopyFrom(self.model.proto)
        probe.graph.output.extend(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in sources
        )
        wanted = [name.removeprefix(self.prefix) for name in sources]
        run = graph_session(replace(self.model, proto=probe), self.prefix, wanted, "cpu", 1)
        percents = [100 - KEPT_PERCENT, KEPT_PERCENT]
        seen = np.array([[np.percentile(each, percents) for each in run(features=window[None])] for window in windows])
        return dict(
            zip(sources, np.column_stack([seen[..., 0].min(0, initial=0), seen[..., 1].max(0, initial=0)]), strict=True)
        )

    def apply(self, bounds: Mapping[str, Floats] | None) -> None:
        graph, nodes = self.model.proto.graph, self.graph.nodes
        narrowed = {product.name for product in self.products}
        for node in graph.node:
            if node.name in narrowed:
                result = self.in_fp16(node) if bounds is None else self.in_int8(node, bounds)
                self.graph.node("Add" if node.input[2:] else "Identity", [result, *node.input[2:]], node.output)
            else:
                nodes.append(node)
        needed, kept = {output.name for output in graph.output}, []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        stored = self.model.card.members[0].prefix  # the weights for further training
        weights = [each for name, each in self.weights.items() if name in needed or name.startswith(stored)]
        graph.CopyFrom(onnx.helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, weights))


def to_int8(model: Model, windows: Iterable[Floats]) -> None:
    """The scales are fixed from `windows` of features, so that no stream in a batch can change another's scores."""
    rewrite = _Rewrite(model)
    rewrite.apply(rewrite.bounds(windows))


def to_fp16(model: Model) -> None:
    _Rewrite(model).apply(None)
