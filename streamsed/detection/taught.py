"""Scores taught classes. Each is a direction in a space of embeddings, and a frame scores by its cosine with it.

The embedding that is compared is the member's own, summed over the last moment, whitened, and scaled to a length of 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import ImportedMember, Member, TaughtClass
from streamsed.detection.model import Model
from streamsed.detection.stored import read_array

POOL_SECONDS = 0.8
LOG_ODDS_PER_COSINE = 20.0


def reference_prefix(member: Member) -> str:
    return f"{member.prefix}reference/"


def normalise(vectors: Floats) -> Floats:
    """Scales each to a length of 1."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def as_score(cosines: Floats, min_cosines: Floats | float) -> Floats:
    """A sigmoid of the cosines, which is 0.5 at `min_cosines`."""
    scores: Floats = 1 / (1 + np.exp(LOG_ODDS_PER_COSINE * (min_cosines - cosines)))
    return scores


class Pool:
    """Sums each row with those just before it, however the rows arrive."""

    def __init__(self, length: int) -> None:
        self.length = length
        self._recent: Floats | None = None

    @classmethod
    def of(cls, member: Member, frame_seconds: float) -> Self:
        """A tagger's embedding is that of a whole window already."""
        return cls(1 if isinstance(member, ImportedMember) else max(1, round(POOL_SECONDS / frame_seconds)))

    def push(self, rows: Floats) -> Floats:
        before = np.zeros((self.length, rows.shape[1]), np.float32) if self._recent is None else self._recent
        rows = np.concatenate([before, rows])
        self._recent, totals = rows[-self.length :].copy(), rows.cumsum(0, np.float64)
        sums: Floats = (totals[self.length :] - totals[: -self.length]).astype(np.float32)
        return sums


@dataclass(frozen=True)
class Whitening:
    """Brings an embedding to where the reference sounds centre on 0, and vary alike in every direction."""

    mean: Floats
    matrix: Floats

    @classmethod
    def of(cls, model: Model, member: Member) -> Self:
        return cls(
            *(read_array(model, reference_prefix(member) + name).astype(np.float32) for name in ("mean", "matrix"))
        )

    def apply(self, embeddings: Floats, pool: Pool) -> Floats:
        """From a member's embeddings to those that classes are taught and scored on."""
        return normalise(pool.push((embeddings - self.mean) @ self.matrix))


class TaughtHeads:
    """Some of a model's taught classes, which all read the embedding of one member."""

    def __init__(self, model: Model, taught: Sequence[TaughtClass]) -> None:
        self.member, self.labels = taught[0].member, [each.label for each in taught]
        member = model.card.members[self.member]
        # What `scores` takes of the member's frames.
        self.parts = ("embeddings", "prominence") if isinstance(member, ImportedMember) else ("embeddings",)
        self._whitening = Whitening.of(model, member)
        self._directions = np.array([each.direction for each in taught], np.float32)
        self._min_cosines = np.array([each.min_cosine for each in taught], np.float32)

    def scores(self, pool: Pool, embeddings: Floats, prominence: Floats | float = 1.0) -> Floats:
        vectors = self._whitening.apply(embeddings, pool)
        # Not a matrix product, whose rounding would change for one class when another is taught.
        return prominence * as_score((vectors[:, None] * self._directions).sum(2), self._min_cosines)
