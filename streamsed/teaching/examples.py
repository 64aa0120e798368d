"""The prints that a class was taught from. They stay in the model, so that teaching it again adds to them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.model import Model
from streamsed.detection.stored import read_array, with_arrays
from streamsed.detection.taught import Whitening, normalise
from streamsed.teaching.ear import Ear, Heard, thinned
from streamsed.teaching.finding import Clip
from streamsed.teaching.reference import packed, unpacked
from streamsed.teaching.staging import staged

MOST_PRINTS_PER_TAKE = 48
STAGED_SECONDS = 7.0
MARGIN_SECONDS = 0.1
Takes = list[Floats]  # of one clip: the prints of its sound as recorded, and then as staged


@dataclass(frozen=True)
class Examples:
    clips: list[Takes]
    negatives: Floats  # prints that the class must not fire on

    def typical_prints(self) -> list[Floats]:
        return [normalise(takes[0].mean(0)) for takes in self.clips]

    @classmethod
    def of(cls, model: Model, label: str) -> Self:
        prints, sizes, counts, negatives = (
            read_array(model, f"taught/{label}/{name}") for name in ("prints", "take_sizes", "take_counts", "negatives")
        )
        takes = iter(np.split(unpacked(prints), sizes.cumsum()[:-1]))
        return cls([[next(takes) for _ in range(count)] for count in counts], unpacked(negatives))

    def stored_in(self, model: Model, label: str) -> Model:
        takes = [take for own in self.clips for take in own]
        return with_arrays(
            model,
            f"taught/{label}/",
            prints=packed(np.concatenate(takes)),
            take_sizes=np.array([len(take) for take in takes], np.int32),
            take_counts=np.array([len(own) for own in self.clips], np.int32),
            negatives=packed(self.negatives),
        )


def _take(heard: Heard, spans: Doubles, whitening: Whitening) -> Floats:
    prints = thinned(heard.prints(whitening)[heard.within(spans)], heard.frame_seconds)
    return prints[:: -(-len(prints) // MOST_PRINTS_PER_TAKE)]


def takes_of(
    clip: Clip, spans: Doubles, stagings: int, ear: Ear, whitening: Whitening, random: np.random.Generator
) -> Takes:
    """`spans` are where the sound is."""
    takes = [_take(clip.heard, spans, whitening)]
    for number in range(stagings):
        # A few seconds of a long clip, from any of its sounds on; a short clip whole.
        start = random.choice(spans[spans[:, 0] <= max(spans[0, 0], spans[-1, 1] - STAGED_SECONDS / 2), 0])
        own = np.minimum(spans[(spans[:, 0] >= start) & (spans[:, 0] < start + STAGED_SECONDS)], start + STAGED_SECONDS)
        first, last = max(0, start - MARGIN_SECONDS), own.max() + MARGIN_SECONDS
        excerpt = clip.samples[round(first * ear.rate) : round(last * ear.rate)]
        # The first is left bare: a network hears a sound differently when a file begins with it.
        samples, moved = staged(excerpt, own - first, ear.rate, random) if number else (excerpt, own - first)
        takes.append(_take(ear.hear(samples), moved, whitening))
    return takes
