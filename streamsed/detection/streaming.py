"""Runs a causal network with its state carried along, so that each frame is computed once.

Live audio takes the `step` graph, 80 ms at a time, and the `refresh` graph once a cell. Whole cells take the `block`
graph, which does both for many cells in one call. The scores are the same either way.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import TrainedMember
from streamsed.detection.device import Carried, join_rows
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.scorer import Frames, Request, mirror_pad
from streamsed.detection.session import Session, graph_session
from streamsed.detection.smoothing import Smoothing

CELLS_PER_CALL = 12  # over all the streams of a block call: more would no longer fit a CPU's cache
STEPS_PER_CALL = 64
CALL_SCALE_BY_PROVIDER = {"cpu": 1, "cuda": 16}  # a GPU takes this many times the streams in a call
BRIEF_SECONDS = 3.0  # a lone sound up to this long goes by steps, which take less time than opening the block graph


@dataclass(slots=True)
class _Track:
    """The graphs' tensors keep their batch axis."""

    state: Carried
    attention: Carried
    sums: Carried
    features: Floats  # the latest frames, of which the first `used` have been scored
    last_scores: Floats
    least_frames: int  # that are worth a call
    used: int = 0
    taps: list[Floats] = field(default_factory=list)  # one for each step of the cell so far
    scores: list[Floats] = field(default_factory=list)  # both heads', as the graphs give them
    recent: Floats | None = None  # the scores that the median still needs
    embeddings: list[Floats] = field(default_factory=list)  # from that of the first unfinished frame on
    finished: int = 0


class StreamingScorer:
    def __init__(self, model: Model, number: int, options: RunOptions, embed: bool) -> None:
        member = model.card.members[number]
        assert isinstance(member, TrainedMember)
        self._model, self._member, self._options = model, member, options
        self._classes = len(member.classes)
        self._call_scale = CALL_SCALE_BY_PROVIDER[options.provider]
        self._embedding = ["embedding"] if embed else []
        self._step = self._open_graph("step", ["next_state", "taps", "scores", *self._embedding])
        self._refresh = self._open_graph("refresh", ["next_sums", "next_attention"])
        self._smoothing = Smoothing(member.median_lengths, member.median_ahead, member.hold_odds)
        self._median = self._smoothing.median
        self._lag = member.lookahead_steps * member.scores_per_step
        self._lead = self._lag + self._median.after
        self.early_lead: int | None = self._lead
        self.embedding_units: int = self._step.output_shapes["embedding"][-1] if embed else 0
        no_scores = np.zeros((0, self._classes), np.float32)
        self._nothing = Frames(no_scores, no_scores, np.zeros((0, self.embedding_units), np.float32))

    def _open_graph(self, name: str, wanted: Sequence[str]) -> Session:
        prefix = f"{self._member.prefix}{name}/"
        return graph_session(
            self._model, prefix, wanted, self._options.provider, self._options.threads, name != "block"
        )

    @cached_property
    def _block(self) -> Session:
        """Live audio never needs it."""
        return self._open_graph("block", ["next_state", "next_sums", "next_attention", "scores", *self._embedding])

    def open(self, labels: Collection[str], patient: bool) -> _Track:
        shapes = self._step.input_shapes | self._refresh.input_shapes
        return _Track(
            state=np.zeros((1, *shapes["state"]), np.float32),
            attention=np.array(self._member.first_attention, np.float32).reshape(1, *shapes["attention"]),
            sums=np.zeros((1, *shapes["sums"]), np.float32),
            features=np.zeros((self._member.front_end.channels, 0, self._member.front_end.bands), np.float32),
            least_frames=self._member.frames_per_step * (self._member.span_steps if patient else 1),
            last_scores=np.zeros(self._classes, np.float32),
        )

    def known_at(self, frame: int) -> int:
        return frame + 1 + self._lead + -(frame + 1 + self._lead) % self._member.scores_per_step

    def score(self, requests: Sequence[Request]) -> list[Frames]:
        for request in requests:
            self._append(request.track, request.features, request.final_length is not None)
        per_step, per_cell = self._member.frames_per_step, self._member.span_steps
        waiting = [request.track for request in requests]
        length = requests[0].final_length if len(requests) == 1 else None
        is_brief = length is not None and length * self._member.score_seconds <= BRIEF_SECONDS
        while waiting := [track for track in waiting if track.features.shape[1] - track.used >= track.least_frames]:
            by_cells = defaultdict(list)
            for track in waiting:
                cells = 0 if track.taps or is_brief else (track.features.shape[1] - track.used) // (per_step * per_cell)
                by_cells[min(cells, CELLS_PER_CALL)].append(track)
            for cells, tracks in by_cells.items():
                size = (CELLS_PER_CALL // cells if cells else STEPS_PER_CALL) * self._call_scale
                for first in range(0, len(tracks), size):
                    if cells:
                        self._run_cells(tracks[first : first + size], cells * per_cell * per_step)
                    else:
                        self._run_step(tracks[first : first + size])
        return self._finish(requests)

    def _append(self, track: _Track, features: Floats, last: bool) -> None:
        # The look-ahead past the end of a stream is filled with its last frames, mirrored.
        per_step = self._member.frames_per_step
        ahead = (self._lead + 1) * self._member.frames_per_score
        drop = max(0, track.used - ahead - per_step)
        track.features = np.concatenate([track.features[:, drop:], features], axis=1)
        track.used -= drop
        if last:
            track.least_frames = per_step
            frames = track.features.shape[1] + ahead
            track.features = mirror_pad(track.features, frames + (track.used - frames) % per_step)

    @staticmethod
    def _take(tracks: Sequence[_Track], frames: int) -> Floats:
        for track in tracks:
            track.used += frames
        return np.array([track.features[:, track.used - frames : track.used] for track in tracks])

    def _run_step(self, tracks: Sequence[_Track]) -> None:
        state, taps, scores, *embedding = self._step.carry(
            features=self._take(tracks, self._member.frames_per_step),
            state=join_rows([track.state for track in tracks]),
            attention=join_rows([track.attention for track in tracks]),
        )
        self._keep(tracks, scores, embedding)
        for index, track in enumerate(tracks):
            track.state = state[index : index + 1]
            track.taps.append(taps[index])
        if full := [track for track in tracks if len(track.taps) == self._member.span_steps]:
            taps = np.array([track.taps for track in full])
            sums, attention = self._refresh.carry(taps=taps, sums=join_rows([track.sums for track in full]))
            for index, track in enumerate(full):
                track.sums, track.attention, track.taps = sums[index : index + 1], attention[index : index + 1], []

    def _run_cells(self, tracks: Sequence[_Track], frames: int) -> None:
        state, sums, attention, scores, *embedding = self._block.carry(
            features=self._take(tracks, frames),
            state=join_rows([track.state for track in tracks]),
            sums=join_rows([track.sums for track in tracks]),
        )
        self._keep(tracks, scores, embedding)
        for index, track in enumerate(tracks):
            track.state, track.sums, track.attention = (each[index : index + 1] for each in (state, sums, attention))

    def _keep(self, tracks: Sequence[_Track], scores: Floats, embedding: Sequence[Floats]) -> None:
        for index, track in enumerate(tracks):
            track.scores.append(scores[index])
            if embedding:
                track.embeddings.append(embedding[0][index].repeat(self._member.scores_per_step, axis=0))

    def _unsmoothed(self, track: _Track) -> Floats | None:
        """The track's new scores, after the older ones that the median needs; None if no frame is final yet."""
        if not track.scores:
            return None
        rows = np.concatenate(track.scores if track.recent is None else [track.recent, *track.scores])
        if track.recent is None:
            if len(rows) <= self._lead:
                return None
            # The late head's first scores are about the time before the stream began.
            rows = np.concatenate([rows[[self._lag] * self._median.before], rows[self._lag :]])
        track.scores = []
        return rows

    def _finish(self, requests: Sequence[Request]) -> list[Frames]:
        """Smooths the late scores, of all the streams that have equally many at once."""
        span = self._median.before + self._median.after
        by_length: dict[int, dict[int, Floats]] = defaultdict(dict)
        for index, request in enumerate(requests):
            if (rows := self._unsmoothed(request.track)) is not None:
                by_length[len(rows)][index] = rows
        results = [self._nothing] * len(requests)
        for length, group in by_length.items():
            rows = np.array(list(group.values())).swapaxes(0, 1)  # (rows, streams, both heads' classes)
            last_scores = np.array([requests[index].track.last_scores for index in group])
            late = self._smoothing.smooth_piece(rows[..., : self._classes], last_scores)
            early = rows[span:, :, self._classes :]
            for place, index in enumerate(group):
                track = requests[index].track
                track.recent, track.last_scores = rows[length - span :, place], late[-1, place]
                results[index] = self._frames(track, late[:, place], early[:, place], requests[index].final_length)
        return results

    def _frames(self, track: _Track, late: Floats, early: Floats, final_length: int | None) -> Frames:
        first = track.finished
        if not first:  # the first frames pass before there is a past to judge them by
            early = np.pad(early, [(self._lead, 0), (0, 0)])
        if final_length is not None:
            late, early = late[: final_length - first], early[: max(0, final_length - (first and first + self._lead))]
        track.finished += len(late)
        if not self._embedding:
            return Frames(late, early, self._nothing.embeddings)
        # A frame's embedding is that of the step in which the late head scores it.
        embeddings = np.concatenate(track.embeddings)[0 if first else self._lag :]
        track.embeddings = [embeddings[len(late) :]]
        return Frames(late, early, embeddings[: len(late)])
