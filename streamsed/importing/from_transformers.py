"""Imports a Transformers audio classifier, with its feature extractor written into the graph.

Only safetensors are read, and only architectures that Transformers itself has: a model's own code is never run.
"""

import hashlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxscript  # noqa: F401  # torch's exporter needs it, and would say so only after a long wait
import torch
import transformers
from huggingface_hub import metadata_load
from torch import Tensor, nn

from streamsed.arrays import Floats
from streamsed.detection.card import Activation, Origin, Signature
from streamsed.detection.classifier import probabilities
from streamsed.detection.session import one_line
from streamsed.errors import ModelError
from streamsed.importing.extractors import EXTRACTORS
from streamsed.importing.names import are_audioset_names
from streamsed.importing.tagger import UNKNOWN_LICENCE, Hints, Tagger, choose_sample_rate, window_samples

SCORES, EMBEDDING = "class_logits", "sound_embedding"  # unlike any name that the exporter gives to a node
LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class _Whole(nn.Module):
    """From samples to logits, and to the input of the last dense layer as an embedding."""

    def __init__(self, extractor: nn.Module, network: nn.Module) -> None:
        super().__init__()
        name, self.last = [(name, each) for name, each in network.named_modules() if isinstance(each, nn.Linear)][-1]
        self.extractor, self.network, self._name = extractor, network, name

    @contextmanager
    def split_at_last_layer(self) -> Iterator[None]:
        self.network.set_submodule(self._name, nn.Identity())
        try:
            yield
        finally:
            self.network.set_submodule(self._name, self.last)

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.network(self.extractor(samples)).logits
        return self.last(embedding), embedding


@contextmanager
def _silence_warnings(source: str, remedy: str) -> Iterator[None]:
    """Both libraries talk a lot, and raise errors of every class."""
    transformers.logging.disable_progress_bar()
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ModelError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(f"{source} cannot be imported ({one_line(error)[:400]}): {remedy}") from None
    finally:
        logging.disable(logging.NOTSET)


def _load(folder: Path, source: str) -> tuple[Any, Any]:
    config = transformers.AutoConfig.from_pretrained(folder, **LOCAL_ONLY)
    if type(config) not in transformers.MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING:
        raise ModelError(f"{source} is a {config.model_type} model, and no audio classifier: choose one that is")
    if getattr(config, "quantization_config", None):
        raise ModelError(f"{source} is quantised, which takes code of its own: choose the version that is not")
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **LOCAL_ONLY)
    if type(extractor).__name__ not in EXTRACTORS:
        raise ModelError(
            f"{source} needs a {type(extractor).__name__}: choose a model with one of {', '.join(EXTRACTORS)}"
        )
    # Naming the attention keeps the config from asking for a kernel from the hub.
    network, report = transformers.AutoModelForAudioClassification.from_pretrained(
        folder,
        use_safetensors=True,
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
        **LOCAL_ONLY,
    )
    if missing := sorted(name for name in report["missing_keys"] if not name.endswith("masked_spec_embed")):
        raise ModelError(f"{source} is no trained audio classifier, as it lacks {missing[0]}: choose one that is")
    return extractor, network.eval()


def _weights_digest(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def from_transformers(folder: Path, source: str, hints: Hints) -> Tagger:
    if not (folder / "config.json").is_file():
        raise ModelError(f"{source} has no config.json: give a folder that Transformers saved, or a model file")
    if not (weights := sorted(folder.glob("*.safetensors"))):
        raise ModelError(f"{source} has no safetensors, and other weights can run code: save it again as safetensors")
    with _silence_warnings(source, "check that it is whole, and needs no code of its own"):
        extractor, network = _load(folder, source)
        in_graph = EXTRACTORS[type(extractor).__name__](extractor)
        card = (folder / "README.md").is_file() and metadata_load(folder / "README.md")
    rate = choose_sample_rate(extractor.sampling_rate, hints, source)
    length, whole = window_samples([in_graph.window_samples], rate, hints, source), _Whole(in_graph, network).eval()
    with (
        _silence_warnings(source, "export it to ONNX with its front end, and import that"),
        whole.split_at_last_layer(),
    ):
        program = torch.onnx.export(
            whole,
            (torch.zeros(2, length),),
            input_names=["samples"],
            output_names=[SCORES, EMBEDDING],
            dynamic_shapes=({0: torch.export.Dim.AUTO},),
            verbose=False,
        )
        assert program
        graph = program.model_proto
    batch = graph.graph.input[0].type.tensor_type.shape.dim[0]
    names = [str(network.config.id2label[number]) for number in range(network.config.num_labels)]
    # The AudioSet models are trained for many labels at once, but their configs do not say so.
    many = network.config.problem_type == "multi_label_classification" or are_audioset_names(names) or len(names) == 1
    activation: Activation = "sigmoid" if many else "softmax"
    if batch.dim_value:
        raise ModelError(
            f"{source} takes batches of one size alone: export it to ONNX with its front end, and import that"
        )

    @torch.no_grad()
    def original(window: Floats) -> Floats:
        logits = network(**extractor(window, sampling_rate=rate, return_tensors="pt")).logits
        scores: Floats = probabilities(logits.numpy(), activation)[0]
        return scores

    return Tagger(
        graph.SerializeToString(),
        Signature("onnx", "samples", (-1, length), SCORES, activation, EMBEDDING, whole.last.in_features),
        rate,
        names,
        Origin(source, _weights_digest(weights), str((card or {}).get("license") or UNKNOWN_LICENCE)),
        original,
    )
