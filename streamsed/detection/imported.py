"""Runs an imported tagger on sliding windows, and makes frame scores of its one score for each window.

A window's score is spread over its frames: by our head, for the classes that it has, and else by their prominence.
A frame's score is the mean over the windows that cover it. Its early score is what the first of them says.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import HOLD_ODDS, ImportedMember
from streamsed.detection.classifier import Classifier, Outputs, levelled
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.scorer import Frames, Request
from streamsed.detection.smoothing import hold_scores
from streamsed.detection.stored import read_array
from streamsed.detection.tagger_gate import BANDS, Gate, band_power, prominence

GRAPH = "graph"  # the name of the array that holds the tagger's own file
STANDING_WEIGHT = 2.0**-10
TRUSTED_SHARE = 1 / 3  # a window's say on a frame grows with the distance from its end, up to this share of it
NOTHING = Frames(*[np.zeros((0, 0), np.float32)] * 4)


class _Columns:
    """Where one choice of classes is found among the outputs."""

    def __init__(self, member: ImportedMember) -> None:
        self.count, head = len(member.classes), member.head_classes
        self.from_head = np.array([place for place, label in enumerate(member.classes) if label in head], np.intp)
        self.in_head = np.array([head.index(member.classes[place]) for place in self.from_head], np.intp)
        self.others = np.array([place for place, label in enumerate(member.classes) if label not in head], np.intp)
        self.outputs = np.array([output for place in self.others for output in member.outputs[place]], np.intp)
        self.starts = np.cumsum([0, *(len(member.outputs[place]) for place in self.others)])[:-1]


@dataclass(slots=True)
class _Track:
    columns: _Columns
    power: Floats  # `band_power` of the last window's frames
    sums: Floats  # for the latest frames: weighted rows, with the weight as the last column
    standing: Floats  # the row of a frame that no window covers
    last_scores: Floats
    gate: Gate = field(default_factory=Gate)
    samples: list[Floats] = field(default_factory=list)  # from a window before `heard` on
    features: list[Floats] = field(default_factory=list)  # from `heard` on
    feature_count: int = 0
    cues: list[float] = field(default_factory=list)
    cues_used: int = 0
    heard: int = 0  # frames, up to the end of the last hop
    newest: int = 0  # the same, once that hop is in `sums`
    finished: int = 0


@dataclass(slots=True)
class _Hop:
    stop: int  # its last frame, and one
    window: Floats | None  # (channels, n); None if the gate stays shut
    power: Floats
    outputs: Outputs | None = None


def mixed_down(window: Floats) -> Floats:
    """Channels that oppose the loudest are turned over, so that none cancels another."""
    if len(window) == 1:
        return window.reshape(-1)
    centred = window - window.mean(1, keepdims=True)
    products = centred @ centred[np.square(centred).sum(1).argmax()]
    mixed: Floats = np.where(products < 0, -1, 1).astype(np.float32) @ centred / len(window)
    return mixed


class ImportedScorer:
    """Windows end at multiples of the hop, and at the stream's end.

    Until a frame is final, its scores, its prominence and its embedding are averaged side by side, as one row.
    """

    def __init__(self, model: Model, number: int, options: RunOptions, embed: bool) -> None:
        member = model.card.members[number]
        assert isinstance(member, ImportedMember)
        self._member, self._hop, self._length = member, member.hop_frames, member.signature.window_samples
        self._classifier = Classifier(
            read_array(model, member.prefix + GRAPH).tobytes(), model.path, member.signature, options
        )
        self.early_lead: int | None = member.lookahead_frames
        self.embedding_units = embed * member.signature.embedding_units
        self._frame_samples = member.frames_per_score * member.front_end.hop_size
        self._span = member.lookahead_frames + self._hop  # the frames that a window has a say on
        trusted = TRUSTED_SHARE * self._length / self._frame_samples
        self._weights = np.minimum(np.arange(self._span, 0, -1, dtype=np.float32), trusted)[:, None]
        # The cueing network's frames to one of ours, or 0 if there is none.
        self._cue_pace = member.cued and member.score_seconds / model.card.members[number - 1].score_seconds
        self._columns: dict[frozenset[str], _Columns] = {}

    def open(self, labels: Collection[str], patient: bool) -> _Track:
        if (key := frozenset(labels)) not in self._columns:
            self._columns[key] = _Columns(self._member.only(key))
        columns = self._columns[key]
        width = columns.count + (1 + self.embedding_units) * bool(self.embedding_units)
        return _Track(
            columns,
            np.zeros((0, BANDS), np.float32),
            np.zeros((self._span, width + 1), np.float32),
            np.zeros(width, np.float32),
            np.zeros(columns.count, np.float32),
        )

    def known_at(self, frame: int) -> int:
        stop = frame + 1 + self._member.lookahead_frames
        return stop + -stop % self._hop

    def score(self, requests: Sequence[Request]) -> list[Frames]:
        due = [self._cut_hops(request) for request in requests]
        running = [(hop, hop.window) for hops in due for hop in hops if hop.window is not None]
        for first in range(0, len(running), self._classifier.batch_size):
            batch = running[first : first + self._classifier.batch_size]
            outputs = self._classifier(levelled(np.array([mixed_down(window) for _, window in batch])))
            for (hop, _), own in zip(batch, outputs, strict=True):
                hop.outputs = own
        return [
            self._merge(each.track, hops, each.final_length) if hops or each.final_length else NOTHING
            for each, hops in zip(requests, due, strict=True)
        ]

    def _cut_hops(self, request: Request) -> list[_Hop]:
        track: _Track = request.track
        if request.samples.size:
            track.samples.append(request.samples.copy())  # the caller may use its buffer again
        track.features.append(request.features[0])
        track.feature_count += request.features.shape[1]
        if self._cue_pace and request.cue and request.cue.early_scores is not None:
            track.cues += request.cue.early_scores.max(1).tolist()
        if request.final_length is not None:
            return self._hops(track, request.final_length - track.heard)
        frames = track.feature_count // self._member.frames_per_score
        if self._cue_pace:
            frames = min(frames, int((track.cues_used + len(track.cues)) / self._cue_pace + 1e-6) - track.heard)
        return self._hops(track, frames - frames % self._hop) if frames >= self._hop else []

    def _hops(self, track: _Track, count: int) -> list[_Hop]:
        """Those of the next `count` frames."""
        if count <= 0:
            return []
        per_score, hop_samples = self._member.frames_per_score, self._hop * self._frame_samples
        features, samples = np.concatenate(track.features), np.concatenate(track.samples, axis=1)
        if not track.heard:  # silence, at the level of the DC offset
            before = samples[:, :hop_samples].mean(1, keepdims=True).repeat(self._length, axis=1)
            samples = np.concatenate([before, samples], axis=1)
        missing = max(0, count * per_score - len(features))
        filled = np.pad(features, [(0, missing), (0, 0)], mode="edge") if missing else features[: count * per_score]
        power, hops = np.concatenate([track.power, band_power(filled, per_score)]), []
        window_frames = max(self._span, self._length // self._frame_samples)
        for start in range(0, count, self._hop):
            stop = min(start + self._hop, count)
            cue_count = round((track.heard + stop) * self._cue_pace) - track.cues_used
            cue = max(track.cues[:cue_count], default=0.0)
            del track.cues[:cue_count]
            track.cues_used += cue_count
            recent = power[: len(track.power) + stop][-window_frames:]
            runs = stop - start < self._hop or track.gate.opens(recent[-self._hop :], cue)
            window = samples[:, : self._length + stop * self._frame_samples][:, -self._length :] if runs else None
            hops.append(_Hop(track.heard + stop, window, recent))
        track.samples, track.power = [samples[:, count * self._frame_samples :].copy()], power[-window_frames:].copy()
        track.features, track.feature_count = [features[count * per_score :].copy()], len(features) - count * per_score
        track.heard += count
        return hops

    def _rows(self, columns: _Columns, hop: _Hop, outputs: Outputs) -> Floats:
        """What one window says of its last frames, with a column of ones for the weight."""
        rows = np.ones((self._span, columns.count + 1), np.float32)
        if len(columns.from_head):
            rows[:, columns.from_head] = outputs.frame_scores[-self._span :, columns.in_head]
        if len(columns.others) or self.embedding_units:
            shares = prominence(hop.power)[-self._span :, None]
            shares = np.pad(shares, [(self._span - len(shares), 0), (0, 0)]) if len(shares) < self._span else shares
        if len(columns.others):
            rows[:, columns.others] = shares * np.maximum.reduceat(outputs.scores[columns.outputs], columns.starts)
        if self.embedding_units:
            embeddings = np.broadcast_to(outputs.embedding, (self._span, self.embedding_units))
            return np.hstack([rows[:, :-1], shares, embeddings, rows[:, -1:]])
        return rows

    def _merge(self, track: _Track, hops: Sequence[_Hop], final_length: int | None) -> Frames:
        count, lookahead = track.columns.count, self._member.lookahead_frames
        late, early = [], [np.zeros((0, count), np.float32)]
        for hop in hops:
            new = hop.stop - track.newest
            track.sums = np.concatenate([track.sums[new:], np.zeros((new, track.sums.shape[1]), np.float32)])
            if hop.outputs:
                rows = self._rows(track.columns, hop, hop.outputs)
                track.sums += self._weights * rows
                early.append(rows[-new:, :count])
                track.standing = rows[-new:, :-1].mean(0)
            else:
                # Its weight is so small that it counts only where no window does.
                track.sums[-new:, :-1], track.sums[-new:, -1] = STANDING_WEIGHT * track.standing, STANDING_WEIGHT
                early.append(np.broadcast_to(track.standing[:count], (new, count)))
            track.newest = hop.stop
            late.append(self._finish(track, hop.stop - lookahead))
        if final_length is not None:
            late.append(self._finish(track, final_length))
        sums = np.concatenate(late)
        means = sums[:, :-1] / sums[:, -1:]
        scores = hold_scores(means[:, :count], track.last_scores, HOLD_ODDS)
        track.last_scores = scores[-1] if len(scores) else track.last_scores
        return Frames(scores, np.concatenate(early), means[:, count + 1 :], means[:, count : count + 1])

    def _finish(self, track: _Track, stop: int) -> Floats:
        """The sums of the frames from the first that is unfinished up to `stop`."""
        first = track.newest - self._span
        sums = track.sums[track.finished - first : max(track.finished, stop) - first]
        track.finished += len(sums)
        return sums
