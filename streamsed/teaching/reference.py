"""A model's reference sounds, kept as embeddings and not as audio, so that teaching needs no sound bank."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soxr

from streamsed.arrays import Floats, Indices
from streamsed.audio.media import Media, mix_down, read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.detection.card import ImportedMember, Member
from streamsed.detection.embedding_space import choose_unlike, dequantise, quantise
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.stored import has_array, read_array, with_arrays
from streamsed.detection.taught import Whitening, normalise, reference_prefix
from streamsed.errors import ModelError
from streamsed.simulation.activity import active_spans
from streamsed.simulation.distractors import SECONDS, draw_distractor
from streamsed.teaching.augmentation import augment
from streamsed.teaching.embedder import Embedder, subsample

MOST_SOUNDS, FEWEST_SOUNDS = 2300, 400
LONGEST_SOUND_SECONDS = 7.0
EMBEDDINGS_PER_SOUND = 3
MOMENTS_PER_SOUND = 10  # that those are chosen from
DIMENSIONS = 192
SHRINKAGE = 0.3  # keeps the directions in which the reference hardly varies from being blown up
RECORDED = "recorded"  # the name of the array that says how many of the sounds are real


@dataclass(frozen=True)
class Reference:
    whitening: Whitening
    embeddings: Floats  # (sounds, EMBEDDINGS_PER_SOUND, dimensions)
    kinds: Indices  # of each sound, in `kind_names`
    kind_names: list[str]
    distractors: int  # how many of the sounds are no recordings
    of_tagger: bool

    @classmethod
    def of(cls, model: Model, member: Member) -> Self:
        embeddings, kinds, names, recorded = (
            read_array(model, reference_prefix(member) + name) for name in ("prints", "kinds", "kind_names", RECORDED)
        )
        whitening, distractors = Whitening.of(model, member), len(kinds) - int(recorded)
        return cls(
            whitening,
            dequantise(embeddings),
            kinds.astype(np.intp),
            json.loads(names.tobytes()),
            distractors,
            isinstance(member, ImportedMember),
        )


def has_reference(model: Model, member: Member) -> bool:
    return has_array(model, reference_prefix(member) + RECORDED)


def teaching_member(model: Model) -> int:
    """Of those with an embedding, a tagger before a network; then one with reference sounds; then the widest."""
    if model.card.taught:
        return model.card.taught[0].member
    widths = {each.name: each.type.tensor_type.shape.dim[-1].dim_value for each in model.proto.graph.output}

    def merit(member: Member) -> tuple[bool, bool, bool, int]:
        if isinstance(member, ImportedMember):
            units = member.signature.embedding_units
        else:
            units = max(widths.get(f"{member.prefix}{graph}/embedding", 0) for graph in ("step", "window"))
        return units > 0, isinstance(member, ImportedMember), has_reference(model, member), units

    best = max(model.card.members, key=merit)
    if not merit(best)[0]:
        raise ModelError(f"{model.name} gives no embedding to teach from: import its tagger again, with `--with home`")
    return model.card.members.index(best)


def _choose_clips(paths: Iterable[Path], most: int, random: np.random.Generator) -> list[Path]:
    """A folder's share grows with the root of its size."""
    folders = defaultdict(list)
    for path in sorted(paths):
        folders[path.parent].append(path)
    turns = {
        own[index]: turn / len(own) ** 0.5
        for own in folders.values()
        for turn, index in enumerate(random.permutation(len(own)))
    }
    return sorted(turns, key=turns.__getitem__)[:most]


def _read_sounds(paths: list[Path], rate: int, random: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    for path in paths:
        with Media(path) as media:
            block = next(media.blocks(LONGEST_SOUND_SECONDS), None)
        if block is None:
            raise ModelError(f"{path} holds no samples, so it cannot be a reference sound: remove it")
        samples = mix_down(block.samples)
        yield path.parent.name, soxr.resample(samples, block.sample_rate, rate)
    demo, length = read_audio(DEMO_RECORDING, rate), round(SECONDS * rate)
    for number in range(FEWEST_SOUNDS - len(paths)):
        start = random.integers(len(demo) - length)
        yield draw_distractor(rate, random) if number % 5 else ("the demo's sounds", demo[start : start + length])


def _fit_whitening(moments: Floats) -> Whitening:
    mean, spread = moments.mean(0), moments.std(0)
    spread += 0.1 * spread.mean() + 1e-9
    scaled = (moments - mean) / spread
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    matrix = axes[:, -DIMENSIONS:] / np.sqrt(variances[-DIMENSIONS:] + SHRINKAGE) / spread[:, None]
    # An embedding's length is 1 anyway, so the matrix may take the scale that half precision suits.
    return Whitening(mean, (matrix / np.abs(matrix).max()).astype(np.float16).astype(np.float32))


def with_reference_sounds(
    model: Model, paths: Iterable[Path], options: RunOptions | None = None, most: int = MOST_SOUNDS
) -> Model:
    """A copy that `teach` can measure a new sound against. `paths` are clips, in a folder for each kind of sound.

    If they are few, synthetic distractors fill in. Every second sound is augmented.
    """
    if model.card.taught:
        raise ModelError(f"the taught classes of {model.name} rest on its reference sounds: start from one without")
    number, random = teaching_member(model), np.random.default_rng(0)
    embedder, chosen = Embedder(model, number, options), _choose_clips(paths, most, random)
    kinds, moments = [], []
    for index, (kind, samples) in enumerate(_read_sounds(chosen, embedder.rate, random)):
        spans = active_spans(samples, embedder.rate)
        if index % 2:
            samples, spans = augment(samples, spans, embedder.rate, random)
        embedded = embedder.embed(samples)
        pooled = embedded.pool()
        sounding, anywhere = (
            subsample(each, embedded.frame_seconds) for each in (pooled[embedded.within(spans)], pooled)
        )
        kinds.append(kind)
        moments.append(np.concatenate([random.choice(each, MOMENTS_PER_SOUND // 2) for each in (sounding, anywhere)]))
    whitening = _fit_whitening(np.concatenate(moments))
    whitened = (normalise((own - whitening.mean) @ whitening.matrix) for own in moments)
    embeddings = np.array([own[choose_unlike(own, EMBEDDINGS_PER_SOUND)] for own in whitened])
    names = sorted(set(kinds))
    return with_arrays(
        model,
        reference_prefix(model.card.members[number]),
        mean=whitening.mean,
        matrix=whitening.matrix.astype(np.float16),
        prints=quantise(embeddings),
        kinds=np.array([names.index(kind) for kind in kinds], np.int32),
        kind_names=np.frombuffer(json.dumps(names).encode(), np.uint8),
        **{RECORDED: np.array(len(chosen), np.int32)},
    )
