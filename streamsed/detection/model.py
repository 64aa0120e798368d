"""Finds, opens and writes model files. Opening one runs no code from it, and reads no other file."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from google.protobuf.message import DecodeError

from streamsed.atomic import written_whole
from streamsed.bundled import MODELS
from streamsed.detection.card import MODEL_FORMAT, Card, card_from, card_to_plain
from streamsed.detection.limits import MAX_MODEL_BYTES
from streamsed.detection.onnx_format import ModelProto, reads_other_files
from streamsed.errors import ModelError

DEFAULT_MODEL = "home"
RECOMMENDED_MODEL = "home-plus"
RECOMMENDED_IMPORT = f"streamsed import yamnet --with {DEFAULT_MODEL} --name {RECOMMENDED_MODEL}"
FOLDER_VARIABLE = "STREAMSED_MODELS"
CARD_KEY, CHECKSUM_KEY = "streamsed.card", "streamsed.sha256"


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    proto: ModelProto
    path: Path

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def sample_rate(self) -> int:
        return self.card.members[0].front_end.sample_rate

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.proto.SerializeToString()).hexdigest()

    def graph(self, prefix: str) -> bytes:
        """The nodes under `prefix` as a model of their own, so that a call pays for no other graph."""
        whole = self.proto.graph
        part = ModelProto(ir_version=self.proto.ir_version, opset_import=self.proto.opset_import)
        part.graph.name = prefix
        part.graph.node.extend(node for node in whole.node if node.name.startswith(prefix))
        part.graph.input.extend(value for value in whole.input if value.name.startswith(prefix))
        part.graph.output.extend(value for value in whole.output if value.name.startswith(prefix))
        used = {name for node in part.graph.node for name in node.input}
        part.graph.initializer.extend(weights for weights in whole.initializer if weights.name in used)
        return part.SerializeToString()


def bundled_models() -> list[str]:
    return sorted(path.stem for path in MODELS.glob("*.onnx"))


def user_models_folder() -> Path:
    """Where `streamsed import --name` keeps models."""
    from platformdirs import user_data_path  # slow to import

    return Path(os.environ.get(FOLDER_VARIABLE) or user_data_path("streamsed", appauthor=False) / "models")


def user_models() -> list[str]:
    return sorted(path.stem for path in user_models_folder().glob("[!.]*.onnx"))


def model_path(name_or_path: str | Path | None) -> Path:
    """A bundled model's name comes first, then a file, then the name of one of the user's models."""
    name = DEFAULT_MODEL if name_or_path is None else name_or_path
    if name in bundled_models():
        return MODELS / f"{name}.onnx"
    if Path(name).is_file():
        return Path(name)
    if name in user_models():
        return user_models_folder() / f"{name}.onnx"
    if name == RECOMMENDED_MODEL:
        raise ModelError(f"there is no model {name} yet: make it with `{RECOMMENDED_IMPORT}`")
    names = ", ".join([*bundled_models(), *user_models()])
    raise ModelError(f"there is no model {name}: give an .onnx file, or one of {names}")


def _weights_checksum(proto: ModelProto) -> str:
    """That of format 1, which covers nothing else."""
    digest = hashlib.sha256()
    for weights in proto.graph.initializer:
        digest.update(weights.raw_data)
    return digest.hexdigest()


def _file_checksums(data: bytes, own: str) -> tuple[str, str]:
    """Of the file less the place where its `own` checksum stands, and of all of it. That place is near the end."""
    place, view = data.rindex(own.encode()), memoryview(data)
    partial = hashlib.sha256(view[:place])
    whole = partial.copy()
    partial.update(view[place + len(own) :])
    whole.update(view[place:])
    return partial.hexdigest(), whole.hexdigest()


def load_model(name_or_path: str | Path | None = None) -> Model:
    path = model_path(name_or_path)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, the limit for a model: is it the right file?")
    damaged = ModelError(f"{path} is damaged, or no ONNX file: copy it again, or make one with `streamsed train`")
    try:
        proto = ModelProto.FromString(data := path.read_bytes())
        notes = {note.key: note.value for note in proto.metadata_props}
        if proto.graph.node and not notes.keys() & {CARD_KEY, CHECKSUM_KEY}:
            raise ModelError(
                f"{path} is an ONNX file without a streamsed card: make a model with `streamsed train`, "
                "or of a tagger with `streamsed import`"
            )
        plain, checksum = json.loads(notes[CARD_KEY]), notes[CHECKSUM_KEY]
        if plain["format"] > MODEL_FORMAT:
            raise ModelError(f"{path} has model format {plain['format']}, from a newer streamsed: upgrade to open it")
        found, digest = _file_checksums(data, checksum)
        if checksum != (_weights_checksum(proto) if plain["format"] == 1 else found):
            raise damaged
        card = card_from(plain)
    except (DecodeError, ValueError, KeyError, TypeError):
        raise damaged from None
    if reads_other_files(proto):
        raise damaged
    model = Model(card, proto, path)
    vars(model)["digest"] = digest  # fills the cache, which would take as long again as loading
    return model


def save_model(model: Model) -> None:
    card, blank = replace(model.card, format=MODEL_FORMAT), "0" * 64
    model.proto.ClearField("metadata_props")
    model.proto.metadata_props.add(key=CARD_KEY, value=json.dumps(card_to_plain(card)))
    checksum = model.proto.metadata_props.add(key=CHECKSUM_KEY, value=blank)
    checksum.value, _ = _file_checksums(model.proto.SerializeToString(), blank)
    data = model.proto.SerializeToString()
    if len(data) > MAX_MODEL_BYTES:
        raise ModelError(f"{model.path} would be over {MAX_MODEL_BYTES // 10**6} MB, the limit: use a smaller model")
    with written_whole(model.path) as partial:
        partial.write_bytes(data)
