"""ONNX's file format alone. Importing all of the onnx package would double the time that a short job takes."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["ModelProto", "reads_other_files"]
_NAME = "onnx.onnx_ml_pb2"


def _messages() -> ModuleType:
    if _NAME not in sys.modules:
        package = importlib.util.find_spec("onnx")
        spec = package and importlib.machinery.PathFinder.find_spec(_NAME, package.submodule_search_locations)
        if not spec or not spec.loader:
            raise ModuleNotFoundError(f"No module named {_NAME!r}", name=_NAME)
        # Under its own name, so that a later `import onnx` gets these very classes.
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
    return sys.modules[_NAME]


if TYPE_CHECKING:
    from onnx import ModelProto
else:
    ModelProto = _messages().ModelProto


def _dense(sparse: Iterable[Any]) -> list[Any]:
    return [part for each in sparse for part in (each.values, each.indices)]


def _attribute_tensors(attributes: Iterable[Any]) -> Iterator[Any]:
    for each in attributes:
        yield from (each.t, *each.tensors, *_dense([each.sparse_tensor, *each.sparse_tensors]))
        for graph in [each.g, *each.graphs] if each.HasField("g") else each.graphs:
            yield from _graph_tensors(graph)


def _graph_tensors(graph: Any) -> Iterator[Any]:
    yield from (*graph.initializer, *_dense(graph.sparse_initializer))
    yield from _attribute_tensors(each for node in graph.node for each in node.attribute)


def reads_other_files(proto: ModelProto) -> bool:
    """Whether any tensor, however deep it lies, takes its numbers from another file."""
    defaults = (each for function in proto.functions for each in function.attribute_proto)
    in_functions = (each for function in proto.functions for node in function.node for each in node.attribute)
    tensors = chain(_graph_tensors(proto.graph), _attribute_tensors(chain(defaults, in_functions)))
    return any(each.external_data for each in tensors)
