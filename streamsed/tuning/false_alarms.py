"""Raises thresholds until a recording that holds none of the sounds gives few enough detections."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, gammaincinv, logit

from streamsed.arrays import Doubles, Floats, find_runs
from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.engine import Engine
from streamsed.detection.events import Event, Update
from streamsed.detection.options import StreamOptions
from streamsed.detection.thresholds import decoder_settings, with_threshold
from streamsed.errors import AudioError, DataError
from streamsed.evaluation.names import some_of
from streamsed.evaluation.timeline import SECONDS_PER_HOUR, Flags, Spans, spans_by_label, to_ticks
from streamsed.recordings.inputs import Recording
from streamsed.recordings.replay import Replay, replay_events, settling_frames
from streamsed.recordings.score_set import ScoreSet, Stretch
from streamsed.recordings.scoring import collect_scores, scan_recordings

CONFIDENCE = 0.95
LEAST_KEPT = 1 / 3  # of the true events that a class finds at its measured threshold: with less, it is nearly deaf
RAISES = np.arange(0.05, 9, 0.05)  # of a threshold's log-odds
HIGHEST_THRESHOLD = 0.9995
log = logging.getLogger(__name__)


def rate_bound(count: int, hours: float) -> float:
    """The highest Poisson rate that could well give so few in that time."""
    return float(gammaincinv(count + 1, CONFIDENCE)) / hours


def format_rate(rate: float) -> str:
    """A rate with two digits, rounded up: so it holds, and can be asked for as it is printed."""
    scale = 10 ** (1 - math.floor(math.log10(rate)))
    return f"{math.ceil(rate * scale) / scale:g}"


class RecallCurve:
    """The share of its true events that a class still finds as its threshold rises."""

    def __init__(self, card: Card, label: str) -> None:
        figures = card.evaluation.get("classes", {}).get(label, {})
        self._base = figures.get("measured_threshold", card.decoder[label].threshold)
        self._peaks = figures.get("peak_scores") or [0.0]
        self.measured = bool(self._recall(self._base) > 0)

    def _recall(self, thresholds: Doubles | float) -> Doubles:
        return np.asarray(np.interp(thresholds, self._peaks, np.linspace(1, 0, len(self._peaks)), right=0))

    def kept(self, thresholds: Doubles | float) -> Doubles:
        if self.measured:
            return np.minimum(1, self._recall(thresholds) / self._recall(self._base))
        # With nothing on the card, a rule of thumb: four times the odds lose half of the events.
        return np.minimum(1, np.exp((_log_odds(self._base) - _log_odds(thresholds)) / 2))


def _log_odds(thresholds: Doubles | float) -> Doubles:
    return np.asarray(logit(np.clip(thresholds, 1 - HIGHEST_THRESHOLD, HIGHEST_THRESHOLD)))


@dataclass(frozen=True)
class Background:
    """The scores of recordings in which every detection is taken to be false."""

    score_set: ScoreSet
    decoder: dict[str, DecoderSettings]
    hours: float  # of sound: gaps and digital silence show nothing

    def suppressed(self, decoder: Mapping[str, DecoderSettings]) -> list[tuple[str, Event]]:
        """The detections of which nothing is left under `decoder`."""
        lost, after = [], replay_events(self.score_set, decoder)
        for file, events in self.score_set.events.items():
            spans = Spans(*(to_ticks([getattr(event, end) for event in events], 0) for end in ("onset", "offset")))
            left = {label: own.overlap(spans) for label, own in spans_by_label(after, [file]).items()}
            lost += [(file, e) for at, e in enumerate(events) if e.label not in left or not left[e.label][at]]
        return lost


def _make_activity_test(decoder: Mapping[str, DecoderSettings]) -> Callable[[Floats, Floats | None], Flags]:
    """A function that marks the (frames, classes) which may be in an event, however the thresholds rise."""
    floors = np.array([min(each.release, each.lasting_release) for each in decoder.values()], np.float32)
    early_floors = np.array([each.early_threshold for each in decoder.values()], np.float32)
    return lambda late, early: late > floors if early is None else (late > floors) | (early > early_floors)


def _build_replays(background: Background) -> dict[str, Replay]:
    """A replay for each class, of its own active frames: with the others' too, each class would slow every trial."""
    scores, decoder = background.score_set, background.decoder
    find_active, settling = (
        _make_activity_test(decoder),
        [settling_frames(each, scores.frame_seconds) for each in decoder.values()],
    )
    parts: list[list[Stretch]] = [[] for _ in decoder]
    for stretch in scores.stretches:
        active = find_active(stretch.scores, stretch.early_scores)
        for column in np.flatnonzero(active.any(0)).tolist():
            for first, stop in find_runs(active[:, column], settling[column]).tolist():
                early = None if stretch.early_scores is None else stretch.early_scores[first:stop]
                late = stretch.scores[first:stop]
                parts[column].append(Stretch(stretch.file, stretch.clock, stretch.first_frame + first, late, early))
    return {
        label: Replay(replace(scores, stretches=own), label, settings)
        for (label, settings), own in zip(decoder.items(), parts, strict=True)
    }


def score_background(engine: Engine, recordings: Mapping[str, Recording], options: StreamOptions) -> Background:
    """Scores recordings of a place. It keeps only the stretches with a high score, since no threshold will fall."""
    decoder = decoder_settings(engine.model.card, options)
    find_active = _make_activity_test(decoder)
    settling = max(settling_frames(each, engine.frame_seconds) for each in decoder.values())

    def is_idle(update: Update) -> bool:
        return len(update.scores) >= settling and not find_active(update.scores, update.early_scores).any()

    scans = []
    for scan in scan_recordings(engine, recordings, options, is_idle=is_idle):
        if scan.error and len(recordings) == 1:
            raise scan.error
        if scan.error or scan.damage:
            log.warning("%s", f"Left out: {scan.error}" if scan.error else f"{scan.path}: {scan.damage}")
        scans += [] if scan.error else [scan]
    seconds = sum(scan.duration_seconds - scan.gap_seconds for scan in scans)
    muted = sum(scan.muted_seconds for scan in scans)
    if seconds - muted < 1:
        raise AudioError("the recordings hold no sound, or only digital silence: check that the microphone was on")
    if muted > 0.01 * seconds:
        log.warning("%.0f %% of the recording is digital silence, which is not counted", 100 * muted / seconds)
    return Background(
        collect_scores(engine, options, scans, for_replay=True), decoder, (seconds - muted) / SECONDS_PER_HOUR
    )


def raise_thresholds(
    background: Background, card: Card, rate: float
) -> tuple[dict[str, DecoderSettings], dict[str, int]]:
    """The settings, and the detections left. Thresholds rise in the order of the recall that they cost."""
    if (lowest := rate_bound(0, background.hours)) > rate:
        raise DataError(
            f"{background.hours:.2g} h of sound cannot show a rate under {format_rate(lowest)} an hour, even with no "
            f"detection: record {format_rate(rate_bound(0, 1) / rate)} h or more, or raise --false-alarms-per-hour"
        )
    decoder, replays = dict(background.decoder), _build_replays(background)
    counts = {label: len(replays[label].spans(settings)) for label, settings in decoder.items()}
    steps = []
    for label, settings in decoder.items():
        thresholds = np.unique(expit(_log_odds(settings.threshold) + RAISES).round(4))
        thresholds = thresholds[(thresholds > settings.threshold) & (thresholds <= HIGHEST_THRESHOLD)]
        kept = RecallCurve(card, label).kept(thresholds)
        steps += [(-share, threshold, label) for share, threshold in zip(kept, thresholds.tolist(), strict=True)]
    for lost, threshold, label in sorted(steps):
        if rate_bound(sum(counts.values()), background.hours) <= rate or -lost < LEAST_KEPT:
            break
        settings = with_threshold(background.decoder[label], threshold)
        # A higher threshold can also break one detection into two.
        if counts[label] and (count := len(replays[label].spans(settings))) < counts[label]:
            decoder[label], counts[label] = settings, count
    if (bound := rate_bound(sum(counts.values()), background.hours)) > rate:
        worst = max(counts, key=counts.__getitem__)
        heard = [
            (file, event)
            for file, events in background.score_set.events.items()
            for event in events
            if event.label == worst
        ]
        file, event = max(heard, key=lambda each: each[1].score)
        raise DataError(
            f"{rate:g} an hour would leave {some_of([label for label in counts if counts[label]])} nearly deaf. "
            f"Is the {worst} at {event.onset:.1f} s of {file} real? Then give --truth, or leave it out of --labels; "
            f"else ask for {format_rate(bound)} an hour or more"
        )
    return decoder, counts
