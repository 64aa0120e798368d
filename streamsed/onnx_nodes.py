"""Writes ONNX graphs node by node, for exported networks and imported taggers alike."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

OPSET = 18
IR_VERSION = 9
END = 2**62
Operand = str | ArrayLike


class NodeWriter:
    """One of the graphs in a model file. Every name in it starts with `prefix`, but for weights, which are shared."""

    def __init__(self, prefix: str, weights: dict[str, onnx.TensorProto]) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._weights = weights
        self._names = 0

    def fresh_name(self) -> str:
        self._names += 1
        return f"{self.prefix}{self._names}"

    def constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = "w" + hashlib.sha256(repr((array.shape, array.dtype)).encode() + array.tobytes()).hexdigest()[:12]
        self._weights.setdefault(name, numpy_helper.from_array(array, name))
        return name

    def node(self, kind: str, operands: Sequence[Operand], outputs: Sequence[str], **attributes: Any) -> None:
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, names, outputs, self.fresh_name(), **attributes))

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        self.node(kind, operands, [output := self.fresh_name()], **attributes)
        return output

    def input(self, name: str, *shape: int | str) -> str:
        self.inputs.append(self._declared(name, shape))
        return self.prefix + name

    def output(self, name: str, value: str, *shape: int | str) -> None:
        self.node("Identity", [value], [self.prefix + name])
        self.outputs.append(self._declared(name, shape))

    def _declared(self, name: str, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
        sizes = [self.prefix + size if isinstance(size, str) else size for size in ("batch", *shape)]
        return helper.make_tensor_value_info(self.prefix + name, onnx.TensorProto.FLOAT, sizes)

    def cut(self, value: str, axis: int, start: int, stop: int = END) -> str:
        return self("Slice", value, [start], [stop], [axis])

    def join(self, values: Sequence[str], axis: int) -> str:
        return self("Concat", *values, axis=axis) if len(values) > 1 else values[0]

    def add(self, values: Sequence[str]) -> str:
        return self("Sum", *values) if len(values) > 1 else values[0]


def assemble(graphs: Sequence[NodeWriter], weights: dict[str, onnx.TensorProto], name: str) -> onnx.ModelProto:
    """The graphs side by side, as one valid ONNX model."""
    whole = helper.make_graph(
        [node for graph in graphs for node in graph.nodes],
        name,
        [value for graph in graphs for value in graph.inputs],
        [value for graph in graphs for value in graph.outputs],
        list(weights.values()),
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(whole, producer_name="streamsed", opset_imports=opsets, ir_version=IR_VERSION)
