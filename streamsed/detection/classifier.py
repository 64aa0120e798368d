"""Runs an imported tagger's own graph on windows of samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from streamsed.arrays import Floats
from streamsed.detection.card import Activation, Signature
from streamsed.detection.onnx_format import ModelProto, reads_other_files
from streamsed.detection.options import RunOptions
from streamsed.detection.session import Session, one_line
from streamsed.errors import ModelError

SAMPLES_PER_CALL = {"cpu": 64_000, "cuda": 2_000_000}  # on a CPU, more would no longer fit the cache
PEAK, FAINTEST_PEAK = 0.7, 1e-3


class Outputs(NamedTuple):
    """Of one window. What a tagger does not give is empty."""

    scores: Floats  # (its outputs,)
    embedding: Floats  # (units,)
    frame_scores: Floats  # (frames, head classes)


def levelled(windows: Floats) -> Floats:
    """Each of the (n, samples) windows at one peak level, since a tagger's scores depend on the gain.

    The gain stops growing at -60 dBFS, so that a muted input's last bit does not become a loud noise.
    """
    centred = windows - windows.mean(1, keepdims=True)
    centred *= PEAK / np.maximum(np.abs(centred).max(1, keepdims=True), FAINTEST_PEAK)
    result: Floats = centred
    return result


def sigmoid(logits: Floats) -> Floats:
    scores: Floats = 1 / (1 + np.exp(-np.maximum(logits, -80)))
    return scores


def _mean_of_frames(values: Floats) -> Floats:
    means: Floats = values[:, 0] if values.shape[1] == 1 else values.mean(1)
    return means


def probabilities(outputs: Floats, activation: Activation) -> Floats:
    """(windows, ..., classes) to (windows, classes). Scores that come by the frame are averaged."""
    scores = outputs.reshape(len(outputs), -1, outputs.shape[-1])
    if activation == "softmax":
        scores = np.exp(scores - scores.max(2, keepdims=True))
        scores /= scores.sum(2, keepdims=True)
    means: Floats = _mean_of_frames(sigmoid(scores) if activation == "sigmoid" else scores).clip(0, 1)
    return means


class LiteSession:
    """A TFLite graph in its own runtime. Its tensors go by their numbers."""

    def __init__(
        self, graph: bytes, path: Path, wanted: Sequence[str], options: RunOptions, plain: bool = False
    ) -> None:
        if options.provider == "cuda":
            raise ModelError(f"{path} holds a TFLite graph, which does not run on CUDA: use --provider cpu")
        try:
            from ai_edge_litert.interpreter import Interpreter, OpResolverType
        except ModuleNotFoundError:
            raise ModelError(f"{path} holds a TFLite graph: install streamsed as '.[cpu,import-tflite]'") from None
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if plain else OpResolverType.AUTO
        try:
            self._interpreter = Interpreter(
                model_content=graph, num_threads=options.threads, experimental_op_resolver_type=kernels
            )
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise ModelError(f"{path} does not load in LiteRT ({one_line(error)}): get it again") from None
        self._details = {str(each["index"]): each for each in self._interpreter.get_output_details()}
        self._wanted = wanted

    def __call__(self, **inputs: Floats) -> list[Floats]:
        for number, value in inputs.items():
            self._interpreter.set_tensor(int(number), value)
        self._interpreter.invoke()
        return [self._output(self._details[number]) for number in self._wanted]

    def _output(self, details: dict[str, Any]) -> Floats:
        scale, zero = details["quantization"]
        values: Floats = self._interpreter.get_tensor(details["index"]).astype(np.float32)
        return (values - zero) * np.float32(scale) if scale else values


def _check_self_contained(graph: bytes, path: Path) -> None:
    try:
        if not reads_other_files(ModelProto.FromString(graph)):
            return
    except DecodeError:
        pass
    raise ModelError(f"{path} holds a graph that is damaged, or reads other files: import it again")


class Classifier:
    """`graph` is out of the file `path`."""

    def __init__(self, graph: bytes, path: Path, signature: Signature, options: RunOptions) -> None:
        self._signature = signature
        wanted = self._wanted = [signature.scores, *filter(None, [signature.embedding, signature.frame_scores])]
        self._run: Session | LiteSession
        if signature.runtime == "litert":
            self._run = LiteSession(graph, path, wanted, options)
        else:
            _check_self_contained(graph, path)
            self._run = Session(graph, path, "", wanted, options.provider, options.threads, imported=True)
        batched = -1 in signature.input_shape
        self.batch_size = max(1, batched * SAMPLES_PER_CALL[options.provider] // signature.window_samples)

    def __call__(self, windows: Floats) -> list[Outputs]:
        """For each of up to `batch_size` windows."""
        signature, count = self._signature, len(windows)
        values = dict(
            zip(self._wanted, self._run(**{signature.input: windows.reshape(signature.input_shape)}), strict=True)
        )
        raw = np.atleast_1d(values[signature.scores])
        scores = probabilities(raw.reshape(count, -1, raw.shape[-1]), signature.activation)
        embeddings = frame_scores = scores[:, :0]
        if signature.embedding:
            embeddings = _mean_of_frames(values[signature.embedding].reshape(count, -1, signature.embedding_units))
        if signature.frame_scores:
            frame_scores = values[signature.frame_scores]
        return list(map(Outputs, scores, embeddings, frame_scores))
