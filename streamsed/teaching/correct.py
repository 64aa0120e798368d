"""Corrects a class that a model has already: from recordings of its false alarms to a model that holds them back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.corrections import corrections_prefix, read_wrong_vectors
from streamsed.detection.embedding_space import EmbeddingSpace, quantise
from streamsed.detection.engine import Engine
from streamsed.detection.event_embeddings import embed_events
from streamsed.detection.gate import NEVER_HELD_BACK
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.stored import with_arrays
from streamsed.detection.thresholds import with_odds
from streamsed.errors import AudioError, UsageError
from streamsed.label_names import find_label
from streamsed.teaching.teach import MOST_CLIP_MINUTES, check_length

# A recording of a false alarm may score lower than the false alarm did. These are tried in turn, on the threshold.
ODDS = (1, 1 / 4, 1 / 16)
SAME_COSINE = 0.999


def built_in_label(label: str, model: Model) -> str | None:
    """As the model spells it, if it is one of its classes that was not taught."""
    known = find_label(label, model.classes)
    return None if any(each.label == known for each in model.card.taught) else known


def _embed_false_alarms(engine: Engine, space: EmbeddingSpace, label: str, path: Path) -> list[Floats]:
    rate, threshold = engine.model.sample_rate, engine.model.card.decoder[label].threshold
    samples = read_audio(path, rate)
    for odds in ODDS:
        stream = engine.open(rate, StreamOptions([label], with_odds(threshold, odds)), patient=True)
        if found := embed_events(space, stream.labels, engine.step({stream: samples}, ending=[stream])[stream]):
            return [vectors for _, vectors in found]
    return []


def correct(
    model: Model, label: str, paths: Sequence[Path], *, afresh: bool = False, options: RunOptions | None = None
) -> tuple[Model, dict[Path, int]]:
    """The corrected model, and how many false alarms each recording held. Earlier corrections stay, unless `afresh`."""
    if label == NEVER_HELD_BACK:
        raise UsageError(f"{label} is never held back, as a real one must not be missed: raise its threshold instead")
    if not (space := EmbeddingSpace.of(model)):
        raise UsageError(f"{model.name} has no reference sounds, which corrections need: teach it any sound first")
    check_length(paths, MOST_CLIP_MINUTES, "the --not recordings", "cut them to the false alarms")
    engine = Engine(replace(model, card=replace(model.card, corrected={})), options, embed=frozenset([space.member]))
    found = {path: _embed_false_alarms(engine, space, label, path) for path in paths}
    if not any(found.values()):
        raise AudioError(f"nothing in those recordings comes near raising {label}: record it where it is listened for")
    earlier = None if afresh else read_wrong_vectors(model, space, label)
    new = [vectors for own in found.values() for vectors in own]
    count = 0
    if earlier is not None:
        new, count = [each for each in new if (earlier @ each[0]).max() < SAME_COSINE], model.card.corrected[label]
    vectors = np.concatenate(new if earlier is None else [earlier, *new])
    model = with_arrays(model, corrections_prefix(label), **{space.id: quantise(vectors)})
    card = replace(model.card, corrected={**model.card.corrected, label: count + len(new)})
    return replace(model, card=card), {path: len(own) for path, own in found.items()}
