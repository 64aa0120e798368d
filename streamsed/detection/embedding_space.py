"""The space in which a model's events are compared with each other: that of its reference sounds."""

import hashlib
import json
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats
from streamsed.detection.card import ImportedMember
from streamsed.detection.model import Model
from streamsed.detection.stored import has_array, read_array
from streamsed.detection.taught import Pool, Whitening, normalise, reference_prefix

NEIGHBOURS = 3
FEWEST_OF_A_KIND = 10  # reference embeddings, for them to stand for their label


def quantise(embeddings: Floats) -> NDArray[np.int8]:
    """To int8, at any length: `dequantise` scales it back to 1."""
    peaks = np.maximum(np.abs(embeddings).max(-1, keepdims=True), 1e-9)
    narrow: NDArray[np.int8] = (127 * embeddings / peaks).round().astype(np.int8)
    return narrow


def dequantise(embeddings: NDArray[np.int8]) -> Floats:
    return normalise(embeddings.astype(np.float32))


def choose_unlike(embeddings: Floats, count: int, max_cosine: float = np.inf) -> list[int]:
    """The first, and then each time the one that is least like those before, while that is below `max_cosine`."""
    chosen, nearest = [0], embeddings @ embeddings[0]
    while len(chosen) < count and nearest[best := int(nearest.argmin())] < max_cosine:
        chosen.append(best)
        nearest = np.maximum(nearest, embeddings @ embeddings[best])
    return chosen


class EmbeddingSpace:
    """One member's whitened embeddings. Vectors of two spaces can be compared only if the spaces have the same `id`."""

    def __init__(self, model: Model, number: int) -> None:
        member = model.card.members[number]
        self.member, self.whitening = number, Whitening.of(model, member)
        self.window_frames = Pool.of(member, model.card.finest_member.score_seconds).length
        self.dimensions = self.whitening.matrix.shape[1]
        # The whitening is fitted to what the weights give, so it changes whenever they do.
        self.id = hashlib.sha256(self.whitening.mean.tobytes() + self.whitening.matrix.tobytes()).hexdigest()[:16]
        self._model, self._prefix = model, reference_prefix(member)
        self._by_label: dict[str, Floats] = {}

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Of a network rather than a tagger, as that is done sooner. None if no member has reference sounds."""
        members = model.card.members
        usable = [number for number, each in enumerate(members) if has_array(model, reference_prefix(each) + "mean")]
        return cls(model, min(usable, key=lambda at: isinstance(members[at], ImportedMember))) if usable else None

    def project(self, raw: Floats) -> Floats:
        """From means of the member's own embeddings to vectors of length 1."""
        return normalise((raw - self.whitening.mean) @ self.whitening.matrix)

    def from_bytes(self, data: bytes) -> Floats:
        return dequantise(np.frombuffer(data, np.int8).reshape(-1, self.dimensions))

    def typicality(self, label: str, vectors: Floats) -> Floats:
        """Each vector's mean cosine with the nearest reference sounds of that label, or of all if it has none."""
        if label not in self._by_label:
            names = json.loads(self._read("kind_names").tobytes())
            own = self._read("prints")[self._read("kinds") == (names.index(label) if label in names else -1)]
            own = own.reshape(-1, self.dimensions)
            self._by_label[label] = dequantise(own) if len(own) >= FEWEST_OF_A_KIND else self._all_references
        cosines = vectors @ self._by_label[label].T
        typical: Floats = np.partition(cosines, -NEIGHBOURS)[:, -NEIGHBOURS:].mean(1)
        return typical

    @cached_property
    def _all_references(self) -> Floats:
        """One embedding of each sound."""
        return dequantise(self._read("prints")[:, 0])

    def _read(self, name: str) -> NDArray[np.int8]:
        return read_array(self._model, self._prefix + name)
