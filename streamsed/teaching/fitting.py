"""From prints to a class: its direction, the bar that a cosine must clear, and a trial on the clips left out."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from streamsed.arrays import Doubles, Floats
from streamsed.detection.taught import as_score, normalise
from streamsed.teaching.examples import Examples, Takes
from streamsed.teaching.reference import Reference

# The logistic regression. All of the sound's prints together weigh 1.
DECAY = 0.03
REFERENCE_WEIGHT, NEAREST_REFERENCES = 33.0, 1200  # the whole reference's weight, and the prints that feel any
NEGATIVE_WEIGHT, NEAREST_NEGATIVES = 0.03, 300  # each print's
RECORDED_SHARE = 1 / 3  # of a clip's weight; its stagings have the rest
BIAS_INPUT = 3.0
# The bar.
REFERENCE_QUANTILE, REFERENCE_MARGIN = 0.99, 0.045
NEGATIVE_MARGIN = 0.06
RISE = 0.33  # how far it goes on from the other sounds towards the clips left out
TAGGER_RISE = 0.5  # in a tagger's embedding, other recordings of a sound lie nearer to those
# Real sounds come nearer than made-up ones do, so from those it goes further, up to a limit in cosine.
MADE_UP_RISE, MADE_UP_LIMIT = 0.9, 0.3
HIGHEST_SHARE = 0.9  # of the clips' own cosine: negatives that are the very sound must not leave the class deaf
UNTRIED_SHARE = 0.7  # of its own cosine: what a second clip is taken to reach, when there is none
MOST_FOLDS = 10


@dataclass(frozen=True)
class Fit:
    direction: Floats
    bar: float
    left_out: list[Floats]  # for each clip, its takes' scores from a class taught without it; empty for a single clip
    firing_kinds: list[str]  # the kind of each reference sound that sets the class off

    def fires_on(self, prints: Floats) -> bool:
        return bool((prints @ self.direction > self.bar).any())


def _positives(clips: list[Takes]) -> tuple[Floats, Doubles]:
    weights = [
        np.full(len(take), ((1 - RECORDED_SHARE) / (len(takes) - 1) if number else RECORDED_SHARE) / len(take))
        for takes in clips
        for number, take in enumerate(takes)
    ]
    return np.concatenate([take for takes in clips for take in takes]), np.concatenate(weights) / len(clips)


def nearest(prints: Floats, direction: Floats, count: int) -> Floats:
    return prints[np.argsort(-(prints @ direction))[:count]]


def _direction(clips: list[Takes], references: Floats, negatives: Floats) -> Floats:
    prints, own_weights = _positives(clips)
    centre = normalise((own_weights @ prints).astype(np.float32))
    references = references.reshape(-1, len(centre))
    near, against = nearest(references, centre, NEAREST_REFERENCES), nearest(negatives, centre, NEAREST_NEGATIVES)
    inputs = np.pad(np.concatenate([prints, near, against]), [(0, 0), (0, 1)], constant_values=BIAS_INPUT)
    weights = np.r_[own_weights, [REFERENCE_WEIGHT / len(references)] * len(near), [NEGATIVE_WEIGHT] * len(against)]
    targets = np.arange(len(inputs)) < len(prints)

    def loss(factors: Doubles) -> tuple[float, Doubles]:
        logits, decayed = inputs @ factors.astype(np.float32), np.r_[factors[:-1], 0]
        value = weights @ (np.logaddexp(0, logits) - targets * logits) + DECAY / 2 * decayed @ decayed
        return value, (weights * (expit(logits) - targets)).astype(np.float32) @ inputs + DECAY * decayed

    found = minimize(loss, np.r_[5 * centre, -0.5], jac=True, method="L-BFGS-B", options={"maxiter": 30})
    return normalise(found.x[:-1].astype(np.float32))


def _peaks(takes: Takes, direction: Floats) -> Floats:
    return np.array([(take @ direction).max() for take in takes])


def _bar(direction: Floats, clips: list[Takes], expected: float, reference: Reference, negatives: Floats) -> float:
    """`expected` is the cosine that a new recording of the sound will reach."""
    least = np.quantile((reference.prints @ direction).max(1), REFERENCE_QUANTILE) + REFERENCE_MARGIN
    room, made_up_share = max(0, expected - least), reference.made_up / len(reference.kinds)
    rise = max(
        (TAGGER_RISE if reference.of_tagger else RISE) * room, made_up_share * min(MADE_UP_RISE * room, MADE_UP_LIMIT)
    )
    highest = HIGHEST_SHARE * np.median([_peaks(takes[:1], direction) for takes in clips])
    return float(max(least + rise, min(highest, (negatives @ direction).max() + NEGATIVE_MARGIN)))


def _expected(peaks: list[Floats]) -> float:
    return float(np.median(np.concatenate(peaks)))


def fit(examples: Examples, reference: Reference) -> Fit:
    clips, negatives, references = examples.clips, examples.negatives, reference.prints
    count = min(len(clips), MOST_FOLDS) if len(clips) > 1 else 0
    folds = [[takes for number, takes in enumerate(clips) if number % count != fold] for fold in range(count)]
    direction = _direction(clips, references, negatives)
    directions = [_direction(fold, references, negatives) for fold in folds]
    peaks = [_peaks(takes, directions[number % count]) for number, takes in enumerate(clips) if count]
    # A fold's bar knows nothing of how its own clips fared.
    others = [_expected([each for at, each in enumerate(peaks) if at % count != fold]) for fold in range(count)]
    bars = [_bar(*each, reference, negatives) for each in zip(directions, folds, others, strict=True)]
    expected = _expected(peaks) if count else UNTRIED_SHARE * _expected([_peaks(clips[0], direction)])
    bar = _bar(direction, clips, expected, reference, negatives)
    firing = reference.kinds[(references @ direction).max(1) > bar]
    return Fit(
        direction,
        bar,
        [as_score(own, bars[number % count]) for number, own in enumerate(peaks)],
        [reference.kind_names[kind] for kind in firing],
    )
