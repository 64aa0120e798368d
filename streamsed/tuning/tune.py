"""Sets a model's thresholds for one place: for the best F1 on labelled recordings, or for few false alarms."""

from dataclasses import dataclass, replace
from pathlib import Path

from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import AudioError
from streamsed.evaluation.event_metrics import Figures, event_figures
from streamsed.evaluation.pairing import Truth
from streamsed.recordings.inputs import find_recordings
from streamsed.recordings.labelled import labelled_recordings
from streamsed.recordings.replay import replay_events
from streamsed.recordings.scoring import score_recordings
from streamsed.tuning.cards import with_decoder
from streamsed.tuning.false_alarms import Background, raise_thresholds, score_background
from streamsed.tuning.search import UNREGULARISED, check_has_events, search_thresholds


@dataclass(frozen=True)
class TunedToLabels:
    model: Model
    before: dict[str, DecoderSettings]  # of the classes that were tuned
    after: dict[str, DecoderSettings]
    figures: list[Figures]  # before and after


@dataclass(frozen=True)
class TunedToBackground:
    model: Model
    card_before: Card
    background: Background
    after: dict[str, DecoderSettings]  # of the classes that were tuned
    counts: dict[str, int]  # the detections that are left


def tune_to_labels(engine: Engine, options: StreamOptions, truth: Truth, audio: Path) -> TunedToLabels:
    """Gives the classes of `options` the thresholds with the best segment F1. `audio` is a recording or a folder."""
    model, before = engine.model, decoder_settings(engine.model.card, options)
    recordings, labels = labelled_recordings(truth, audio, model.classes), list(before)
    truth.check_classes(model.classes, labels)
    check_has_events(truth.labels, labels)
    scores = score_recordings(engine, recordings, options, truth.skip)
    truth.check_times(scores.durations)
    after = search_thresholds(scores, truth.labels, before, "f1", UNREGULARISED).decoder
    figures = [
        event_figures(truth.labels, replay_events(scores, each), labels, scores.durations) for each in (before, after)
    ]
    return TunedToLabels(replace(model, card=with_decoder(model.card, after)), before, after, figures)


def tune_to_background(engine: Engine, options: StreamOptions, audio: Path, rate_per_hour: float) -> TunedToBackground:
    """Raises the thresholds of the classes of `options`, none of which is in `audio`, to that rate of false alarms."""
    audio.stat()  # so that a mistyped path is reported as that
    recordings = {recording.name: recording for recording in find_recordings([audio])}
    if not recordings:
        raise AudioError(f"{audio} holds no recordings: check the path")
    model, background = engine.model, score_background(engine, recordings, options)
    after, counts = raise_thresholds(background, model.card, rate_per_hour)
    return TunedToBackground(
        replace(model, card=with_decoder(model.card, after)), model.card, background, after, counts
    )
