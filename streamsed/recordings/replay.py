"""The events that `tag` would report from a set of scores, under other decoder settings."""

from collections.abc import Mapping

import numpy as np

from streamsed.arrays import Floats, Indices
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.timeline import TICKS_PER_FILE, TICKS_PER_SECOND, Spans, to_ticks
from streamsed.recordings.scan import SEAM_SECONDS
from streamsed.recordings.score_set import ScoreSet, Stretch


def settling_frames(settings: DecoderSettings, frame_seconds: float) -> int:
    """After this many quiet frames, a decoder is as new."""
    return round((settings.gap_seconds + settings.min_seconds) / frame_seconds) + 4


def event_frames(scores: Floats, early: Floats, settings: DecoderSettings, frame_seconds: float) -> Indices:
    """(2, events): the first frame of each, and its stop. One class's scores and early scores must end in quiet."""
    if settings.lasting_release < settings.release:
        decided = Decoder({"": settings}, Clock(frame_seconds)).push(scores[:, None], early[:, None], 0 * scores)
        times = np.array([(event.onset, event.offset) for _, event in decided if event.offset is not None])
        return np.asarray(np.rint(times.reshape(-1, 2).T / frame_seconds), np.intp)
    # Otherwise no frame's meaning depends on the past, and all are decoded at once, many times faster.
    alerts = early > np.float32(settings.early_threshold)
    on = np.flatnonzero((scores > np.float32(settings.release)) | alerts)
    if not len(on):
        return np.zeros((2, 0), np.intp)
    apart = np.diff(on) > round(settings.gap_seconds / frame_seconds) + 1
    starts = np.flatnonzero(np.concatenate([[True], apart]))
    frames = np.stack([on[starts], on[np.append(apart, True)] + 1])
    passed = np.maximum.reduceat(scores[on], starts) > np.float32(settings.threshold)
    long_enough = frames[1] - frames[0] >= round(settings.min_seconds / frame_seconds)
    return frames[:, (passed & long_enough) | np.logical_or.reduceat(alerts[on], starts)]


class Replay:
    """One class's stretches, spliced so that a trial is one call. Trials must keep the minimum length and the gap."""

    def __init__(self, score_set: ScoreSet, label: str, settings: DecoderSettings) -> None:
        self._score_set, stretches, column = score_set, score_set.stretches, score_set.classes.index(label)
        splice = settling_frames(settings, score_set.frame_seconds)
        self._starts = np.cumsum([0, *(len(stretch.scores) + splice for stretch in stretches)])
        self._scores, self._early = np.zeros((2, self._starts[-1]), np.float32)
        for stretch, start in zip(stretches, self._starts, strict=False):
            self._scores[start : start + len(stretch.scores)] = stretch.scores[:, column]
            if stretch.early_scores is not None:
                self._early[start : start + len(stretch.scores)] = stretch.early_scores[:, column]
        numbers = {file: number for number, file in enumerate(score_set.durations)}
        self._files = np.array([numbers[stretch.file] for stretch in stretches], np.intp)
        self._firsts = np.array([stretch.first_frame for stretch in stretches], np.intp)
        self._lengths = np.array([stretch.clock.length(score_set.frame_seconds) for stretch in stretches], np.intp)
        self._origins = np.array([stretch.clock.start_seconds for stretch in stretches])
        self._durations = np.array([stretch.clock.duration_seconds for stretch in stretches])

    def spans(self, settings: DecoderSettings) -> Spans:
        """One for each event, in order. Files are numbered as the set lists them."""
        frames = event_frames(self._scores, self._early, settings, self._score_set.frame_seconds)
        stretches = np.searchsorted(self._starts, frames[0], "right") - 1
        frames = frames - self._starts[stretches] + self._firsts[stretches]
        seconds = np.where(
            frames < self._lengths[stretches], frames * self._score_set.frame_seconds, self._durations[stretches]
        )
        onsets, offsets = to_ticks(self._origins[stretches] + seconds, self._files[stretches])
        if not len(stretches):
            return Spans(onsets, offsets)
        apart = (np.diff(self._origins[stretches]) == 0) | (onsets[1:] - offsets[:-1] > SEAM_SECONDS * TICKS_PER_SECOND)
        return Spans(onsets[np.append(True, apart)], offsets[np.append(apart, True)])


def replay_events(score_set: ScoreSet, decoder: Mapping[str, DecoderSettings]) -> dict[str, list[Label]]:
    """By file, the events of the classes in `decoder`."""
    events: list[list[Label]] = [[] for _ in score_set.durations]
    for label, settings in decoder.items():
        spans = Replay(score_set, label, settings).spans(settings)
        onsets, offsets = (np.stack([spans.onsets, spans.offsets]) % TICKS_PER_FILE / TICKS_PER_SECOND).tolist()
        for file, onset, offset in zip(spans.files.tolist(), onsets, offsets, strict=True):
            events[file].append(Label(onset, offset, label))
    return dict(zip(score_set.durations, events, strict=True))


def replay_live(stretch: Stretch, column: int, label: str, settings: DecoderSettings, lead: int) -> list[ReportedEvent]:
    """One class's events in a stretch that ends in quiet, with the times at which a live stream would report them."""
    decoder = Decoder({label: settings}, stretch.clock, lead)
    ahead = None if stretch.early_scores is None else np.roll(stretch.early_scores[:, [column]], -lead, axis=0)
    decided = decoder.push(stretch.scores[:, [column]], ahead, np.zeros(len(stretch.scores), np.float32))
    times = [(frame + 1 + lead) * stretch.clock.frame_seconds for frame, _ in decided]
    return [
        ReportedEvent(event.onset, event.offset or 0.0, label, began, ended)
        for (_, event), began, ended in zip(decided[1::2], times[::2], times[1::2], strict=True)
    ]
