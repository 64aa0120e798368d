"""How a model's members fit together. It is worked out once, and shared by all streams."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from streamsed.detection.features import FrontEnd
from streamsed.detection.fusion import FusionWeights
from streamsed.detection.model import Model
from streamsed.detection.scorer import Scorer
from streamsed.detection.taught import TaughtHeads


class Layout:
    def __init__(self, model: Model, scorers: Sequence[Scorer], embed: bool) -> None:
        self.card, self.scorers, self.embed = model.card, scorers, embed
        card = replace(model.card, classes=model.classes[: len(model.classes) - len(model.card.taught)])
        self.trained_classes = len(card.classes)
        self.weights = FusionWeights(card)
        sharing = defaultdict(list)
        for number, member in enumerate(card.members):
            sharing[member.front_end.transform].append(number)
        # Members that share an STFT form a group. A member's place is its group, and its turn within that.
        self.groups = [[FrontEnd(card.members[number].front_end) for number in group] for group in sharing.values()]
        places = {number: (at, turn) for at, group in enumerate(sharing.values()) for turn, number in enumerate(group)}
        self.places = [places[number] for number in range(len(card.members))]
        self.level_group = places[card.members.index(self.weights.finest)][0]
        self.embedding_starts = [
            len(member.classes) * (2 if scorer.early_lead else 1)
            for member, scorer in zip(card.members, scorers, strict=True)
        ]
        self.fused = len(scorers) > 1 or card.members[0].classes != card.classes or bool(self.weights.bias.any())
        self.early_lead = 0 if self.fused else scorers[0].early_lead
        self.heads: TaughtHeads | None = None
        if card.taught:
            number = card.taught[0].member
            start = sum(scorer.embedding_units for scorer in scorers[:number])
            self.heads = TaughtHeads(model, card.members[number], slice(start, start + scorers[number].embedding_units))
