"""Imports a TFLite audio classifier: converted to ONNX where it can be, and as it is where it cannot."""

import hashlib
import logging
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from streamsed.arrays import Floats
from streamsed.detection.card import Origin, Signature
from streamsed.detection.classifier import LiteSession, probabilities
from streamsed.detection.options import RunOptions
from streamsed.errors import ModelError
from streamsed.importing.tagger import (
    UNKNOWN_LICENCE,
    Hints,
    Tagger,
    choose_sample_rate,
    cut_trial_windows,
    find_activation,
    window_samples,
)
from streamsed.importing.tflite_graph import NotConvertibleError, to_onnx
from streamsed.importing.tflite_metadata import read_metadata

log = logging.getLogger(__name__)


def from_tflite(data: bytes, source: str, hints: Hints, taps: Sequence[int] = ()) -> Tagger:
    """`taps` are inner tensors, for a head to read."""
    try:
        model = schema.ModelT.InitFromPackedBuf(data, 0)
        graph, metadata = model.subgraphs[0], read_metadata(model, data)
        inputs = [graph.tensors[index] for index in graph.inputs]
        # Of several outputs with labels, the last is the one that was trained on top of the others.
        place = max((place for place, text in enumerate(metadata.labels) if text), default=0)
        scores = int(graph.outputs[place])
    except (struct.error, zipfile.BadZipFile, ValueError, TypeError, LookupError):
        raise ModelError(f"{source} is a damaged TFLite file: get it again") from None
    if len(inputs) != 1 or inputs[0].type != schema.TensorType.FLOAT32 or metadata.channels != 1:
        raise ModelError(f"{source} is no audio classifier that takes one channel of float samples: choose one that is")
    shape, rate = [int(size) for size in inputs[0].shape], choose_sample_rate(metadata.sample_rate, hints, source)
    if set(shape) == {1} and inputs[0].shapeSignature is not None:
        raise ModelError(f"{source} takes sound of any length: get the version of it that has a fixed window")
    length = window_samples([*shape], rate, hints, source)
    session = LiteSession(data, Path(source), [str(scores)], RunOptions("cpu"), plain=True)

    def outputs(window: Floats) -> Floats:
        return session(**{str(graph.inputs[0]): window.reshape(shape)})[0]

    activation = find_activation([outputs(window) for window in cut_trial_windows(rate, length)])
    signature = Signature("litert", str(graph.inputs[0]), tuple(shape), str(scores), activation)
    try:
        converted, units = to_onnx(model, scores, taps)
        signature = replace(signature, runtime="onnx", input="samples", input_shape=(-1, length), scores="scores")
        signature = replace(signature, embedding="embedding", embedding_units=units) if units else signature
    except NotConvertibleError as error:
        log.warning(
            "%s cannot become ONNX, as it has %s. Running it will need the 'import-tflite' extra", source, error
        )
        converted = data
    return Tagger(
        converted,
        signature,
        rate,
        [line.strip() for line in metadata.labels[place].rstrip().splitlines()] if metadata.labels else [],
        Origin(source, hashlib.sha256(data).hexdigest(), metadata.licence or UNKNOWN_LICENCE),
        lambda window: probabilities(outputs(window)[None], activation)[0],
        rounded=any(each.type in (schema.TensorType.INT8, schema.TensorType.UINT8) for each in graph.tensors),
    )
