"""Converts a TFLite graph to ONNX, with a batch axis added. It knows the operators that audio classifiers use.

Integer layers stay integer: they are written between QuantizeLinear and DequantizeLinear, which ONNX Runtime fuses.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import numpy_helper

from streamsed.importing.spectrum import magnitudes
from streamsed.onnx_nodes import NodeWriter, assemble

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {
    getattr(schema.TensorType, name.upper()): np.dtype(name)
    for name in ("float32", "float16", "int8", "uint8", "int32", "int64", "complex64")
}
LIMITS = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}
ACTIVATION_NAMES = {code: name for name, code in vars(schema.ActivationFunctionType).items() if name.isupper()}
UNARY = {
    "ABS": "Abs",
    "EXP": "Exp",
    "HARD_SWISH": "HardSwish",
    "LOG": "Log",
    "LOGISTIC": "Sigmoid",
    "SQRT": "Sqrt",
    "TANH": "Tanh",
}
BINARY = {"ADD": "Add", "DIV": "Div", "MAXIMUM": "Max", "MINIMUM": "Min", "MUL": "Mul", "POW": "Pow", "SUB": "Sub"}
REDUCTIONS = {"MEAN": "ReduceMean", "REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin", "SUM": "ReduceSum"}
POOLINGS = {"AVERAGE_POOL_2D": "AveragePool", "MAX_POOL_2D": "MaxPool"}
FINAL_OPERATORS = {"LOGISTIC", "SOFTMAX", "DEQUANTIZE"}
TO_CHANNELS_FIRST, TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class NotConvertibleError(Exception):
    """The graph has something that this converter does not know. Its message names that."""


@dataclass(frozen=True)
class _Value:
    """An ONNX tensor of shape (batch, ...), which holds a TFLite tensor's numbers in their order."""

    name: str
    shape: tuple[int, ...] | None  # after the first axis; None where it is not known
    grid: tuple[NDArray[Any], NDArray[Any]] | None = None  # the scale and zero point, if it holds integers


@dataclass(frozen=True)
class _Operator:
    kind: str
    inputs: list[int]
    output: int
    options: Any


class _Converter:
    def __init__(self, model: Any) -> None:
        self._model, self._source = model, model.subgraphs[0]
        self.weights: dict[str, onnx.TensorProto] = {}
        self.graph = NodeWriter("", self.weights)
        self._values: dict[int, _Value] = {}
        self._folded: dict[int, NDArray[Any]] = {}  # constants that an operator made
        self._fft_sizes: dict[int, int] = {}  # of complex tensors, whose values are still the FFT's input
        self._writers = self._writer_table()
        self._operators = [self._operator(each) for each in self._source.operators]
        self._rounded = {index for each in self._operators if each.kind not in FINAL_OPERATORS for index in each.inputs}

    def _writer_table(self) -> dict[str, Callable[[_Operator], None]]:
        return {
            **dict.fromkeys(["RESHAPE", "SQUEEZE", "EXPAND_DIMS"], self._reshape),
            **dict.fromkeys(["QUANTIZE", "DEQUANTIZE"], self._requantise),
            **dict.fromkeys(LIMITS, self._limit),
            **{name: partial(self._unary, kind=kind) for name, kind in UNARY.items()},
            **{name: partial(self._binary, kind=kind) for name, kind in BINARY.items()},
            **{name: partial(self._reduce, kind=kind) for name, kind in REDUCTIONS.items()},
            **{name: partial(self._pool, kind=kind) for name, kind in POOLINGS.items()},
            "SPLIT": partial(self._reshape, source=1),  # into one part, as no operator may have more outputs
            "SOFTMAX": self._softmax,
            "TRANSPOSE": self._transpose,
            "CONCATENATION": self._concatenate,
            "GATHER": self._gather,
            "PAD": self._pad,
            "STRIDED_SLICE": self._slice,
            "RFFT2D": self._fft,
            "COMPLEX_ABS": self._magnitudes,
            "FULLY_CONNECTED": self._dense,
            "CONV_2D": partial(self._convolve, order=[0, 3, 1, 2]),
            "DEPTHWISE_CONV_2D": partial(self._convolve, order=[3, 0, 1, 2]),
        }

    def _operator(self, operator: Any) -> _Operator:
        code = self._model.operatorCodes[operator.opcodeIndex]
        kind = OPERATOR_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "an unknown operator")
        if kind not in self._writers or len(operator.outputs) != 1:
            raise NotConvertibleError(kind)
        return _Operator(
            kind, [int(each) for each in operator.inputs], int(operator.outputs[0]), operator.builtinOptions
        )

    def convert(self, scores: int, taps: Sequence[int]) -> int:
        samples = int(self._source.inputs[0])
        size = math.prod(self._shape(samples))
        self._values[samples] = _Value(self.graph.input("samples", size), (size,))
        for operator in self._operators:
            self._writers[operator.kind](operator)
        dense = [each for each in self._operators if each.kind == "FULLY_CONNECTED"]
        outputs = {"scores": scores}
        if dense and self._shape(dense[-1].output)[-1] == self._shape(scores)[-1]:
            outputs["embedding"] = dense[-1].inputs[0]
        for name, index in outputs.items():
            shape = math.prod(self._shape(index)[:-1]), self._shape(index)[-1]
            self.graph.output(name, self._read(index, shape), *shape)
        for number, index in enumerate(taps):
            self.graph.output(f"tap{number}", self._read(index, self._shape(index)[1:]), *self._shape(index)[1:])
        return self._shape(outputs["embedding"])[-1] if "embedding" in outputs else 0

    def _shape(self, index: int) -> tuple[int, ...]:
        shape = self._source.tensors[index].shape
        return () if shape is None else tuple(map(int, shape))

    def _grid(self, index: int) -> tuple[NDArray[Any], NDArray[Any]] | None:
        own = self._source.tensors[index].quantization
        if own is None or own.scale is None or not len(own.scale):
            return None
        return np.array(own.scale, np.float32), np.array(own.zeroPoint)

    def _type(self, index: int) -> np.dtype[Any]:
        if self._source.tensors[index].type not in TYPES:
            raise NotConvertibleError("numbers of an unusual type")
        return TYPES[self._source.tensors[index].type]

    def _stored(self, index: int) -> NDArray[Any]:
        if index in self._folded:
            return self._folded[index]
        tensor = self._source.tensors[index]
        data = self._model.buffers[tensor.buffer].data
        if data is None or tensor.sparsity is not None:
            raise NotConvertibleError("weights or sizes that are not plain constants")
        return np.frombuffer(bytes(data), self._type(index)).reshape(self._shape(index))

    def _constant(self, index: int) -> NDArray[np.float32]:
        values, grid = self._stored(index), self._grid(index)
        if grid and index not in self._folded:
            axis = self._source.tensors[index].quantization.quantizedDimension if values.ndim > 1 else 0
            scale, zero = (each.reshape(-1, *[1] * (values.ndim - 1 - axis)) for each in grid)
            values = ((values - zero) * scale).reshape(values.shape)
        return values.astype(np.float32)

    def _kernel(self, index: int, order: Sequence[int], integer: bool) -> str:
        """Weights or biases, transposed so that their outputs come first."""
        grid = self._grid(index)
        if not (integer and grid):
            return self.graph.constant(self._constant(index).transpose(order))
        values, (scale, zero) = self._stored(index).transpose(order), grid
        shape = (-1,) if len(scale) > 1 else ()
        # Each has a zero point of its own, since ONNX Runtime rewrites them one by one on some CPUs.
        zeros = numpy_helper.from_array(zero.astype(values.dtype).reshape(shape), self.graph.fresh_name())
        self.weights[zeros.name] = zeros
        return self.graph("DequantizeLinear", values, scale.reshape(shape), zeros.name, axis=0)

    def _read(self, index: int, shape: Sequence[int] | None = None, order: Sequence[int] | None = None) -> str:
        """As floats of shape (-1, *shape), transposed to `order`. By default, the first axis is the batch."""
        if index in self._fft_sizes:
            raise NotConvertibleError("complex numbers")
        if index not in self._values:
            raise NotConvertibleError("operators on constants")
        value, shape = self._values[index], self._shape(index) if shape is None else tuple(shape)
        name = value.name if value.shape == shape else self.graph("Reshape", value.name, [-1, *shape])
        name = self.graph("Transpose", name, perm=order) if order else name
        return self.graph("DequantizeLinear", name, *value.grid) if value.grid else name

    def _write(
        self, operator: _Operator, name: str, shape: Sequence[int] | None, order: Sequence[int] | None = None
    ) -> None:
        """The last scores are left unrounded: 8 bits would put most of them at 0, where they cannot be ranked."""
        activation = ACTIVATION_NAMES[getattr(operator.options, "fusedActivationFunction", 0)]
        if activation != "NONE":
            name = self._activated(name, activation)
        grid = self._grid(operator.output) if operator.output in self._rounded else None
        if grid:
            if self._type(operator.output).itemsize != 1:
                raise NotConvertibleError("integers of over 8 bits")
            # Unsigned, for which CPUs have the quicker kernels.
            zero = grid[1][0] + (128 if self._type(operator.output) == np.int8 else 0)
            grid = np.array(grid[0][0]), np.array(zero, np.uint8)
            name = self.graph("QuantizeLinear", name, *grid)
        name = self.graph("Transpose", name, perm=order) if order else name
        self._values[operator.output] = _Value(name, None if shape is None else tuple(shape), grid)

    def _activated(self, name: str, activation: str) -> str:
        if activation not in LIMITS:
            raise NotConvertibleError(activation)
        return self.graph("Clip", name, *LIMITS[activation])

    def _write_whole(self, operator: _Operator, name: str) -> None:
        self._write(operator, name, None)

    def _reshape(self, operator: _Operator, source: int = 0) -> None:
        index = operator.inputs[source]
        if index not in self._values:
            self._folded[operator.output] = self._constant(index).reshape(self._shape(operator.output))
            return
        self._values[operator.output] = self._values[index]
        if index in self._fft_sizes:
            self._fft_sizes[operator.output] = self._fft_sizes[index]

    def _requantise(self, operator: _Operator) -> None:
        if operator.inputs[0] in self._values:
            self._write_whole(operator, self._read(operator.inputs[0]))
        else:
            self._folded[operator.output] = self._constant(operator.inputs[0])

    def _unary(self, operator: _Operator, kind: str) -> None:
        self._write_whole(operator, self.graph(kind, self._read(operator.inputs[0])))

    def _limit(self, operator: _Operator) -> None:
        self._write_whole(operator, self._activated(self._read(operator.inputs[0]), operator.kind))

    def _softmax(self, operator: _Operator) -> None:
        scaled = self.graph("Mul", self._read(operator.inputs[0]), float(operator.options.beta))
        self._write_whole(operator, self.graph("Softmax", scaled))

    def _binary(self, operator: _Operator, kind: str) -> None:
        rank = len(self._shape(operator.output))
        operands = [
            self._read(index, (1,) * (rank - len(self._shape(index))) + self._shape(index))
            if index in self._values
            else self._constant(index)
            for index in operator.inputs
        ]
        if not any(isinstance(each, str) for each in operands):
            raise NotConvertibleError("operators on constants")
        self._write_whole(operator, self.graph(kind, *operands))

    def _axes(self, operator: _Operator, axes: Any) -> list[int]:
        """Counted with the batch axis."""
        return [int(axis) % len(self._shape(operator.inputs[0])) + 1 for axis in np.ravel(axes)]

    def _reduce(self, operator: _Operator, kind: str) -> None:
        axes = self._axes(operator, self._stored(operator.inputs[1]))
        self._write_whole(operator, self.graph(kind, self._read(operator.inputs[0]), axes))

    def _transpose(self, operator: _Operator) -> None:
        order = [0, *self._axes(operator, self._stored(operator.inputs[1]))]
        self._write_whole(operator, self._read(operator.inputs[0], order=order))

    def _concatenate(self, operator: _Operator) -> None:
        (axis,) = self._axes(operator, operator.options.axis)
        self._write_whole(operator, self.graph.join([self._read(index) for index in operator.inputs], axis))

    def _gather(self, operator: _Operator) -> None:
        if operator.options.batchDims:
            raise NotConvertibleError("GATHER with batch axes")
        (axis,), places = self._axes(operator, operator.options.axis), self._stored(operator.inputs[1])
        self._write_whole(operator, self.graph("Gather", self._read(operator.inputs[0]), places, axis=axis))

    def _pad(self, operator: _Operator) -> None:
        margins = np.vstack([[0, 0], self._stored(operator.inputs[1])]).T.ravel().astype(np.int64)
        self._write_whole(operator, self.graph("Pad", self._read(operator.inputs[0]), margins))

    def _slice(self, operator: _Operator) -> None:
        options, shape = operator.options, self._shape(operator.inputs[0])
        begins, ends, steps = (self._stored(index).tolist() for index in operator.inputs[1:])
        if options.ellipsisMask or options.newAxisMask or options.offset or min(steps) < 1:
            raise NotConvertibleError("an unusual STRIDED_SLICE")
        name = self._read(operator.inputs[0])
        for axis, (begin, end, step, size) in enumerate(zip(begins, ends, steps, shape, strict=False)):
            begin = 0 if options.beginMask >> axis & 1 else begin
            end = size if options.endMask >> axis & 1 else end
            end = begin % size + 1 if options.shrinkAxisMask >> axis & 1 else end
            if len(range(size)[begin:end:step]) < size:
                name = self.graph("Slice", name, [begin], [end], [axis + 1], [step])
        self._write_whole(operator, name)

    def _fft(self, operator: _Operator) -> None:
        rows, size = self._stored(operator.inputs[1]).tolist()
        if self._shape(operator.inputs[0])[-2:] != (1, size) or rows != 1:
            raise NotConvertibleError("RFFT2D in two dimensions")
        self._values[operator.output] = _Value(self._read(operator.inputs[0], [size]), (size,))
        self._fft_sizes[operator.output] = size

    def _magnitudes(self, operator: _Operator) -> None:
        if operator.inputs[0] not in self._fft_sizes:
            raise NotConvertibleError("complex numbers")
        frames, size = self._values[operator.inputs[0]].name, self._fft_sizes[operator.inputs[0]]
        self._write(operator, magnitudes(self.graph, frames, size), [size // 2 + 1])

    def _weights_and_bias(self, operator: _Operator, order: Sequence[int]) -> list[str]:
        source, weights, *bias = (index for index in operator.inputs if index >= 0)
        integer = self._values[source].grid is not None
        return [self._kernel(weights, order, integer), *(self._kernel(index, [0], integer) for index in bias)]

    def _dense(self, operator: _Operator) -> None:
        outputs, inputs = self._shape(operator.inputs[1])
        rows = self._read(operator.inputs[0], [inputs])
        self._write(operator, self.graph("Gemm", rows, *self._weights_and_bias(operator, [0, 1]), transB=1), [outputs])

    def _slide(self, operator: _Operator, kind: str, size: Sequence[int], *operands: str, **more: Any) -> None:
        """A convolution or a pooling. The padding is what makes the output's shape, with the odd row at the end."""
        before, after = self._shape(operator.inputs[0])[1:], self._shape(operator.output)[1:]
        strides = [operator.options.strideH, operator.options.strideW]
        spans = (np.array(size) - 1) * more.get("dilations", 1) + 1
        totals = np.maximum(0, (np.array(after[:2]) - 1) * strides + spans - before[:2])
        pads = [*(totals // 2).tolist(), *(totals - totals // 2).tolist()]
        maps = self._read(operator.inputs[0], before, TO_CHANNELS_FIRST)
        name = self.graph(kind, maps, *operands, kernel_shape=list(size), strides=strides, pads=pads, **more)
        self._write(operator, name, after, TO_CHANNELS_LAST)

    def _convolve(self, operator: _Operator, order: Sequence[int]) -> None:
        kernel, options = self._shape(operator.inputs[1]), operator.options
        group = self._shape(operator.inputs[0])[3] // kernel[order[1]]
        dilations = [options.dilationHFactor, options.dilationWFactor]
        operands = self._weights_and_bias(operator, order)
        self._slide(operator, "Conv", kernel[1:3], *operands, group=group, dilations=dilations)

    def _pool(self, operator: _Operator, kind: str) -> None:
        self._slide(operator, kind, [operator.options.filterHeight, operator.options.filterWidth])


def to_onnx(model: Any, scores: int, taps: Sequence[int] = ()) -> tuple[bytes, int]:
    """`model` is the unpacked flatbuffer, and `scores` the index of that tensor. Raises NotConvertibleError.

    The result takes `samples`, and gives `scores` and, if those come from a dense layer, its input as `embedding`.
    With it comes the size of that embedding, or 0. The tensors at `taps` become outputs too: `tap0`, `tap1`...
    """
    converter = _Converter(model)
    units = converter.convert(scores, taps)
    return assemble([converter.graph], converter.weights, "tagger").SerializeToString(), units
