"""Imports an ONNX tagger that takes a waveform. Its graph stays as it is."""

import hashlib
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.checker import ValidationError

from streamsed.arrays import Floats
from streamsed.detection.card import Origin, Signature
from streamsed.detection.classifier import probabilities
from streamsed.detection.model import CARD_KEY
from streamsed.detection.onnx_format import reads_other_files
from streamsed.detection.session import Session, one_line
from streamsed.errors import ModelError
from streamsed.importing.class_lists import read_class_names
from streamsed.importing.tagger import (
    UNKNOWN_LICENCE,
    Hints,
    Tagger,
    choose_sample_rate,
    cut_trial_windows,
    find_activation,
    window_samples,
)


def _whole(data: bytes, path: Path) -> onnx.ModelProto:
    """The model, with the weights that lie in files beside it."""
    try:
        proto = onnx.load_model_from_string(data)
        if not proto.graph.node and not proto.metadata_props:
            raise DecodeError
        onnx.load_external_data_for_model(proto, str(path.parent))
    except DecodeError:
        raise ModelError(f"{path} is damaged, or neither an ONNX nor a TFLite file: get it again") from None
    except (ValidationError, OSError, ValueError) as error:
        raise ModelError(f"{path} lacks its weights ({one_line(error)}): put their file beside it") from None
    if reads_other_files(proto):
        raise ModelError(f"{path} keeps weights in other files: save it as a single file")
    return proto


def _sizes(value: onnx.ValueInfoProto) -> list[int | None]:
    return [each.dim_value if each.dim_value > 0 else None for each in value.type.tensor_type.shape.dim]


def _window_shape(sizes: list[int | None], length: int) -> tuple[int, ...]:
    """The last open size is the length, unless that is fixed. Another that comes first is the batch."""
    along = sizes.index(length) if length in sizes else len(sizes) - 1 - sizes[::-1].index(None)
    return tuple(length if axis == along else -1 if axis == 0 and not size else 1 for axis, size in enumerate(sizes))


def _find_scores_output(by_name: dict[str, Floats], hints: Hints, path: Path) -> tuple[str, list[str]]:
    """The output that has a score for each class, and the classes. One for the whole window beats one by the frame."""
    if not hints.classes:
        raise ModelError(f"{path} does not name its classes: list them in a file, one on each line, and give --classes")
    names = read_class_names(hints.classes, {each.shape[-1] for each in by_name.values()}, str(path))
    fitting = [name for name, each in by_name.items() if each.shape[-1] == len(names)]
    return min(fitting, key=lambda name: ("embed" in name.lower(), by_name[name].size)), names


def from_onnx(data: bytes, path: Path, hints: Hints) -> Tagger:
    proto, source = _whole(data, path), path.name
    notes = {note.key.lower(): note.value for note in proto.metadata_props}
    if CARD_KEY in notes:
        raise ModelError(f"{path} is a streamsed model already: use it with --model")
    weights = {each.name for each in proto.graph.initializer}
    inputs = [each for each in proto.graph.input if each.name not in weights]
    floats = [each.name for each in proto.graph.output if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT]
    if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT or not floats:
        raise ModelError(f"{path} is no audio classifier that takes float samples alone: export it as one")
    stated = notes.get("sample_rate", "")
    rate = choose_sample_rate(int(stated) if stated.isdecimal() else None, hints, source)
    length = window_samples(_sizes(inputs[0]), rate, hints, source)
    shape, graph = _window_shape(_sizes(inputs[0]), length), proto.SerializeToString()
    session = Session(graph, path, "", floats, "cpu", 1)

    def outputs(window: Floats) -> dict[str, Floats]:
        try:
            values = session(**{inputs[0].name: window.reshape(shape)})
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            remedy = "check --window and --sample-rate, and that it takes a waveform"
            raise ModelError(f"{path} does not run on {length} samples ({one_line(error)}): {remedy}") from None
        return {name: value.reshape(value.shape or 1) for name, value in zip(floats, values, strict=True)}

    trials = [outputs(window) for window in cut_trial_windows(rate, length)]
    scores, names = _find_scores_output(trials[0], hints, path)
    activation = find_activation([each[scores] for each in trials])
    others = {name: each for name, each in trials[0].items() if each.shape[-1] != len(names)}
    single = [name for name, each in others.items() if each.size == each.shape[-1] > 1]
    embedding = next(iter([name for name in others if "embed" in name.lower()] + single), None)
    units = others[embedding].shape[-1] if embedding else 0
    licence = notes.get("license") or notes.get("model_license") or UNKNOWN_LICENCE
    return Tagger(
        graph,
        Signature("onnx", inputs[0].name, shape, scores, activation, embedding, units),
        rate,
        names,
        Origin(source, hashlib.sha256(data).hexdigest(), licence),
        lambda window: probabilities(outputs(window)[scores][None], activation)[0],
    )
