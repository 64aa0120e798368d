"""How a model's members fit together. It is worked out once, and shared by all streams."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Indices
from streamsed.detection.corrections import Corrections
from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.detection.fusion import Fusion, fusions
from streamsed.detection.model import Model
from streamsed.detection.scorer import Scorer
from streamsed.detection.taught import TaughtHeads

KEPT_CHOICES = 64


class Choice(NamedTuple):
    """What it takes to score one choice of labels."""

    member_labels: frozenset[str]  # those that are not taught
    fusions: list[Fusion]
    taught: TaughtHeads | None
    order: Indices | None  # from the columns of the fusions and the taught classes to the labels, if those differ


class Layout:
    def __init__(
        self, model: Model, scorers: Sequence[Scorer], embed: frozenset[int], corrections: Corrections | None
    ) -> None:
        self.card, self.scorers, self.embed = model.card, scorers, embed
        self.corrections = corrections
        self._model, members = model, model.card.members
        self.finest = model.card.finest_member
        self.paces = [self.finest.score_seconds / member.score_seconds for member in members]
        sharing: dict[object, dict[FrontEndSettings, None]] = defaultdict(dict)
        for member in members:
            sharing[member.front_end.transform][member.front_end] = None
        # Front ends that share an STFT form a group. A member's place is its group, and its front end within that.
        self.front_ends = [list(map(FrontEnd, group)) for group in sharing.values()]
        places = {each: (at, turn) for at, group in enumerate(sharing.values()) for turn, each in enumerate(group)}
        self.places = [places[member.front_end] for member in members]
        self.level_group = places[self.finest.front_end][0]
        self.sample_rates = {member.front_end.sample_rate for member in members}
        self.choice = lru_cache(KEPT_CHOICES)(self._choice)

    def _choice(self, labels: tuple[str, ...]) -> Choice:
        taught = [each for each in self.card.taught if each.label in labels]
        own = frozenset(labels) - {each.label for each in taught}
        fused = fusions([member.only(own) for member in self.card.members], [each for each in labels if each in own])
        columns = [*(label for fusion in fused for label in fusion.labels), *(each.label for each in taught)]
        order = None if tuple(columns) == labels else np.array([columns.index(label) for label in labels])
        return Choice(own, fused, TaughtHeads(self._model, taught) if taught else None, order)

    def early_lead(self, numbers: Sequence[int]) -> int | None:
        """Of the classes that these members score, in the model's frames. None unless they all have early scores."""
        leads = [self.scorers[number].early_lead for number in numbers]
        if None in leads:
            return None
        return max(round((lead or 0) / self.paces[number]) for number, lead in zip(numbers, leads, strict=True))
