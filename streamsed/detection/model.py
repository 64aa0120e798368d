"""Finds, opens and writes model files. Opening one runs no code from it, and reads no other file."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from google.protobuf.message import DecodeError

from streamsed.atomic import written_whole
from streamsed.bundled import MODELS
from streamsed.detection.card import MODEL_FORMAT, Card, card_from
from streamsed.detection.limits import MAX_MODEL_BYTES
from streamsed.detection.onnx_format import ModelProto
from streamsed.errors import ModelError

DEFAULT_MODEL = "home"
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


def _checksum(proto: ModelProto) -> str:
    """Damage inside a weight would otherwise open without complaint and give wrong scores."""
    digest = hashlib.sha256()
    for weights in proto.graph.initializer:
        digest.update(weights.raw_data)
    return digest.hexdigest()


def model_path(name_or_path: str | Path | None) -> Path:
    name = DEFAULT_MODEL if name_or_path is None else name_or_path
    if name in bundled_models():
        return MODELS / f"{name}.onnx"
    if not Path(name).is_file():
        raise ModelError(f"there is no model {name}: give an .onnx file, or one of {', '.join(bundled_models())}")
    return Path(name)


def load_model(name_or_path: str | Path | None = None) -> Model:
    path = model_path(name_or_path)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, the limit for a model: is it the right file?")
    damaged = ModelError(f"{path} is damaged, or no ONNX file: copy it again, or make one with `streamsed train`")
    try:
        proto = ModelProto.FromString(path.read_bytes())
        notes = {note.key: note.value for note in proto.metadata_props}
        if proto.graph.node and CARD_KEY not in notes:
            raise ModelError(f"{path} is an ONNX file without a streamsed card: make a model with `streamsed train`")
        plain = json.loads(notes[CARD_KEY])
        if plain["format"] > MODEL_FORMAT:
            raise ModelError(f"{path} has model format {plain['format']}, from a newer streamsed: upgrade to open it")
        card = card_from(plain)
    except (DecodeError, ValueError, KeyError, TypeError):
        raise damaged from None
    if notes.get(CHECKSUM_KEY) != _checksum(proto) or any(each.external_data for each in proto.graph.initializer):
        raise damaged
    return Model(card, proto, path)


def save_model(model: Model) -> None:
    model.proto.ClearField("metadata_props")
    model.proto.metadata_props.add(key=CARD_KEY, value=json.dumps(asdict(model.card)))
    model.proto.metadata_props.add(key=CHECKSUM_KEY, value=_checksum(model.proto))
    with written_whole(model.path) as partial:
        partial.write_bytes(model.proto.SerializeToString())
