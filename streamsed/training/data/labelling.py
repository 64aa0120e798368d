"""What each rendering of a bank says of a network's outputs: which are on when, and which it cannot rule out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from streamsed.arrays import Floats
from streamsed.training.data.augmenter import ALTERED, UNLABELLED, Bank, Rendering
from streamsed.training.data.settings import SceneSettings


class Labelling(NamedTuple):
    """Outputs go by their number."""

    active: Mapping[int, Floats]
    unsure: Sequence[int]


def label_renderings(
    banks: Sequence[Bank], classes: Sequence[str], other_kinds: Sequence[str], settings: SceneSettings
) -> dict[Rendering, Labelling]:
    """The outputs are the `classes`, and then the `other_kinds`."""
    columns = {name: column for column, name in enumerate([*classes, *other_kinds])}

    def labelling(group: str, kind: str, rendering: Rendering) -> Labelling:
        own = [] if group == UNLABELLED else settings.labels_of(kind)
        active = {**rendering.also, **dict.fromkeys(own, rendering.active)}
        doubted = {*rendering.unsure, *settings.unsure.get(rendering.unsure[-1] if kind == ALTERED else kind, ())}
        if group == UNLABELLED:  # the teacher was asked about the classes alone
            doubted.update(other_kinds)
        # The teacher hears a clip's own class too, but its pauses and its echo are known to be off.
        unsure = [columns[name] for name in doubted - {*own} if name in columns]
        return Labelling({columns[name]: on for name, on in active.items() if name in columns}, unsure)

    return {
        rendering: labelling(group, kind, rendering)
        for bank in banks
        for group, kinds in bank.items()
        for kind, sources in kinds.items()
        for renderings in sources
        for rendering in renderings
    }
