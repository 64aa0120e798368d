"""Arrays that a model file holds beside its graphs. The checksum covers them as it does the weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsed.detection.model import Model
from streamsed.errors import ModelError

_ONNX_TYPES = {"<f4": 1, "|u1": 2, "|i1": 3, "<i4": 6, "<f2": 10}


def has_array(model: Model, name: str) -> bool:
    return any(each.name == name for each in model.proto.graph.initializer)


def read_array(model: Model, name: str) -> NDArray[Any]:
    types = {number: name for name, number in _ONNX_TYPES.items()}
    for each in model.proto.graph.initializer:
        if each.name == name:
            return np.frombuffer(each.raw_data, types[each.data_type]).reshape(tuple(each.dims))
    raise ModelError(f"{model.path} is damaged, as it lacks {name}: copy it again")


def read_arrays(model: Model, prefix: str) -> dict[str, NDArray[Any]]:
    """The inverse of `with_arrays`."""
    names = [each.name for each in model.proto.graph.initializer if each.name.startswith(prefix)]
    return {name.removeprefix(prefix): read_array(model, name) for name in names}


def with_arrays(model: Model, prefix: str, **arrays: NDArray[Any]) -> Model:
    """A copy in which `arrays` take the place of all that was under `prefix`."""
    proto = type(model.proto)()
    proto.CopyFrom(model.proto)
    weights = proto.graph.initializer
    for index in reversed([index for index, each in enumerate(weights) if each.name.startswith(prefix)]):
        del weights[index]
    for name, array in arrays.items():
        kind = _ONNX_TYPES[array.dtype.str]
        weights.add(name=prefix + name, dims=array.shape, data_type=kind, raw_data=array.tobytes())
    return Model(model.card, proto, model.path)
