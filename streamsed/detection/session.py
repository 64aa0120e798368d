"""Runs one graph of a model in ONNX Runtime, on the provider that was asked for or not at all."""

import contextlib
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.device import DeviceBatch, run_bound
from streamsed.detection.model import Model
from streamsed.detection.onnx_format import ModelProto
from streamsed.errors import ModelError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
CUDA_OPTIONS = {
    "use_tf32": "0",  # it keeps too few digits to give the CPU's scores
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm anew for each size of batch
}
FATAL_ONLY = 4  # its errors reach us as exceptions, so its log would only repeat them


@functools.cache
def _runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise ModelError("ONNX Runtime is missing: install streamsed as '.[cpu]', or as '.[gpu]' for CUDA") from None
    runtime: ModuleType = onnxruntime
    return runtime


def has_cuda_build() -> bool:
    return CUDA in _runtime().get_available_providers()


@functools.cache
def _load_cuda() -> None:
    if not has_cuda_build():
        raise ModelError(
            "this ONNX Runtime has no CUDA provider: uninstall onnxruntime and install streamsed as '.[gpu]', "
            "or use --provider cpu"
        )
    with contextlib.redirect_stdout(sys.stderr):
        _runtime().preload_dlls()


@functools.cache
def _integer_products_overflow() -> bool:
    """On x86-64 without VNNI, ONNX Runtime adds 8-bit products in pairs, in 16 bits."""
    probe, size, uint8, int8 = ModelProto(ir_version=9), 64, 2, 3
    probe.opset_import.add(version=18)
    probe.graph.node.add(op_type="MatMulInteger", input=["a", "b"], output=["product"])
    probe.graph.input.add(name="a").type.tensor_type.elem_type = uint8
    probe.graph.initializer.add(name="b", dims=[size, size], data_type=int8, raw_data=b"\x7f" * size**2)
    probe.graph.output.add(name="product")
    options = _runtime().SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL_ONLY
    session = _runtime().InferenceSession(probe.SerializeToString(), options, [CPU])
    return bool((session.run(None, {"a": np.full((size, size), 255, np.uint8)})[0] != size * 255 * 127).any())


def one_line(error: BaseException) -> str:
    """Of a long one, both ends: CUDA's errors begin with C++ signatures, and come to the cause last."""
    text = " ".join(str(error).split())
    return text if len(text) <= 900 else f"{text[:200]} ... {text[-700:]}"


class Session:
    """`graph` is an ONNX model out of the file `path`, and `prefix` begins the names of its inputs and outputs.

    Outputs come in the order of `wanted`.
    """

    def __init__(
        self,
        graph: bytes,
        path: Path,
        prefix: str,
        wanted: Sequence[str],
        provider: str,
        threads: int,
        imported: bool = False,
        few_shapes: bool = False,
    ) -> None:
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.log_severity_level = FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if imported and _integer_products_overflow():
            options.add_session_config_entry("session.x64quantprecision", "1")  # exact, and a third slower
        options.enable_mem_pattern = imported or few_shapes  # it saves time, but keeps a plan for every shape ever seen
        providers: list[object] = [CPU]
        if provider == "cuda":
            _load_cuda()
            providers.insert(0, (CUDA, CUDA_OPTIONS))
        try:
            self._session = runtime.InferenceSession(graph, options, providers, enable_fallback=False)
        except Exception as error:  # its errors share no narrower base
            remedy = "check the GPU's driver, or use --provider cpu" if provider == "cuda" else "copy it again"
            raise ModelError(f"{path} does not load on {provider} ({one_line(error)}): {remedy}") from None
        if provider == "cuda" and CUDA not in self._session.get_providers():
            raise ModelError(
                "CUDA did not start, as its libraries or the NVIDIA driver are missing: "
                "check nvidia-smi and install streamsed as '.[gpu]', or use --provider cpu"
            )
        self._prefix, self._wanted = prefix, [prefix + name for name in wanted]
        self._device = "cuda" if provider == "cuda" else None
        self.input_shapes = {each.name.removeprefix(prefix): each.shape[1:] for each in self._session.get_inputs()}
        self.output_shapes = {each.name.removeprefix(prefix): each.shape[1:] for each in self._session.get_outputs()}

    def __call__(self, **inputs: Floats) -> list[Floats]:
        named = {self._prefix + name: value for name, value in inputs.items()}
        outputs: list[Floats] = self._session.run(self._wanted, named)
        return outputs

    def carry(self, **inputs: Floats | DeviceBatch) -> list[Any]:
        """The same call for a graph with state. On a GPU, the outputs named `next_...` stay there."""
        if not self._device:
            return self(**cast("dict[str, Floats]", inputs))
        named = {self._prefix + name: value for name, value in inputs.items()}
        return run_bound(self._session, self._wanted, named, self._device)


def graph_session(
    model: Model, prefix: str, wanted: Sequence[str], provider: str, threads: int, few_shapes: bool = False
) -> Session:
    """For the nodes of `model` under `prefix`."""
    return Session(model.graph(prefix), model.path, prefix, wanted, provider, threads, few_shapes=few_shapes)
