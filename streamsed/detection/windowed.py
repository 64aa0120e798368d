"""Runs a two-way network on sliding windows, and merges what they say about each frame."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import TrainedMember
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.scorer import Frames, Request, mirror_pad
from streamsed.detection.session import graph_session
from streamsed.detection.smoothing import Smoothing
from streamsed.errors import SettingsError

LIVE_HOP_SECONDS = 1.0
TRUSTED_SECONDS = 1.5  # a window's say on a frame grows with the distance from its edge, up to this
BATCH_BY_PROVIDER = {"cpu": 1, "cuda": 32}  # on a CPU, more than one window no longer fits the cache


@dataclass
class _Track:
    """Places are in score frames."""

    features: Floats
    features_start: int = 0
    window_end: int = 0
    finished: int = 0
    sums: Floats | None = None  # from `finished` on: weighted rows, with the weight as the last column


@dataclass
class _Window:
    start: int
    end: int
    features: Floats
    rows: Floats | None = None


class WindowedScorer:
    """Windows end at multiples of the hop, and are shorter at a stream's start. The look-ahead is half a hop."""

    early_lead: int | None = None

    def __init__(self, model: Model, number: int, options: RunOptions, embed: bool) -> None:
        member = model.card.members[number]
        assert isinstance(member, TrainedMember)
        on_files = member.span_seconds / (1 if member.whole_clips else 2)
        hop_seconds = options.hop_seconds or (on_files if options.files else min(LIVE_HOP_SECONDS, member.span_seconds))
        self._member = member
        self._length = member.span_steps * member.scores_per_step
        longest = member.span_seconds
        if (
            not member.score_seconds / 2
            < hop_seconds
            < longest + member.frames_per_step * member.front_end.frame_seconds
        ):
            raise SettingsError(f"the hop must be from {member.score_seconds:g} to {longest:g} s for this model")
        self._hop = min(round(hop_seconds / member.score_seconds), self._length)
        self._lookahead = min(self._hop // 2, self._length - self._hop)
        self._batch = BATCH_BY_PROVIDER[options.provider]
        self._map = ThreadPoolExecutor(options.jobs).map if options.jobs > 1 and options.provider == "cpu" else map
        self._smoothing = Smoothing(member.median_lengths, member.median_ahead)
        wanted = ["scores", "weak", "embedding"] if embed else ["scores", "weak"]
        self._run = graph_session(model, f"{member.prefix}window/", wanted, options.provider, options.threads)
        self.embedding_units: int = self._run.output_shapes["embedding"][-1] if embed else 0
        self._width = len(member.classes) + self.embedding_units

    def open(self, labels: Collection[str], patient: bool) -> _Track:
        return _Track(np.zeros((self._member.front_end.channels, 0, self._member.front_end.bands), np.float32))

    def known_at(self, frame: int) -> int:
        return frame + 1 + self._lookahead + -(frame + 1 + self._lookahead) % self._hop

    def score(self, requests: Sequence[Request]) -> list[Frames]:
        due = [self._cut_windows(request.track, request.features, request.final_length) for request in requests]
        by_length = defaultdict(list)
        for windows in due:
            for window in windows:
                by_length[window.features.shape[1]].append(window)
        size = self._batch
        batches = [alike[at : at + size] for alike in by_length.values() for at in range(0, len(alike), size)]
        list(self._map(self._predict, batches))
        return [
            self._merge(each.track, windows, each.final_length) for each, windows in zip(requests, due, strict=True)
        ]

    def _cut_windows(self, track: _Track, new: Floats, final_length: int | None) -> list[_Window]:
        per_score = self._member.frames_per_score
        features = np.concatenate([track.features, new], axis=1)
        known = track.features_start + features.shape[1] // per_score if final_length is None else final_length
        ends = list(range(track.window_end + self._hop, known + 1, self._hop))
        if final_length is not None and final_length > max(ends, default=track.window_end):
            ends.append(final_length)
        windows = []
        for end in ends:
            start = max(0, end - self._length)
            frames = features[:, (start - track.features_start) * per_score : (end - track.features_start) * per_score]
            windows.append(_Window(start, end, self._filled(frames, (end - start) * per_score)))
            track.window_end = end
        keep_from = max(0, track.window_end - self._length)
        track.features = features[:, (keep_from - track.features_start) * per_score :].copy()
        track.features_start = keep_from
        return windows

    def _filled(self, features: Floats, frames: int) -> Floats:
        """A short window, brought to a length that the network takes."""
        member = self._member
        if not member.whole_clips:
            return mirror_pad(features, frames + -frames % member.frames_per_step)
        missing = member.span_steps * member.frames_per_step - features.shape[1]
        return np.pad(features, [(0, 0), (0, missing), (0, 0)], constant_values=np.log(member.front_end.floor))

    def _predict(self, windows: Sequence[_Window]) -> None:
        strong, weak, *embedding = self._run(features=np.stack([window.features for window in windows]))
        masks = weak if self._member.weak_mask else [None] * len(strong)
        scores = np.stack([self._smoothing.smooth(*each) for each in zip(strong, masks, strict=True)])
        # Scores and embeddings are averaged alike, so they go side by side until they are final.
        by_frame = (each.repeat(scores.shape[1] // each.shape[1], axis=1) for each in embedding)
        for window, rows in zip(windows, np.concatenate([scores, *by_frame], axis=2), strict=True):
            window.rows = rows[: window.end - window.start]

    def _merge(self, track: _Track, windows: Sequence[_Window], final_length: int | None) -> Frames:
        first = track.finished
        sums = np.zeros((track.window_end - first, self._width + 1), np.float32)
        if track.sums is not None:
            sums[: len(track.sums)] = track.sums
        for window in windows:
            assert window.rows is not None
            places = np.arange(track.finished, window.end)
            from_edge = np.minimum(window.end - places, places - window.start + 1 if window.start else np.inf)
            weights = np.minimum(from_edge * self._member.score_seconds, TRUSTED_SECONDS)[:, None]
            sums[places - first, :-1] += weights * window.rows[places - window.start]
            sums[places - first, -1:] += weights
            if window.end % self._hop == 0:
                track.finished = window.end - self._lookahead
        done = (track.finished if final_length is None else final_length) - first
        track.sums = sums[done:].copy()
        means, classes = sums[:done, :-1] / sums[:done, -1:], len(self._member.classes)
        return Frames(means[:, :classes], None, means[:, classes:])
