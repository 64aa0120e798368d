"""What streamsed ships for a tagger that it knows: a head, reference sounds, and each class's weight and thresholds."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import NDArray

from streamsed.bundled import MODELS

YAMNET_KIT = MODELS / "yamnet"
YAMNET_TAPS = (53, 65, 83, 101)  # the tensors that the head reads: the outputs of its 7th, 11th, 17th and 23rd layers
HEAD_FILE, REFERENCE_FILE, FIT_FILE = "head.onnx", "reference.npz", "fit.json"


@dataclass(frozen=True)
class ClassFit:
    """How a tagger scores a class beside a network. Without one, its share is 1."""

    share: float = 0.6  # of the say, in a geometric mean
    bar: float = 0.3  # the tagger's score that bears out a network at the network's own threshold
    early_odds: float = 1.0  # the early threshold's odds, as a multiple of the threshold's


@dataclass(frozen=True)
class Kit:
    head: onnx.ModelProto  # from the tagger's outputs to `frame_scores`
    classes: dict[str, ClassFit]  # those of the head, in its order
    licence: str
    credits: str
    reference: dict[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> Self:
        plain = json.loads((folder / FIT_FILE).read_bytes())
        classes = {label: ClassFit(**own) for label, own in plain["classes"].items()}
        with np.load(folder / REFERENCE_FILE) as reference:
            return cls(onnx.load(folder / HEAD_FILE), classes, plain["licence"], plain["credits"], dict(reference))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.head, folder / HEAD_FILE)
        np.savez_compressed(folder / REFERENCE_FILE, allow_pickle=False, **self.reference)
        classes = {label: vars(own) for label, own in self.classes.items()}
        plain = {"licence": self.licence, "credits": self.credits, "classes": classes}
        (folder / FIT_FILE).write_text(json.dumps(plain, indent=1) + "\n", encoding="utf-8")

    def joined_to(self, graph: bytes) -> bytes:
        """The tagger's `graph`, with the head's `frame_scores` as one more output."""
        tagger = onnx.load_model_from_string(graph)
        head = onnx.compose.add_prefix(self.head, "head/", rename_inputs=False, rename_outputs=False)
        tagger.graph.node.extend(head.graph.node)
        tagger.graph.initializer.extend(head.graph.initializer)
        kept = [each for each in tagger.graph.output if not each.name.startswith("tap")]
        del tagger.graph.output[:]
        tagger.graph.output.extend([*kept, *head.graph.output])
        return tagger.SerializeToString()
