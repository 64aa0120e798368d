"""Sets a new model's median lengths and decoder settings, class by class."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import expit

from streamsed.arrays import Doubles, Indices
from streamsed.detection.card import DecoderSettings, TrainedMember
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.smoothing import Smoothing
from streamsed.evaluation.delays import delays_by_class
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.evaluation.scores import FrameScores
from streamsed.evaluation.timeline import SECONDS_PER_HOUR
from streamsed.recordings.replay import replay_live
from streamsed.recordings.score_set import SPLICED, ScoreSet
from streamsed.recordings.scoring import score_paths
from streamsed.tuning.targets import Targets

THRESHOLDS = expit(np.arange(-1.8, 4.3, 0.3)).round(3)
EARLY_HEADROOMS = (2.0, 1.4, 1.0, 0.7, 0.4)  # 1 - early threshold, as a share of 1 - threshold
FALSE_ALARM_COSTS = np.geomspace(0.002, 1, 120)  # where finding every event of a class is worth 1
FRAGMENT_COST = 0.5
DEAFNESS_COST = 1e6  # a class is never left finding nothing, if any setting finds something
PROMPT_SECONDS = 0.3
RECALL_POWER = 0.75  # under 1, so that a hard class is not given up for a little more of an easy one
WORTH, RIGHT, FALSE, RECALL = range(4)  # the figures of a trial
Labels = Mapping[str, Sequence[Label]]  # by file


def _with_member(model: Model, member: TrainedMember) -> Model:
    return replace(model, card=replace(model.card, members=(member,)))


def best_smoothing(unsmoothed: ScoreSet, labels: Labels, member: TrainedMember, targets: Targets) -> TrainedMember:
    """The member, with the median length and the hold that give each class its best PSDS1."""
    classes, (spliced, truth) = unsmoothed.classes, unsmoothed.splice(labels)
    edges, scores = spliced.stretches[0].edges, spliced.stretches[0].scores
    choices = targets.median_lengths, targets.hold_odds if member.hold_odds else (1.0,)
    areas = np.zeros((len(classes), *map(len, choices)))
    for row, length in enumerate(choices[0]):
        for column, odds in enumerate(choices[1]):
            smoothing = Smoothing([length] * len(classes), member.median_ahead, [odds] * len(classes))
            by_class = psds(truth, {SPLICED: FrameScores(edges, smoothing.smooth(scores))}, classes, PSDS1).by_class
            areas[:, row, column] = [by_class.get(label, 0.0) for label in classes]
    # Each class also hears from its neighbouring choices, so that luck with a few events does not decide.
    smooth = areas + uniform_filter(areas, (1, 3, 3), mode="nearest")
    rows, columns = np.unravel_index(smooth.reshape(len(classes), -1).argmax(1), areas.shape[1:])
    hold_odds = tuple(choices[1][column] for column in columns) if member.hold_odds else ()
    lengths, known = tuple(choices[0][row] for row in rows), {sound.label for sound in truth[SPLICED]}

    def where_known[Setting](new: Sequence[Setting], old: Sequence[Setting]) -> tuple[Setting, ...]:
        return tuple(own if label in known else kept for label, own, kept in zip(classes, new, old, strict=False))

    return replace(
        member,
        median_lengths=where_known(lengths, member.median_lengths),
        hold_odds=where_known(hold_odds, member.hold_odds),
    )


def _timing(sounds: Sequence[Label], label: str, targets: Targets) -> DecoderSettings:
    """A sound that usually lasts is not ended by a dip, nor started by a blip."""
    lengths = [sound.offset - sound.onset for sound in sounds]
    short = float(np.percentile(lengths, 30))
    gap, least = np.clip(
        [targets.gap_share * short, 0.1 * short], [0.04, 0.12], [targets.longest_gap_seconds, 0.4]
    ).round(2)
    least, gap = targets.timing.get(label, (least, gap))
    return DecoderSettings(
        lasting_release=targets.lasting_release if label in targets.steady else 1.0,
        release_odds=targets.release_odds,
        gap_seconds=float(gap),
        min_seconds=float(least),
    )


def _candidates(timing: DecoderSettings, with_early: bool, lowest: float) -> list[list[DecoderSettings]]:
    return [
        [
            replace(
                timing,
                threshold=float(threshold),
                early_threshold=round(float(max(0.3, lowest, 1 - headroom * (1 - threshold))), 3),
            )
            for headroom in (EARLY_HEADROOMS if with_early else (0,))
        ]
        for threshold in THRESHOLDS[lowest <= THRESHOLDS]
    ]


def _trial(
    spliced: ScoreSet, sounds: Sequence[Label], settings: DecoderSettings, targets: Targets
) -> tuple[float, float, float, float]:
    """What the true detections are worth, how many they are, how many are false, and the recall."""
    label, truth = sounds[0].label, {SPLICED: sounds}
    column = spliced.classes.index(label)
    events = {SPLICED: replay_live(spliced.stretches[0], column, label, settings, spliced.early_lead)}
    figures = event_figures(truth, events, [label]).overall
    right = np.nan_to_num(figures["overlap_precision"]) * figures["detections"]
    if not right:
        return 0.0, 0.0, figures["detections"], 0.0
    urgent = spliced.early_lead and label not in targets.steady
    late = np.mean(delays_by_class(truth, events, [label])[label][:, 0] > PROMPT_SECONDS) if urgent else 0.0
    share = 1 - targets.delay_cost * late - FRAGMENT_COST * (figures["detections_per_event"] - 1)
    recall = figures["overlap_recall"]
    return (recall * max(0.0, float(share))) ** RECALL_POWER, right, figures["detections"] - right, recall


def _choose_together(trials: Doubles, smooth: Doubles, precision: float) -> Indices:
    """Of (classes, settings, figures) trials, a setting for each class. The other classes have half the say."""
    for cost in FALSE_ALARM_COSTS:
        worth = smooth[..., WORTH] - cost * smooth[..., FALSE]
        best: Indices = (worth + worth.mean(0) - DEAFNESS_COST * (trials[..., RIGHT] == 0)).argmax(1)
        totals = trials[range(len(trials)), best].sum(0)
        if totals[RIGHT] >= precision * (totals[RIGHT] + totals[FALSE]):
            break
    return best


def best_decoders(scores: ScoreSet, truth: Labels, targets: Targets) -> dict[str, DecoderSettings]:
    """The settings of each class that has true events.

    With a `false_alarm_cost`, each class is judged on its own. Without one, a false alarm costs the least that brings
    the precision of all classes together up to the target.
    """
    longest_gap = max((gap for _, gap in targets.timing.values()), default=0)  # no event may span two recordings
    padded = replace(scores, durations={file: seconds + longest_gap for file, seconds in scores.durations.items()})
    spliced, truth = padded.splice(truth)
    sounds = {label: [each for each in truth[SPLICED] if each.label == label] for label in scores.classes}
    labels, with_early = [label for label in scores.classes if sounds[label]], scores.early_lead > 0
    grids = [
        _candidates(_timing(sounds[label], label, targets), with_early, targets.lowest_threshold) for label in labels
    ]
    trials: Doubles = np.array(
        [
            [[_trial(spliced, sounds[label], each, targets) for each in row] for row in grid]
            for label, grid in zip(labels, grids, strict=True)
        ]
    )
    # Neighbouring thresholds are averaged, so that luck does not decide.
    smooth = uniform_filter(trials, (1, 3, 1, 1), mode="nearest").reshape(len(labels), -1, trials.shape[3])
    trials = trials.reshape(smooth.shape)
    if targets.false_alarm_cost is None:
        best = _choose_together(trials, smooth, targets.precision)
    else:
        hours = sum(scores.durations.values()) / SECONDS_PER_HOUR
        worth = smooth[..., WORTH] - targets.false_alarm_cost * smooth[..., FALSE] / hours
        shortfall = (targets.least_recall - trials[..., RECALL]).clip(0) + (trials[..., RIGHT] == 0)
        best = (worth - DEAFNESS_COST * shortfall).argmax(1)
    return {
        label: [each for row in grid for each in row][at] for label, grid, at in zip(labels, grids, best, strict=True)
    }


def with_best_smoothing(model: Model, truth: Labels, targets: Targets) -> Model:
    """`truth` goes by the recordings' paths. A class with no true event keeps its smoothing, as does a fused model."""
    if len(model.card.members) > 1 or not any(truth.values()):
        return model
    (member,) = model.card.trained_members
    plain = Engine(_with_member(model, member.unsmoothed()), RunOptions(files=True))
    return _with_member(model, best_smoothing(score_paths(plain, truth, model.classes), truth, member, targets))


def with_best_decoders(
    model: Model, scores: ScoreSet, truth: Labels, targets: Targets, fixed: Collection[str]
) -> Model:
    """A class that is `fixed`, or has no true event, keeps its decoder settings."""
    free = {path: [sound for sound in sounds if sound.label not in fixed] for path, sounds in truth.items()}
    if not any(free.values()):
        return model
    return replace(model, card=replace(model.card, decoder=model.card.decoder | best_decoders(scores, free, targets)))


def tune_model(model: Model, truth: Labels, targets: Targets, fixed: Collection[str]) -> Model:
    """Smoothing and decoder settings, both from the same recordings."""
    model = with_best_smoothing(model, truth, targets)
    return with_best_decoders(model, score_paths(Engine(model), truth, model.classes), truth, targets, fixed)
