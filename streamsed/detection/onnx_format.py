"""ONNX's file format alone. Importing all of the onnx package would double the time that a short job takes."""

import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["ModelProto"]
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
