"""Finds the thresholds with the best segment ER or F1 on labelled recordings, for `fuse` and `tune`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from streamsed.arrays import Doubles
from streamsed.detection.card import DecoderSettings
from streamsed.detection.thresholds import with_threshold
from streamsed.errors import DataError
from streamsed.evaluation.event_metrics import SEGMENT_TICKS, round_to_segments
from streamsed.evaluation.names import some_of
from streamsed.evaluation.timeline import TICKS_PER_FILE, Flags, Ints, SoundsByFile, Spans, spans_by_label
from streamsed.recordings.replay import Replay
from streamsed.recordings.score_set import ScoreSet

Objective = Literal["er", "f1"]
THRESHOLDS = expit(np.arange(-3, 5.5, 0.15)).round(3)
HOPELESS_FACTOR, HOPELESS_SEGMENTS = 5, 30  # with so many more segments than are true, no lower threshold is tried
MOST_PASSES = 8
STEP_COST = 0.02  # of an error: where the recordings do not decide, a threshold stays near what it was


class Regularisation(NamedTuple):
    """How the search keeps from overfitting a class to its few events."""

    blur: float  # each threshold is judged with its neighbours: the deviation, in steps
    pooling: float  # the say of the average class, where the class's own is 1
    trust: float  # the say of the threshold's own result, where that of its neighbourhood is 1


REGULARISED = Regularisation(blur=3.0, pooling=3.0, trust=0.0)
UNREGULARISED = Regularisation(blur=2.0, pooling=0.0, trust=1e4)  # the best there is, at the centre of its plateau


@dataclass(frozen=True)
class SearchResult:
    decoder: dict[str, DecoderSettings]
    loss: float  # ER, or 1 - F1, averaged over neighbouring thresholds


def raise_above_silence(settings: DecoderSettings, silence: tuple[float, float]) -> DecoderSettings:
    """The settings, raised as far as it takes for digital silence to start no event and to prolong none.

    `silence` is its score and its early score.
    """
    late, early = np.minimum(1, np.array(silence, float) * 1.1 + 0.002).round(3).tolist()
    if settings.threshold < late:
        settings = with_threshold(settings, late)
    if settings.release < late:
        odds = settings.threshold * (1 - late) / max(1e-6, late * (1 - settings.threshold))
        settings = replace(settings, release_odds=max(1.0, odds))
    return replace(
        settings,
        lasting_release=max(settings.lasting_release, late),
        early_threshold=max(settings.early_threshold, early),
    )


def check_has_events(
    truth: SoundsByFile, labels: Sequence[str], which: str = "to fit on", remedy: str = "label more recordings"
) -> None:
    """Refuses recordings that no threshold of `labels` could be fitted to, or measured on."""
    if not any(sound.label in labels for sounds in truth.values() for sound in sounds):
        raise DataError(f"the {len(truth)} recordings {which} hold no true event of {some_of(labels)}: {remedy}")


class _Segments:
    """Numbers the segments of all files in one row."""

    def __init__(self, durations: Mapping[str, float], truth: Mapping[str, Spans]) -> None:
        lengths = np.ceil(list(durations.values())).astype(np.int64) + 1
        for spans in truth.values():
            np.maximum.at(lengths, spans.files, spans.offsets % TICKS_PER_FILE // SEGMENT_TICKS + 1)
        self._starts = np.cumsum([0, *lengths])

    def ranges(self, spans: Spans) -> Ints:
        """(2, runs) of the segments that the spans touch."""
        whole = round_to_segments(spans)
        within: Ints = np.stack([whole.onsets, whole.offsets]) % TICKS_PER_FILE // SEGMENT_TICKS
        within += self._starts[whole.files]
        return within

    def flags(self, ranges: Ints) -> Flags:
        steps = np.zeros(self._starts[-1] + 1, np.int8)
        steps[ranges[0]], steps[ranges[1]] = 1, -1
        return steps[:-1].cumsum() > 0


class _Trials:
    """One class's candidates, and the segments in which each finds it."""

    def __init__(
        self, score_set: ScoreSet, label: str, start: DecoderSettings, segments: _Segments, true: Flags
    ) -> None:
        replay, column = Replay(score_set, label, start), score_set.classes.index(label)
        silence = score_set.silence[column], 0.0 if score_set.early_silence is None else score_set.early_silence[column]
        self.settings = [raise_above_silence(start, silence)] * len(THRESHOLDS)
        if true.any():
            own = np.abs(THRESHOLDS - start.threshold).argmin()
            for step in np.flatnonzero(np.arange(len(THRESHOLDS)) != own).tolist():
                self.settings[step] = raise_above_silence(with_threshold(start, float(THRESHOLDS[step])), silence)
        self.ranges: list[Ints] = []
        hopeless = HOPELESS_FACTOR * true.sum() + HOPELESS_SEGMENTS
        for step in reversed(range(len(THRESHOLDS))):
            if self.ranges and np.diff(self.ranges[0], axis=0).sum() > hopeless:
                self.settings[step] = self.settings[step + 1]
            same = self.ranges and self.settings[step] == self.settings[step + 1]
            self.ranges.insert(0, self.ranges[0] if same else segments.ranges(replay.spans(self.settings[step])))
        self._steps = np.repeat(np.arange(len(THRESHOLDS)), [ranges.shape[1] for ranges in self.ranges])
        self._firsts, self._stops = np.concatenate(self.ranges, axis=1)

    def sums(self, by_segment: Doubles) -> Doubles:
        """For each candidate, the sum over the segments in which it finds the class."""
        running = np.append(0, by_segment.cumsum())
        amounts = running[self._stops] - running[self._firsts]
        return np.bincount(self._steps, amounts, len(THRESHOLDS)).astype(np.float64)


class _Tally:
    """Misses and false segments, as classes change their thresholds."""

    def __init__(self, true: Flags, objective: Objective) -> None:
        self._true, self._objective = true, objective
        self._found = np.zeros_like(true)
        self._true_count = true.sum()
        self._missed, self._false = true.sum(0), np.zeros(true.shape[1], int)

    def set(self, row: int, found: Flags) -> None:
        change = found.astype(int) - self._found[row]
        self._missed -= change * self._true[row]
        self._false += change * ~self._true[row]
        self._found[row] = found

    @property
    def loss(self) -> float:
        missed, false, true = self._missed.sum(), self._false.sum(), self._true_count
        if self._objective == "er":
            return float(np.maximum(self._missed, self._false).sum() / true)
        return float((missed + false) / (2 * true - missed + false))

    def costs(self, row: int) -> Doubles:
        """By segment, what it costs to find this class there, with the other classes as they are."""
        true, found = self._true[row], self._found[row]
        if self._objective == "f1":  # a ratio is at its best where this difference is
            costs: Doubles = np.where(true, -1 - self.loss, 1 - self.loss)
            return costs
        # A miss and a false class in one segment are a single error, a substitution.
        missed, false = self._missed - (true & ~found), self._false - (~true & found)
        return np.asarray(np.where(true, -1.0 * (missed >= false), false >= missed))


def search_thresholds(
    score_set: ScoreSet,
    truth: SoundsByFile,
    start: Mapping[str, DecoderSettings],
    objective: Objective,
    regularisation: Regularisation = REGULARISED,
) -> SearchResult:
    """The best settings, by coordinate descent from `start`. A class with no true event is left as it is."""
    spans = spans_by_label(truth, score_set.durations)
    segments = _Segments(score_set.durations, spans)
    true = np.array([segments.flags(segments.ranges(spans[label])) for label in start])
    trials = [_Trials(score_set, label, start[label], segments, own) for label, own in zip(start, true, strict=True)]
    tally, free = _Tally(true, objective), np.flatnonzero(true.any(1)).tolist()
    if not free:
        return SearchResult({label: each.settings[0] for label, each in zip(start, trials, strict=True)}, np.nan)

    def loss_at(steps: Ints) -> float:
        for row, step in enumerate(steps.clip(0, len(THRESHOLDS) - 1)):
            tally.set(row, segments.flags(trials[row].ranges[step]))
        return tally.loss

    def judged(row: int) -> Doubles:
        costs = trials[row].sums(tally.costs(row))
        blurred: Doubles = gaussian_filter1d(costs, regularisation.blur, mode="nearest")
        return blurred + regularisation.trust * costs

    steps = np.array([np.abs(THRESHOLDS - each.threshold).argmin() for each in start.values()])
    moving = STEP_COST * np.abs(np.arange(len(THRESHOLDS)) - steps[:, None])
    loss_at(steps)
    for _ in range(MOST_PASSES):
        before, shared = steps.copy(), regularisation.pooling * np.mean([judged(row) for row in free], axis=0)
        for row in free:
            steps[row] = (judged(row) + shared + moving[row]).argmin()
            tally.set(row, segments.flags(trials[row].ranges[steps[row]]))
        if (steps == before).all():
            break
    decoder = {label: each.settings[step] for label, each, step in zip(start, trials, steps, strict=True)}
    return SearchResult(decoder, float(np.mean([loss_at(steps + shift) for shift in range(-2, 3)])))
