"""What both kinds of member have in common: features in, finished frame scores out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.session import Session

OpenGraph = Callable[[str, Sequence[str]], Session]  # a graph's name, and the outputs wanted from it


@dataclass(slots=True)
class Request:
    track: Any  # what the scorer's `open` gave for this stream
    features: Floats  # (channels, frames, bands)
    final_length: int | None  # the stream's length in score frames, once it has ended


class Scorer(Protocol):
    """A finished frame is a row of: the class scores; the early scores, if any; the embedding, if it was asked for."""

    early_lead: int  # how many frames further on a row's early scores look; 0 if there are none
    embedding_units: int  # 0 if it was not asked for

    def open(self, patient: bool = False) -> Any:
        """A new stream's track. A patient one may hold frames back, to score them more cheaply with later ones."""

    def score(self, requests: Sequence[Request]) -> list[Floats]:
        """The rows that became final, for each request."""


def lengthened(features: Floats, frames: int) -> Floats:
    """Mirrored at the end up to `frames`. Silence there would be an event of its own."""
    missing = frames - features.shape[1]
    return np.pad(features, [(0, 0), (0, missing), (0, 0)], mode="symmetric") if missing > 0 else features


def with_embedding(scores: Floats, embedding: Sequence[Floats]) -> Floats:
    """Puts (batch, steps, units), where there is one, beside each of a step's score frames."""
    if not embedding:
        return scores
    return np.concatenate([scores, embedding[0].repeat(scores.shape[1] // embedding[0].shape[1], axis=1)], axis=2)
