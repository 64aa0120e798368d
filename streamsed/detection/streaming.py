"""Runs a causal network with its state carried along, so that each frame is computed once.

Live audio takes the `step` graph, 80 ms at a time, and the `refresh` graph once a cell. Whole cells take the `block`
graph, which does both for many cells in one call. The scores are the same either way.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import Member
from streamsed.detection.hold import held
from streamsed.detection.median import Median
from streamsed.detection.scorer import OpenGraph, Request, lengthened, with_embedding
from streamsed.detection.session import Session

CELLS_PER_CALL = 12  # over all the streams of a block call: more would no longer fit a CPU's cache
STEPS_PER_CALL = 64


@dataclass(slots=True)
class _Track:
    """The graphs' tensors keep their batch axis."""

    state: Floats
    attention: Floats
    sums: Floats
    features: Floats  # the latest frames, of which the first `used` have been scored
    last_scores: Floats
    least_frames: int  # that are worth a call
    used: int = 0
    taps: list[Floats] = field(default_factory=list)  # one for each step of the cell so far
    rows: list[Floats] = field(default_factory=list)  # from the network, not yet smoothed
    recent: Floats | None = None  # the rows that the median still needs
    finished: int = 0


def _batch(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class StreamingScorer:
    def __init__(self, member: Member, open_graph: OpenGraph, embed: bool) -> None:
        self._member, self._open_graph = member, open_graph
        self._classes = len(member.classes)
        self._embedding = ["embedding"] * embed
        self._step = open_graph("step", ["next_state", "taps", "scores", *self._embedding])
        self._refresh = open_graph("refresh", ["next_sums", "next_attention"])
        self._median = Median(member.median_lengths, member.median_ahead)
        self._hold_odds = np.array(member.hold_odds, np.float32)
        self._lag = member.lookahead_steps * member.scores_per_step
        self.early_lead = self._lag + self._median.after
        self.embedding_units: int = embed * self._step.output_shapes["embedding"][-1]
        self._no_rows = np.zeros((0, 2 * self._classes + self.embedding_units), np.float32)

    @cached_property
    def _block(self) -> Session:
        """Live audio never needs it."""
        return self._open_graph("block", ["next_state", "next_sums", "next_attention", "scores", *self._embedding])

    def open(self, patient: bool = False) -> _Track:
        shapes = self._step.input_shapes | self._refresh.input_shapes
        return _Track(
            state=np.zeros((1, *shapes["state"]), np.float32),
            attention=np.array(self._member.first_attention, np.float32).reshape(1, *shapes["attention"]),
            sums=np.zeros((1, *shapes["sums"]), np.float32),
            features=np.zeros((self._member.front_end.channels, 0, self._member.front_end.bands), np.float32),
            least_frames=self._member.frames_per_step * (self._member.span_steps if patient else 1),
            last_scores=np.zeros(self._classes, np.float32),
        )

    def score(self, requests: Sequence[Request]) -> list[Floats]:
        for request in requests:
            self._append(request.track, request.features, request.final_length is not None)
        per_step, per_cell = self._member.frames_per_step, self._member.span_steps
        waiting = [request.track for request in requests]
        while waiting := [track for track in waiting if track.features.shape[1] - track.used >= track.least_frames]:
            by_cells = defaultdict(list)
            for track in waiting:
                cells = 0 if track.taps else (track.features.shape[1] - track.used) // (per_step * per_cell)
                by_cells[min(cells, CELLS_PER_CALL)].append(track)
            for cells, tracks in by_cells.items():
                size = CELLS_PER_CALL // cells if cells else STEPS_PER_CALL
                for first in range(0, len(tracks), size):
                    if cells:
                        self._run_cells(tracks[first : first + size], cells * per_cell * per_step)
                    else:
                        self._run_step(tracks[first : first + size])
        return self._finish(requests)

    def _append(self, track: _Track, features: Floats, last: bool) -> None:
        # The look-ahead past the end of a stream is filled with its last frames, mirrored.
        per_step = self._member.frames_per_step
        ahead = (self.early_lead + 1) * self._member.frames_per_score
        drop = max(0, track.used - ahead - per_step)
        track.features = np.concatenate([track.features[:, drop:], features], axis=1)
        track.used -= drop
        if last:
            track.least_frames = per_step
            frames = track.features.shape[1] + ahead
            track.features = lengthened(track.features, frames + (track.used - frames) % per_step)

    @staticmethod
    def _take(tracks: Sequence[_Track], frames: int) -> Floats:
        for track in tracks:
            track.used += frames
        return _batch([track.features[None, :, track.used - frames : track.used] for track in tracks])

    def _run_step(self, tracks: Sequence[_Track]) -> None:
        state, taps, scores, *embedding = self._step(
            features=self._take(tracks, self._member.frames_per_step),
            state=_batch([track.state for track in tracks]),
            attention=_batch([track.attention for track in tracks]),
        )
        rows = with_embedding(scores, embedding)
        for index, track in enumerate(tracks):
            track.state = state[index : index + 1]
            track.taps.append(taps[index])
            track.rows.append(rows[index])
        if full := [track for track in tracks if len(track.taps) == self._member.span_steps]:
            taps = np.array([track.taps for track in full])
            sums, attention = self._refresh(taps=taps, sums=_batch([track.sums for track in full]))
            for index, track in enumerate(full):
                track.sums, track.attention, track.taps = sums[index : index + 1], attention[index : index + 1], []

    def _run_cells(self, tracks: Sequence[_Track], frames: int) -> None:
        state, sums, attention, scores, *embedding = self._block(
            features=self._take(tracks, frames),
            state=_batch([track.state for track in tracks]),
            sums=_batch([track.sums for track in tracks]),
        )
        rows = with_embedding(scores, embedding)
        for index, track in enumerate(tracks):
            track.state, track.sums, track.attention = (each[index : index + 1] for each in (state, sums, attention))
            track.rows.append(rows[index])

    def _unsmoothed(self, track: _Track) -> Floats | None:
        """The track's new rows, after the older ones that the median needs; None if no frame is final yet."""
        if not track.rows:
            return None
        rows = np.concatenate(track.rows if track.recent is None else [track.recent, *track.rows])
        if track.recent is None:
            if len(rows) <= self.early_lead:
                return None
            # The first rows are about the time before the stream began.
            rows = np.concatenate([rows[[self._lag] * self._median.before], rows[self._lag :]])
        track.rows = []
        return rows

    def _finish(self, requests: Sequence[Request]) -> list[Floats]:
        """Lines up each frame's smoothed late scores, the newest early scores, and its embedding."""
        before, span, classes = self._median.before, self._median.before + self._median.after, self._classes
        by_length: dict[int, dict[int, Floats]] = defaultdict(dict)
        for index, request in enumerate(requests):
            if (rows := self._unsmoothed(request.track)) is not None:
                by_length[len(rows)][index] = rows
        results = [self._no_rows] * len(requests)
        for length, group in by_length.items():
            rows = np.array(list(group.values())).swapaxes(0, 1)  # (rows, streams, columns)
            last_scores = np.array([requests[index].track.last_scores for index in group])
            scores = held(self._median(rows[..., :classes]), last_scores, self._hold_odds)
            early, embedding = rows[span:, :, classes : 2 * classes], rows[before:, :, 2 * classes :][: length - span]
            finished = np.concatenate([scores, early, embedding], axis=2)
            for place, index in enumerate(group):
                track, final_length, own = requests[index].track, requests[index].final_length, finished[:, place]
                track.recent, track.last_scores = rows[length - span :, place], scores[-1, place]
                if final_length is not None:
                    own = own[: final_length - track.finished]
                    own[max(0, len(own) - self.early_lead) :, classes : 2 * classes] = 0
                track.finished += len(own)
                results[index] = own
        return results
