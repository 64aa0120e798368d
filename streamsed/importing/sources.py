"""From what the user names to a tagger that has been checked."""

import hashlib
from dataclasses import replace
from pathlib import Path

from streamsed.detection.limits import MAX_MODEL_BYTES, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.errors import ModelError, UsageError
from streamsed.importing.class_lists import read_class_names
from streamsed.importing.downloads import YAMNET_SHA256, download_from_hub, download_yamnet
from streamsed.importing.kit import YAMNET_TAPS
from streamsed.importing.tagger import (
    LONGEST_WINDOW_SECONDS,
    SHORTEST_WINDOW_SECONDS,
    Hints,
    Tagger,
    check_output_count,
)

HUB_PREFIX = "hf:"
TFLITE_MARK = b"TFL3"  # in bytes 4 to 8
YAMNET_NAME = "YAMNet"
SOURCES = "yamnet, a .tflite or .onnx file, a Transformers folder, or hf:OWNER/NAME"


def _check_size(files: list[Path], source: str) -> None:
    if sum(each.stat().st_size for each in files) > MAX_MODEL_BYTES:
        raise ModelError(f"{source} is over {MAX_MODEL_BYTES // 10**6} MB, the limit for a model: choose a smaller one")


def _from_folder(source: str, hints: Hints) -> Tagger:
    import transformers  # noqa: F401  # a missing extra is named before anything is downloaded

    from streamsed.importing.from_transformers import from_transformers

    if source.startswith(HUB_PREFIX):
        folder, commit = download_from_hub(source.removeprefix(HUB_PREFIX))
        name = f"{source.partition('@')[0]}@{commit}"
    else:
        folder, name = Path(source), Path(source).resolve().name
    _check_size([*folder.glob("*.safetensors")], name)
    return from_transformers(folder, name, hints)


def _convert(source: str, hints: Hints) -> Tagger:
    """The tagger in a file, a folder or a download. Each form's libraries are imported only for that form."""
    path = Path(source)
    if source.casefold() == "yamnet":
        from streamsed.importing.from_tflite import from_tflite

        return from_tflite(download_yamnet(), YAMNET_NAME, hints, YAMNET_TAPS)
    if source.startswith(HUB_PREFIX) or path.is_dir():
        return _from_folder(source, hints)
    if not path.is_file():
        shown = "a URL cannot be imported" if "://" in source or "@" in source else f"there is no file {source}"
        raise ModelError(f"{shown}: give {SOURCES}")
    _check_size([path], source)
    if (data := path.read_bytes())[4:8] == TFLITE_MARK:
        from streamsed.importing.from_tflite import from_tflite

        if hashlib.sha256(data).hexdigest() == YAMNET_SHA256:
            return from_tflite(data, YAMNET_NAME, hints, YAMNET_TAPS)
        return from_tflite(data, path.name, hints)
    from streamsed.importing.from_onnx import from_onnx

    return from_onnx(data, path, hints)


def open_tagger(source: str, hints: Hints) -> Tagger:
    """The tagger that `source` names, with a name for each of its scores."""
    if hints.sample_rate is not None and not MIN_SAMPLE_RATE <= hints.sample_rate <= MAX_SAMPLE_RATE:
        raise UsageError(f"--sample-rate is in hertz, from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}, as in 32000")
    if (
        hints.window_seconds is not None
        and not SHORTEST_WINDOW_SECONDS <= hints.window_seconds <= LONGEST_WINDOW_SECONDS
    ):
        raise UsageError(f"--window is in seconds, from {SHORTEST_WINDOW_SECONDS:g} to {LONGEST_WINDOW_SECONDS:g}")
    tagger = _convert(source, hints)
    count, name = check_output_count(tagger), tagger.origin.source
    if hints.classes:
        return replace(tagger, names=read_class_names(hints.classes, [count], name))
    if len(tagger.names) != count:
        raise ModelError(
            f"{name} gives {count} scores and names {len(tagger.names)} classes: "
            "list them in a file, one on each line, and give --classes"
        )
    return tagger
