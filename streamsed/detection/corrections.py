"""Holds back events that sound like one that was called wrong, unless they are closer to one that was called right."""

import logging
from collections.abc import Mapping
from typing import Self

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.embedding_space import EmbeddingSpace, dequantise
from streamsed.detection.events import Event
from streamsed.detection.gate import Reason
from streamsed.detection.model import Model
from streamsed.detection.recent_frames import RecentFrames
from streamsed.detection.stored import has_array, read_array

CORRECTION = "correction"
# Two sounds that are both typical of a label are close without being the same. So their cosine is lowered by this
# share of the typicality of each, as cohort normalisation does in speaker verification, and what is left must reach
# MIN_SIMILARITY. benchmarks/corrections.py measures the choice.
TYPICALITY_WEIGHT, MIN_SIMILARITY = 0.4, 0.19
# An onset is provisional, and the sound may have begun before it. So an earlier window is compared too.
EARLIER_SECONDS = 0.16
PATIENCE_SECONDS = 2.0
log = logging.getLogger(__name__)


class LabelCorrections:
    """One label's wrong and right examples, each an event's embedding under a name. It never changes."""

    def __init__(
        self, space: EmbeddingSpace, label: str, wrong: Mapping[str, Floats], right: Mapping[str, Floats]
    ) -> None:
        self._space, self._label = space, label
        self._names = [name for name, vectors in wrong.items() for _ in vectors]
        self._vectors = np.concatenate([*wrong.values(), *right.values()])
        self._discounts = TYPICALITY_WEIGHT * space.typicality(label, self._vectors[: len(self._names)])

    def find_match(self, vectors: Floats) -> str | None:
        """The name of the wrong example that holds back an event with these vectors, if one does."""
        cosines = vectors @ self._vectors.T
        wrong, right = cosines[:, : len(self._names)], cosines[:, len(self._names) :]
        discounted = wrong - self._discounts - TYPICALITY_WEIGHT * self._space.typicality(self._label, vectors)[:, None]
        similarities = np.where(wrong > right.max(initial=-1), discounted, -1).max(0, initial=-1)
        return self._names[best] if similarities[best := int(similarities.argmax())] >= MIN_SIMILARITY else None


def corrections_prefix(label: str) -> str:
    """Of the arrays in a model file."""
    return f"corrections/{label}/"


def read_wrong_vectors(model: Model, space: EmbeddingSpace, label: str) -> Floats | None:
    """Those that `teach --not` stored in the model. None if there are none, or they are of another space."""
    name = corrections_prefix(label) + space.id
    return dequantise(read_array(model, name)) if label in model.card.corrected and has_array(model, name) else None


class Corrections:
    """The judge of a HoldBackGate. Any thread may replace `by_label`."""

    def __init__(self, space: EmbeddingSpace, by_label: Mapping[str, LabelCorrections] | None = None) -> None:
        self.space, self.by_label = space, by_label or {}

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Those that the model file holds."""
        space, by_label = EmbeddingSpace.of(model) if model.card.corrected else None, {}
        for label in model.card.corrected:
            if space and (vectors := read_wrong_vectors(model, space, label)) is not None:
                by_label[label] = LabelCorrections(space, label, {model.name: vectors}, {})
            else:
                log.warning(
                    "The corrections of %s in %s were made for other weights: teach them again", label, model.name
                )
        return cls(space, by_label) if space and by_label else None

    def may_hold_back(self, event: Event) -> bool:
        return event.label in self.by_label

    def find_reason(self, event: Event, frames: RecentFrames, seconds: float) -> Reason | None:
        own = self.by_label.get(event.label)
        if own and (name := own.find_match(frames.embed(self.space, [seconds - EARLIER_SECONDS, seconds]))):
            return Reason(CORRECTION, name, PATIENCE_SECONDS)
        return None
