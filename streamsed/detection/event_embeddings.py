"""Gives each event an embedding: a few vectors that stand for its sound, from which no audio can be played."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.embedding_space import EmbeddingSpace, choose_unlike
from streamsed.detection.events import Event, Update
from streamsed.detection.gate import JUDGE_SECONDS
from streamsed.detection.recent_frames import RecentFrames
from streamsed.detection.taught import POOL_SECONDS

MAX_VECTORS, MAX_COSINE = 16, 0.75  # a vector that is closer than this to a kept one adds nothing
HOP_SECONDS, BATCH_SECONDS = 0.12, 2.0
HALF_WINDOW_SECONDS = POOL_SECONDS / 2
# In another room, another part of the same sound may raise the label. So the time around an event counts too,
# wherever the label scores at all.
CONTEXT_SECONDS, CONTEXT_SCORE = 3.0, 0.05


@dataclass(slots=True)
class _Followed:
    column: int
    onset: float
    embedded_until: float
    offset: float = np.inf
    is_closing: bool = False  # its offset has just come
    vectors: Floats | None = None


class EventEmbedder[Key: Hashable]:
    """Follows one stream's events, each under a key of the caller's."""

    def __init__(self, space: EmbeddingSpace, frames: RecentFrames, labels: Sequence[str]) -> None:
        self._space, self._frames, self._labels = space, frames, labels
        self._followed: dict[Key, _Followed] = {}

    def follow(self, key: Key, event: Event) -> None:
        """Takes its onset, and later its offset."""
        if event.offset is None:
            self._followed[key] = _Followed(self._labels.index(event.label), event.onset, event.onset - CONTEXT_SECONDS)
        else:
            self._followed[key].offset, self._followed[key].is_closing = event.offset, True

    def collect(self, ended: bool) -> list[tuple[Key, Floats]]:
        """The embeddings that are new or have grown: with an offset, and every few seconds before and just after."""
        now, changed = self._frames.until, []
        for key, each in list(self._followed.items()):
            last = max(each.offset, each.onset + JUDGE_SECONDS) + CONTEXT_SECONDS
            due = min(last, max(each.embedded_until + BATCH_SECONDS, each.onset + BATCH_SECONDS))
            if ended or now >= (each.onset + JUDGE_SECONDS if each.is_closing else due):
                each.is_closing = False
                if self._grow(each, min(now, last)) and each.vectors is not None:
                    changed.append((key, each.vectors))
                if ended or now >= last:
                    del self._followed[key]
        return changed

    def _grow(self, each: _Followed, until: float) -> bool:
        if until == -np.inf:
            return False
        if is_new := each.vectors is None:
            each.vectors = self._frames.embed(self._space, [each.onset + JUDGE_SECONDS])
        ends = np.arange(each.embedded_until + HOP_SECONDS, until, HOP_SECONDS)
        if not len(ends):
            return is_new
        each.embedded_until, middles = float(ends[-1]), ends - HALF_WINDOW_SECONDS
        is_within = (each.onset <= middles) & (middles <= each.offset)
        ends = ends[is_within | (self._frames.peak_scores(each.column, middles, HOP_SECONDS) > CONTEXT_SCORE)]
        if not len(ends):
            return is_new
        known = len(each.vectors)
        vectors = np.concatenate([each.vectors, self._frames.embed(self._space, ends)])
        chosen = choose_unlike(vectors, MAX_VECTORS, MAX_COSINE)
        if max(chosen) >= known:
            each.vectors = vectors[chosen]
        return is_new or max(chosen) >= known


def embed_events(space: EmbeddingSpace, labels: Sequence[str], whole: Update) -> list[tuple[Event, Floats]]:
    """The closed events of a recording that was scored in one step, each with its embedding."""
    frames = RecentFrames()
    frames.push(whole)
    embedder, closed = EventEmbedder[Event](space, frames, labels), [e for e in whole.events if e.offset is not None]
    for event in closed:
        embedder.follow(event, Event(event.label, event.onset, None, event.score, event.level_dbfs))
        embedder.follow(event, event)
    return embedder.collect(ended=True)
