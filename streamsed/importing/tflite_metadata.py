"""Reads what a TFLite file says of itself: a flatbuffer of Google's metadata schema, and a zip of label files."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any

from flatbuffers.number_types import Int8Flags, Uint8Flags, Uint32Flags
from flatbuffers.table import Table

METADATA_NAME = b"TFLITE_METADATA"
# The numbers of fields and of enumerated values in metadata_schema.fbs.
MODEL_SUBGRAPHS, MODEL_LICENCE = 3, 5
SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS = 2, 3
TENSOR_CONTENT, TENSOR_FILES = 3, 6
CONTENT_KIND, CONTENT_PROPERTIES, AUDIO_KIND = 0, 1, 4
AUDIO_SAMPLE_RATE, AUDIO_CHANNELS = 0, 1
FILE_NAME, FILE_KIND, AXIS_LABELS = 0, 2, 2
LARGEST_LABEL_FILE = 10_000_000


@dataclass(frozen=True)
class Metadata:
    sample_rate: int | None = None
    channels: int = 1
    licence: str | None = None
    labels: tuple[str, ...] = ()  # for each output, the text of its label file, or ""


class _Fields:
    """A flatbuffer table, read by the numbers of its fields."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._table = Table(data, Table(data, 0).Indirect(pointer))

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: int, kind: Any) -> int:
        return int(self._table.GetSlot(4 + 2 * field, 0, kind))

    def text(self, field: int) -> str | None:
        return self._table.String(self._table.Pos + at).decode() if (at := self._offset(field)) else None

    def table(self, field: int) -> "_Fields | None":
        return _Fields(self._table.Bytes, self._table.Pos + at) if (at := self._offset(field)) else None

    def tables(self, field: int) -> list["_Fields"]:
        if not (at := self._offset(field)):
            return []
        return [_Fields(self._table.Bytes, self._table.Vector(at) + 4 * n) for n in range(self._table.VectorLen(at))]


def _label_text(tensor: _Fields, data: bytes) -> str:
    """The text of the label file. Of several, the first is in the default language."""
    files = [each for each in tensor.tables(TENSOR_FILES) if each.number(FILE_KIND, Int8Flags) == AXIS_LABELS]
    if not files:
        return ""
    with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(files[0].text(FILE_NAME) or "") as file:
        return file.read(LARGEST_LABEL_FILE).decode("utf-8-sig")


def read_metadata(model: Any, data: bytes) -> Metadata:
    """`model` is the file's `data`, unpacked."""
    buffers = [model.buffers[each.buffer].data for each in model.metadata or () if each.name == METADATA_NAME]
    root = _Fields(bytes(buffers[0]), 0) if buffers else None
    if not root or not (subgraphs := root.tables(MODEL_SUBGRAPHS)):
        return Metadata()
    labels = tuple(_label_text(each, data) for each in subgraphs[0].tables(SUBGRAPH_OUTPUTS))
    for tensor in subgraphs[0].tables(SUBGRAPH_INPUTS):
        content = tensor.table(TENSOR_CONTENT)
        if (
            content
            and content.number(CONTENT_KIND, Uint8Flags) == AUDIO_KIND
            and (audio := content.table(CONTENT_PROPERTIES))
        ):
            rate, channels = (audio.number(field, Uint32Flags) for field in (AUDIO_SAMPLE_RATE, AUDIO_CHANNELS))
            return Metadata(rate or None, channels or 1, root.text(MODEL_LICENCE), labels)
    return Metadata(licence=root.text(MODEL_LICENCE), labels=labels)
