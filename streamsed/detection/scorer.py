"""The one interface of a model's members: sound in, finished frames out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamsed.arrays import Floats


class Frames(NamedTuple):
    """What one member has finished of one stream. Each part goes on from where it stopped in the last call."""

    scores: Floats  # (frames, classes)
    early_scores: Floats | None  # alike, but they run ahead of the scores by at least the scorer's `early_lead`
    embeddings: Floats  # (frames, units); empty unless they were asked for
    prominence: Floats | None = None  # (frames, 1), with embeddings of whole windows: how far a frame stands out


@dataclass(slots=True)
class Request:
    track: Any  # what the scorer's `open` gave for this stream
    samples: Floats  # (channels, n), at the member's rate
    features: Floats  # (channels, frames, bands): the engine computes them, as members may share a front end
    final_length: int | None  # the stream's length in score frames, once it has ended
    cue: Frames | None = None  # what the member before this one has just finished


class Scorer(Protocol):
    early_lead: int | None  # in score frames; None if there are no early scores
    embedding_units: int  # 0 if they were not asked for

    def open(self, labels: Collection[str], patient: bool) -> Any:
        """A new stream's track, whose frames have the classes of `member.only(labels)`.

        A patient one may hold frames back, to score them more cheaply with later ones.
        """

    def known_at(self, frame: int) -> int:
        """How many score frames of sound it takes to finish this one."""

    def score(self, requests: Sequence[Request]) -> list[Frames]: ...


def mirror_pad(features: Floats, frames: int) -> Floats:
    """Mirrored at the end up to `frames`. Silence there would be an event of its own."""
    missing = frames - features.shape[1]
    return np.pad(features, [(0, 0), (0, missing), (0, 0)], mode="symmetric") if missing > 0 else features
