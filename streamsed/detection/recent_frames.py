"""The last seconds of a stream's frames, for looking back at an event."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from streamsed.arrays import Doubles, Floats, Indices
from streamsed.detection.embedding_space import EmbeddingSpace
from streamsed.detection.events import Update
from streamsed.detection.features import SILENCE_DBFS

KEPT_SECONDS = 6.5


class RecentFrames:
    """Keeps whole updates and joins them only when asked, so that a stream with no event pays next to nothing.

    Times are on the stream's clock. One that is out of reach stands for the nearest that is kept.
    """

    def __init__(self) -> None:
        self.until = -np.inf  # the end of the last frame
        self._updates: deque[Update] = deque()

    def push(self, update: Update) -> None:
        if count := len(update.scores):
            updates, clock = self._updates, update.clock
            updates.append(update)
            first_needed = update.first_frame - KEPT_SECONDS / clock.frame_seconds
            while len(updates) > 1 and updates[1].first_frame <= first_needed:
                updates.popleft()
            self.until = clock.start_seconds + (update.first_frame + count) * clock.frame_seconds + 1e-6

    def embed(self, space: EmbeddingSpace, ends: ArrayLike) -> Floats:
        """A vector for the window that ends at each of these times, which must rise."""
        if not self._updates:
            return np.zeros((0, space.dimensions), np.float32)
        stops = self._frames(ends)
        first = max(stops[0] - space.window_frames, self._updates[0].first_frame)
        rows = self._read("embeddings", first, stops[-1])
        # A Hann window: the edges hold more of the background, which a false alarm shares with the true events.
        before_end = stops[:, None] - np.arange(first, stops[-1])
        phases = before_end.clip(0, space.window_frames + 1) / (space.window_frames + 1)
        weights = np.square(np.sin(np.pi * phases, dtype=np.float32))
        return space.project(weights @ rows / weights.sum(1, keepdims=True))

    def peak_scores(self, column: int, times: Doubles, reach_seconds: float) -> Floats:
        """The highest score within that reach of each of these times, which must rise. There must be frames."""
        steps = np.arange(-reach_seconds, reach_seconds + 1e-6, self._updates[0].clock.frame_seconds)
        frames = self._frames(times[:, None] + steps) - 1
        peaks: Floats = self._read("scores", frames[0, 0], frames[-1, -1] + 1)[frames - frames[0, 0], column].max(1)
        return peaks

    def peak_level(self, start: float, stop: float) -> float:
        if not self._updates:
            return SILENCE_DBFS
        first, last = self._frames([start, stop])
        return float(self._read("levels_dbfs", first - 1, last).max())

    def _frames(self, times: ArrayLike) -> Indices:
        """The numbers of the frames that begin then. There is always a kept frame before each."""
        oldest, newest = self._updates[0], self._updates[-1]
        since = np.asarray(times) - newest.clock.start_seconds
        frames = np.rint(since / newest.clock.frame_seconds).astype(np.intp)
        kept: Indices = np.minimum(np.maximum(frames, oldest.first_frame + 1), newest.first_frame + len(newest.scores))
        return kept

    def _read(self, part: str, first: int, stop: int) -> Floats:
        parts, first, stop = [], int(first), int(stop)  # numpy's integers are slow to compare
        for update in reversed(self._updates):
            if update.first_frame < stop:
                parts.append(getattr(update, part)[max(0, first - update.first_frame) : stop - update.first_frame])
            if update.first_frame <= first:
                break
        return np.concatenate(parts[::-1])
