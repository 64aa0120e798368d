"""Fits a class to embeddings: its direction, the cosine that a frame must reach, and a trial on the clips left out."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from streamsed.arrays import Doubles, Floats
from streamsed.detection.taught import as_score, normalise
from streamsed.teaching.examples import Examples, Views
from streamsed.teaching.reference import Reference

# The logistic regression. All of the sound's embeddings together weigh 1.
DECAY = 0.03
REFERENCE_WEIGHT, NEAREST_REFERENCES = 33.0, 1200  # the whole reference's weight, and the embeddings that bear it
NEGATIVE_WEIGHT, NEAREST_NEGATIVES = 0.03, 300  # each embedding's
RECORDED_SHARE = 1 / 3  # of a clip's weight; its augmentations have the rest
BIAS_INPUT = 3.0
# The minimum cosine.
REFERENCE_QUANTILE, REFERENCE_MARGIN = 0.99, 0.045
NEGATIVE_MARGIN = 0.09
RISE = 0.33  # how far it goes on from the other sounds towards the clips left out
TAGGER_RISE = 0.5  # in a tagger's embedding, other recordings of a sound lie nearer to those
# Real sounds come nearer than synthetic distractors do, so from those it goes further, up to a limit in cosine.
DISTRACTOR_RISE, DISTRACTOR_LIMIT = 0.9, 0.3
HIGHEST_SHARE = 0.9  # of the clips' own cosine: negatives that are the very sound must not leave the class deaf
UNTRIED_SHARE = 0.7  # of its own cosine: what a second clip is taken to reach, when there is none
MOST_FOLDS = 10


@dataclass(frozen=True)
class DirectionFit:
    direction: Floats
    min_cosine: float
    left_out: list[Floats]  # for each clip, its views' scores from a class taught without it; empty for a single clip
    firing_kinds: list[str]  # the kind of each reference sound that sets the class off

    def fires_on(self, embeddings: Floats) -> bool:
        return bool((embeddings @ self.direction > self.min_cosine).any())


def _weigh_positives(clips: list[Views]) -> tuple[Floats, Doubles]:
    weights = [
        np.full(len(view), ((1 - RECORDED_SHARE) / (len(views) - 1) if number else RECORDED_SHARE) / len(view))
        for views in clips
        for number, view in enumerate(views)
    ]
    return np.concatenate([view for views in clips for view in views]), np.concatenate(weights) / len(clips)


def choose_nearest(embeddings: Floats, direction: Floats, count: int) -> Floats:
    nearest: Floats = embeddings[np.argsort(-(embeddings @ direction))[:count]]
    return nearest


def _fit_direction(clips: list[Views], references: Floats, negatives: Floats) -> Floats:
    embeddings, own_weights = _weigh_positives(clips)
    centre = normalise((own_weights @ embeddings).astype(np.float32))
    references = references.reshape(-1, len(centre))
    near, against = (
        choose_nearest(references, centre, NEAREST_REFERENCES),
        choose_nearest(negatives, centre, NEAREST_NEGATIVES),
    )
    inputs = np.pad(np.concatenate([embeddings, near, against]), [(0, 0), (0, 1)], constant_values=BIAS_INPUT)
    weights = np.r_[own_weights, [REFERENCE_WEIGHT / len(references)] * len(near), [NEGATIVE_WEIGHT] * len(against)]
    targets = np.arange(len(inputs)) < len(embeddings)

    def loss(factors: Doubles) -> tuple[float, Doubles]:
        logits, decayed = inputs @ factors.astype(np.float32), np.r_[factors[:-1], 0]
        value = weights @ (np.logaddexp(0, logits) - targets * logits) + DECAY / 2 * decayed @ decayed
        return value, (weights * (expit(logits) - targets)).astype(np.float32) @ inputs + DECAY * decayed

    found = minimize(loss, np.r_[5 * centre, -0.5], jac=True, method="L-BFGS-B", options={"maxiter": 30})
    return normalise(found.x[:-1].astype(np.float32))


def _peaks(views: Views, direction: Floats) -> Floats:
    return np.array([(view @ direction).max() for view in views])


def _choose_min_cosine(
    direction: Floats, clips: list[Views], expected: float, reference: Reference, negatives: Floats
) -> float:
    """The cosine that scores 0.5. `expected` is the one that a new recording of the sound will reach."""
    least = np.quantile((reference.embeddings @ direction).max(1), REFERENCE_QUANTILE) + REFERENCE_MARGIN
    room, distractor_share = max(0, expected - least), reference.distractors / len(reference.kinds)
    rise = max(
        (TAGGER_RISE if reference.of_tagger else RISE) * room,
        distractor_share * min(DISTRACTOR_RISE * room, DISTRACTOR_LIMIT),
    )
    highest = HIGHEST_SHARE * np.median([_peaks(views[:1], direction) for views in clips])
    return float(max(least + rise, min(highest, (negatives @ direction).max() + NEGATIVE_MARGIN)))


def _expected(peaks: list[Floats]) -> float:
    return float(np.median(np.concatenate(peaks)))


def fit_class(examples: Examples, reference: Reference) -> DirectionFit:
    clips, negatives, references = examples.clips, examples.negatives, reference.embeddings
    count = min(len(clips), MOST_FOLDS) if len(clips) > 1 else 0
    folds = [[views for number, views in enumerate(clips) if number % count != fold] for fold in range(count)]
    direction = _fit_direction(clips, references, negatives)
    directions = [_fit_direction(fold, references, negatives) for fold in folds]
    peaks = [_peaks(views, directions[number % count]) for number, views in enumerate(clips) if count]
    # A fold's minimum cosine knows nothing of how its own clips fared.
    others = [_expected([each for at, each in enumerate(peaks) if at % count != fold]) for fold in range(count)]
    min_cosines = [
        _choose_min_cosine(*each, reference, negatives) for each in zip(directions, folds, others, strict=True)
    ]
    expected = _expected(peaks) if count else UNTRIED_SHARE * _expected([_peaks(clips[0], direction)])
    min_cosine = _choose_min_cosine(direction, clips, expected, reference, negatives)
    firing = reference.kinds[(references @ direction).max(1) > min_cosine]
    return DirectionFit(
        direction,
        min_cosine,
        [as_score(own, min_cosines[number % count]) for number, own in enumerate(peaks)],
        [reference.kind_names[kind] for kind in firing],
    )
