"""Sets a new model's median lengths and decoder settings, class by class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from streamsed.arrays import Doubles
from streamsed.detection.card import DecoderSettings
from streamsed.detection.engine import Engine
from streamsed.detection.median import Median
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.evaluation.delays import median_delays
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.tuning.aims import Aims
from streamsed.tuning.reel import NAME, Reel, record_reel

THRESHOLDS = np.arange(0.3, 0.96, 0.05).round(2)
EARLY_HEADROOMS = (1.3, 1.0, 0.75, 0.5, 0.25)  # 1 - early threshold, as a share of 1 - threshold
FALSE_ALARM_COSTS = np.geomspace(0.5, 30, 60)  # in true events found
FRAGMENT_COST = 0.5


def _with_medians(model: Model, lengths: Sequence[int]) -> Model:
    (member,) = model.card.members
    return replace(model, card=replace(model.card, members=(replace(member, median_lengths=tuple(lengths)),)))


def _best_medians(unsmoothed: Reel, choices: Sequence[int], ahead: int) -> list[int]:
    classes, areas = unsmoothed.classes, []
    for length in choices:
        table = unsmoothed.table(Median([length] * len(classes), ahead).mirrored(unsmoothed.scores))
        by_class = psds({NAME: unsmoothed.truth}, table, classes, PSDS1).by_class
        areas.append([by_class.get(label, 0.0) for label in classes])
    return [choices[best] for best in uniform_filter(np.array(areas), (2, 1), mode="nearest").argmax(0)]


def _timing(reel: Reel, label: str, aims: Aims) -> DecoderSettings:
    """A sound that usually lasts is not ended by a dip, nor started by a blip."""
    lengths = [sound.offset - sound.onset for sound in reel.truth_of(label)[NAME]]
    short = float(np.percentile(lengths, 30))
    gap, least = np.clip([0.2 * short, 0.1 * short], [0.08, 0.12], [aims.longest_gap_seconds, 0.4]).round(2)
    return DecoderSettings(gap_seconds=float(gap), min_seconds=float(least))


def _candidates(timing: DecoderSettings, with_early: bool) -> list[list[DecoderSettings]]:
    return [
        [
            replace(timing, threshold=float(threshold), early_threshold=round(float(1 - headroom * (1 - threshold)), 3))
            for headroom in (EARLY_HEADROOMS if with_early else (0,))
        ]
        for threshold in THRESHOLDS
    ]


def _trial(reel: Reel, label: str, settings: DecoderSettings, aims: Aims) -> tuple[float, float, float]:
    """What the true detections are worth, how many they are, and how many are false."""
    truth, events = reel.truth_of(label), reel.events(label, settings)
    figures = event_figures(truth, events, [label]).overall
    right = np.nan_to_num(figures["overlap_precision"]) * figures["detections"]
    if not right:
        return 0.0, 0.0, figures["detections"]
    delay = median_delays(truth, events, [label]).overall["onset_delay_seconds"] if reel.early_lead else 0.0
    share = 1 - aims.delay_cost * np.clip(delay - 0.2, 0, 0.6) - FRAGMENT_COST * (figures["detections_per_event"] - 1)
    return figures["overlap_recall"] * figures["true_events"] * share, right, figures["detections"] - right


def _best_decoders(reel: Reel, aims: Aims) -> dict[str, DecoderSettings]:
    """A false alarm costs the same in every class: the least that brings precision up to the aim."""
    labels = [label for label in reel.classes if reel.truth_of(label)[NAME]]
    grids = [_candidates(_timing(reel, label, aims), reel.early_lead > 0) for label in labels]
    trials: Doubles = np.array(
        [
            [[_trial(reel, label, each, aims) for each in row] for row in grid]
            for label, grid in zip(labels, grids, strict=True)
        ]
    )
    # Neighbouring thresholds are averaged, so that luck with a few events does not decide.
    smooth = uniform_filter(trials, (1, 3, 1, 1), mode="nearest").reshape(len(labels), -1, 3)
    for cost in FALSE_ALARM_COSTS:
        best = (smooth[..., 0] - cost * smooth[..., 2]).argmax(1)
        _, right, false = trials.reshape(smooth.shape)[range(len(labels)), best].sum(0)
        if right >= aims.precision * (right + false):
            break
    return {
        label: [each for row in grid for each in row][at] for label, grid, at in zip(labels, grids, best, strict=True)
    }


def tuned(model: Model, truth: Mapping[str, Sequence[Label]], audio: Path, aims: Aims) -> Model:
    """A class with no true event keeps the threshold that it had."""
    plain = Engine(
        _with_medians(model, [1] * len(model.classes)), RunOptions(hop_seconds=model.card.members[0].span_seconds / 2)
    )
    ahead = model.card.members[0].median_ahead
    model = _with_medians(model, _best_medians(record_reel(plain, truth, audio), aims.median_lengths, ahead))
    decoder = model.card.decoder | _best_decoders(record_reel(Engine(model), truth, audio), aims)
    return replace(model, card=replace(model.card, decoder=decoder))
