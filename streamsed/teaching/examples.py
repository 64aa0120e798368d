"""The embeddings that a class was taught from. They stay in the model, so that teaching it again adds to them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.detection.embedding_space import dequantise, quantise
from streamsed.detection.model import Model
from streamsed.detection.stored import read_array, with_arrays
from streamsed.detection.taught import Whitening, normalise
from streamsed.teaching.augmentation import augment
from streamsed.teaching.embedder import Embedded, Embedder, subsample
from streamsed.teaching.finding import ExampleClip

MOST_EMBEDDINGS_PER_VIEW = 48
AUGMENTED_SECONDS = 7.0
MARGIN_SECONDS = 0.1
# In a model file, embeddings are stored as `prints`, and views as `takes`.
Views = list[Floats]  # of one clip: the embeddings of its sound as recorded, and then of each augmentation


@dataclass(frozen=True)
class Examples:
    clips: list[Views]
    negatives: Floats  # embeddings that the class must not fire on

    def mean_embeddings(self) -> list[Floats]:
        return [normalise(views[0].mean(0)) for views in self.clips]

    @classmethod
    def of(cls, model: Model, label: str) -> Self:
        embeddings, sizes, counts, negatives = (
            read_array(model, f"taught/{label}/{name}") for name in ("prints", "take_sizes", "take_counts", "negatives")
        )
        views = iter(np.split(dequantise(embeddings), sizes.cumsum()[:-1]))
        return cls([[next(views) for _ in range(count)] for count in counts], dequantise(negatives))

    def store_in(self, model: Model, label: str) -> Model:
        views = [view for own in self.clips for view in own]
        return with_arrays(
            model,
            f"taught/{label}/",
            prints=quantise(np.concatenate(views)),
            take_sizes=np.array([len(view) for view in views], np.int32),
            take_counts=np.array([len(own) for own in self.clips], np.int32),
            negatives=quantise(self.negatives),
        )


def _embed_view(embedded: Embedded, spans: Doubles, whitening: Whitening) -> Floats:
    embeddings = subsample(embedded.whiten(whitening)[embedded.within(spans)], embedded.frame_seconds)
    return embeddings[:: -(-len(embeddings) // MOST_EMBEDDINGS_PER_VIEW)]


def embed_views(
    clip: ExampleClip,
    spans: Doubles,
    augmentations: int,
    embedder: Embedder,
    whitening: Whitening,
    random: np.random.Generator,
) -> Views:
    """The sound in a clip, which is at `spans`, as recorded and augmented."""
    views = [_embed_view(clip.embedded, spans, whitening)]
    for number in range(augmentations):
        # A few seconds of a long clip, from any of its sounds on; a short clip whole.
        start = random.choice(spans[spans[:, 0] <= max(spans[0, 0], spans[-1, 1] - AUGMENTED_SECONDS / 2), 0])
        own = np.minimum(
            spans[(spans[:, 0] >= start) & (spans[:, 0] < start + AUGMENTED_SECONDS)], start + AUGMENTED_SECONDS
        )
        first, last = max(0, start - MARGIN_SECONDS), own.max() + MARGIN_SECONDS
        excerpt = clip.samples[round(first * embedder.rate) : round(last * embedder.rate)]
        # The first is left bare: a network hears a sound differently when a file begins with it.
        samples, moved = augment(excerpt, own - first, embedder.rate, random) if number else (excerpt, own - first)
        views.append(_embed_view(embedder.embed(samples), moved, whitening))
    return views
