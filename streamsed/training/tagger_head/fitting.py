"""Fits how a tagger bears out a network: its share of the say, and each class's thresholds."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from streamsed.arrays import Doubles
from streamsed.detection.card import Card, DecoderSettings, member_card
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.evaluation.timeline import SECONDS_PER_HOUR
from streamsed.fusing.weights import AlignedScores
from streamsed.importing.assembly import decoder_with
from streamsed.importing.kit import ClassFit
from streamsed.recordings.replay import replay_events
from streamsed.recordings.score_set import ScoreSet
from streamsed.recordings.scoring import score_paths
from streamsed.training.data.bank import held_out_clips
from streamsed.training.data.datasets import read_dev_scenes
from streamsed.training.finishing.unmixed import UnmixedClips, event_counts, peaks_of
from streamsed.training.tagger_head.examples import CLASSES
from streamsed.training.tagger_head.recipe import HeadRecipe

SHARES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
CLEAR_GAIN = 0.02  # of mean AP: for less, the network keeps its say, as it has the better timing
THRESHOLDS = expit(np.arange(-1.5, 1.51, 0.1))
BLUR_STEPS = 4.0  # each threshold is judged with its neighbours, so that a few clips do not decide
PULL = 0.05  # what it costs to move a threshold's log-odds by 1 from those of 0.5, where missing all costs 1
log = logging.getLogger(__name__)


def _mixer(model: Model, paths: Sequence[Path]) -> AlignedScores:
    cards = [member_card(model.card, number) for number in range(len(model.card.members))]
    return AlignedScores(
        model.card, [score_paths(Engine(replace(model, card=own)), paths, own.on_by_default) for own in cards]
    )


def _with_shares(card: Card, shares: Mapping[str, float]) -> Card:
    network, tagger = card.members
    odds = tuple(shares[label] / (1 - shares[label]) for label in tagger.classes)
    return replace(card, members=(network, replace(tagger, weight=1.0, class_weights=odds)))


def _best_shares(card: Card, clips: UnmixedClips, scores: AlignedScores) -> dict[str, float]:
    """One for the network's further classes, which it knows less well, and one for the rest."""
    network = card.trained_members[0]
    further = network.further_classes
    precisions = [
        clips.average_precisions(
            peaks_of(scores.fuse(_with_shares(card, dict.fromkeys(CLASSES, share))), CLASSES), network.classes
        )
        for share in SHARES
    ]
    shares: dict[str, float] = {}
    for group, gain in (([label for label in CLASSES if label not in further], CLEAR_GAIN), (further, 0)):
        means = [np.mean([own[label] for label in group if label in own] or [0]) for own in precisions]
        log.info("Mean AP by the tagger's share: %s", dict(zip(SHARES, np.round(means, 3).tolist(), strict=True)))
        best = next(share for share, mean in zip(SHARES, means, strict=True) if mean >= max(means) - gain)
        shares |= dict.fromkeys(group, best)
    return shares


def _clip_errors(
    label: str, trials: Sequence[DecoderSettings], sets: Sequence[tuple[UnmixedClips, ScoreSet]]
) -> Doubles:
    """(2, trials): the share of its clips that are missed, and the clips that are false."""
    found = np.hstack([event_counts(score_set, label, trials) > 0 for _, score_set in sets])
    true, false = np.hstack([np.stack([clips.true, clips.false])[..., CLASSES.index(label)] for clips, _ in sets])
    return np.stack([(~found[:, true]).sum(1) / max(1, true.sum()), found[:, false].sum(1)])


def _scene_errors(
    label: str, trials: Sequence[DecoderSettings], truth: dict[str, list[Label]], score_set: ScoreSet
) -> Doubles:
    """The same, of the events in mixed scenes."""
    errors = []
    for settings in trials:
        own = event_figures(truth, replay_events(score_set, {label: settings}), [label]).overall
        errors.append([1 - own["overlap_recall"], own["detections"] * (1 - np.nan_to_num(own["overlap_precision"]))])
    return np.transpose(errors)


def fit_classes(model: Model, network: Card, recipe: HeadRecipe, bank: Path) -> dict[str, ClassFit]:
    """`model` is `network` with the tagger and a head, and neither was trained on the held-out collections.

    The shares are fitted on those alone. They lack some classes, so thresholds also go by the dev clips and scenes.
    """
    members = tuple(member.only(CLASSES) for member in model.card.members)
    model = replace(model, card=replace(model.card, classes=CLASSES, members=members))
    held_out = UnmixedClips(paths := held_out_clips(bank, recipe.held_out), CLASSES, recipe.labels)
    dev = UnmixedClips(sorted(set(bank.glob("dev/*/*/*.*")) - set(paths)), CLASSES, recipe.labels)
    truth = read_dev_scenes(bank)
    mixers = [_mixer(model, paths) for paths in (held_out.paths, dev.paths, [*map(Path, truth)])]
    shares = _best_shares(model.card, held_out, mixers[0])
    *clip_scores, scenes = (mixer.fuse(_with_shares(model.card, shares)) for mixer in mixers)
    hours = sum(sum(score_set.durations.values()) for score_set in (*clip_scores, scenes)) / SECONDS_PER_HOUR
    in_scenes, fits = {sound.label for sounds in truth.values() for sound in sounds}, {}
    for label in CLASSES:
        own, share = network.decoder.get(label), shares[label]
        bars = THRESHOLDS if own is None else (THRESHOLDS / own.threshold ** (1 - share)) ** (1 / share)
        candidates = [ClassFit(share, bar, recipe.early_odds) for bar in bars.round(4).tolist()]
        trials = [decoder_with(own, each) for each in candidates]
        missed, false = _clip_errors(label, trials, [*zip((held_out, dev), clip_scores, strict=True)])
        if label in in_scenes:
            missed_in_scenes, false_in_scenes = _scene_errors(label, trials, truth, scenes)
            missed, false = (missed + missed_in_scenes) / 2, false + false_in_scenes
        costs = missed + recipe.false_alarm_cost * false / hours
        best = (gaussian_filter1d(costs, BLUR_STEPS, mode="nearest") + PULL * logit(THRESHOLDS) ** 2).argmin()
        log.info("%s: threshold %.2f, %.2f missed, %d false", label, THRESHOLDS[best], missed[best], false[best])
        fits[label] = candidates[best]
    return fits
