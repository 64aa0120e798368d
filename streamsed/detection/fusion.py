"""Makes one score of those that several members give a class.

Trained members are averaged. An imported tagger enters by a geometric mean, so that either side can rule a sound out.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from streamsed.arrays import Floats, Indices
from streamsed.detection.card import Member, TrainedMember


def member_shares(members: Sequence[Member]) -> list[dict[str, float]]:
    """For each member, its say in each of its classes. A class's shares add up to 1."""
    weights = [member.weights_by_label for member in members]
    totals: dict[str, float] = defaultdict(float)
    for label, weight in (each for own in weights for each in own.items()):
        totals[label] += weight
    return [{label: weight / totals[label] for label, weight in own.items()} for own in weights]


def _columns(classes: Sequence[str], labels: Sequence[str]) -> Indices | slice:
    places = [classes.index(label) for label in labels]
    return slice(places[0], places[-1] + 1) if places == [*range(places[0], places[-1] + 1)] else np.array(places)


class Fusion:
    """For `labels` that are all scored by the same members: those at `numbers`."""

    def __init__(self, members: Sequence[Member], numbers: Sequence[int], labels: Sequence[str]) -> None:
        self.numbers, self.labels = numbers, labels
        own = [members[number] for number in numbers]
        self._columns = [_columns(member.classes, labels) for member in own]
        shares = np.array([[each[label] for label in labels] for each in member_shares(own)], np.float32)
        trained = {place: member for place, member in enumerate(own) if isinstance(member, TrainedMember)}
        self._trained_share = shares[list(trained)].sum(0)
        self._averaged = [(place, shares[place] / self._trained_share) for place in trained]
        self._multiplied = [(place, shares[place]) for place in range(len(own)) if place not in trained]
        biases = [
            weights * np.array(trained[place].biases, np.float32)[self._columns[place]]
            for place, weights in self._averaged
            if any(trained[place].biases)
        ]
        self._bias: Floats | None = np.sum(biases, axis=0) if biases else None

    def fused(self, scores: Sequence[Floats]) -> Floats:
        """From the (frames, its classes) scores of each of its members, in turn."""
        if len(scores) == 1 and self._bias is None:
            return scores[0][:, self._columns[0]]
        own = [each[:, columns] for each, columns in zip(scores, self._columns, strict=True)]
        factors: list[Floats] = [own[place] ** shares for place, shares in self._multiplied]
        if self._averaged:
            mean = own[self._averaged[0][0]]
            if len(self._averaged) > 1 or self._bias is not None:
                mean = np.sum([own[place] * weights for place, weights in self._averaged], axis=0)
                mean = (mean if self._bias is None else mean - self._bias).clip(0, 1)
            factors.append(mean**self._trained_share if factors else mean)
        for factor in factors[1:]:
            factors[0] *= factor
        return factors[0]


def fusions(members: Sequence[Member], labels: Collection[str]) -> list[Fusion]:
    """One for each set of members that scores some of `labels`."""
    groups = defaultdict(list)
    classes = [set(member.classes) for member in members]
    for label in labels:
        groups[tuple(number for number, own in enumerate(classes) if label in own)].append(label)
    return [Fusion(members, numbers, own) for numbers, own in groups.items()]
