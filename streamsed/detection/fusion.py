"""Brings the members' scores onto one grid of frames, and takes their weighted mean for each class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats, Indices
from streamsed.detection.card import Card

TIE = 1e-4  # a frame's centre on the edge between two of a member's goes to the later, whatever the rounding


def covering(centres: NDArray[np.floating], pace: float, length: int) -> Indices:
    """The frame of a member that holds each centre of the model's frames."""
    frames: Indices = np.minimum((centres * pace + TIE).astype(np.intp), length - 1)
    return frames


class FusionWeights:
    """Each class is fused from the members that have it. The finest member's frames are the model's."""

    def __init__(self, card: Card) -> None:
        self.finest = min(card.members, key=lambda member: member.score_seconds)
        self.paces = [self.finest.score_seconds / member.score_seconds for member in card.members]
        self.class_counts = [len(member.classes) for member in card.members]
        sources = [
            (label, member.weight * factor)
            for member in card.members
            for label, factor in zip(member.classes, member.class_weights or [1] * len(member.classes), strict=True)
        ]
        self.matrix = np.array([[weight * (label == name) for name in card.classes] for label, weight in sources], "f4")
        self.matrix /= self.matrix.sum(0)
        biases = np.concatenate([member.biases or np.zeros(len(member.classes)) for member in card.members])
        self.bias = (biases @ self.matrix).astype(np.float32)

    def fused(self, scores: Floats) -> Floats:
        """From the members' scores side by side."""
        fused: Floats = (scores @ self.matrix - self.bias).clip(0, 1)
        return fused


class Fusion:
    """One stream's frames, each held until every member has finished it."""

    def __init__(self, weights: FusionWeights, embedding_starts: Sequence[int]) -> None:
        self._weights = weights
        self._embedding_starts = embedding_starts
        self._held: list[Floats] = []
        self._first_held = [0] * len(weights.paces)
        self._finished = 0

    def push(self, rows: Sequence[Floats], final_length: int | None) -> tuple[Floats, Floats]:
        """Each member's new rows, to the fused scores and the members' embeddings side by side."""
        weights = self._weights
        held = [np.concatenate(pair) for pair in zip(self._held, rows, strict=True)] if self._held else list(rows)
        ends = [first + len(each) for first, each in zip(self._first_held, held, strict=True)]
        ready = min(int(np.ceil((end - TIE) / pace - 0.5)) for end, pace in zip(ends, weights.paces, strict=True))
        centres = np.arange(self._finished, ready if final_length is None else final_length) + 0.5
        self._finished += len(centres)
        scores, embeddings = [], []
        for index, pace in enumerate(weights.paces):
            first = self._first_held[index]
            aligned = held[index][covering(centres, pace, ends[index]) - first]
            scores.append(aligned[:, : weights.class_counts[index]])
            embeddings.append(aligned[:, self._embedding_starts[index] :])
            self._first_held[index] = max(first, min(int(self._finished * pace), ends[index]) - 1)
            held[index] = held[index][self._first_held[index] - first :]
        self._held = held
        return weights.fused(np.concatenate(scores, axis=1)), np.concatenate(embeddings, axis=1)
