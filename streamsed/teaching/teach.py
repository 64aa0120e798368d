"""Teaches a model one class: from the files of a sound, and of what it is not, to a new model."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.audio.media import Media, read_audio
from streamsed.detection.card import Card, DecoderSettings, ImportedMember, Member, TaughtClass
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.taught import POOL_SECONDS, Whitening
from streamsed.errors import AudioError, UsageError
from streamsed.label_names import RESERVED_LABELS, find_label, is_word_character, spelling
from streamsed.recordings.band import check_band
from streamsed.simulation.synthesis import noise
from streamsed.teaching.augmentation import augment
from streamsed.teaching.embedder import Embedder, subsample
from streamsed.teaching.examples import Examples, embed_views
from streamsed.teaching.finding import ExampleClip, SoundSpans, find_sound
from streamsed.teaching.fitting import DirectionFit, choose_nearest, fit_class
from streamsed.teaching.reference import Reference, has_reference, teaching_member, with_reference_sounds

MOST_CLIPS, MOST_CLIP_MINUTES, MOST_NEGATIVE_MINUTES = 200, 10, 120
SHORTEST_CLIP_SECONDS = 0.1
AUGMENTATIONS, MOST_AUGMENTATIONS_PER_CLIP = 30, 8
KEPT_NEGATIVES = 1000
AUGMENTED_NEGATIVES, LONGEST_AUGMENTED_SECONDS = 10, 20
LABEL = re.compile(r"\w([\w -]{0,62}\w)?")
DECODER = DecoderSettings(gap_seconds=0.3)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TeachingResult:
    model: Model
    taught: TaughtClass
    fit: DirectionFit
    reference: Reference
    spans: dict[Path, Doubles]  # where the sound is in each new clip. They are the last of the class's clips
    firing: list[str]  # what sets the class off, though it was given as a negative


def check_label(label: str, card: Card) -> str:
    """As the model spells it, if it has it. A tagger's class, or a network's further one, gives way to the taught."""
    label = unicodedata.normalize("NFC", label)
    if not LABEL.fullmatch(label[:1] + "".join("a" if is_word_character(each) else each for each in label[1:])):
        raise UsageError(
            f"{label!r} is no label: give the sound's name first, in up to 64 letters, digits, spaces, _ and -"
        )
    known = find_label(label, card.classes)
    if spelling(label) in RESERVED_LABELS:
        raise UsageError(f"{label} is a word that streamsed uses itself: choose another label, such as my_{label}")
    for member in card.trained_members:
        if known in member.classes and known not in member.further_classes:
            raise UsageError(
                f"{label} is a class that {card.name} was trained on: choose another label, such as "
                f"my_{spelling(label)}, or give only --not recordings, to correct it"
            )
    return known or label


def _seconds(path: Path) -> float:
    with Media(path) as media:
        return media.duration_seconds or 0.0


def check_length(paths: Sequence[Path], minutes: int, what: str, remedy: str) -> None:
    seconds = 0.0
    for path in paths:
        seconds += _seconds(path)
        if seconds > 60 * minutes:
            raise AudioError(f"{what} last over {minutes} minutes together, which is the limit: {remedy}")


def _read_new_clips(paths: Sequence[Path], known: Sequence[str], embedder: Embedder) -> dict[str, ExampleClip]:
    """The clips that the class lacks, by digest. A second copy of one would flatter the trial on clips left out."""
    clips: dict[str, ExampleClip] = {}
    for path in paths:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        if digest in known or digest in clips:
            log.warning("%s is passed over: the class has this clip already", path)
            continue
        samples = read_audio(path, embedder.rate)
        if len(samples) < SHORTEST_CLIP_SECONDS * embedder.rate:
            raise AudioError(f"{path} is shorter than {SHORTEST_CLIP_SECONDS:g} s: give the sound some room around it")
        clips[digest] = ExampleClip(path, samples, embedder.embed(samples))
    return clips


def _embed_room_tone(clip: ExampleClip, found: SoundSpans, whitening: Whitening, member: Member) -> Floats:
    reach = member.span_seconds if isinstance(member, ImportedMember) else POOL_SECONDS  # of a frame's embedding
    stirred = clip.embedded.within(found.loud + np.array([-reach, 2 * reach]))
    return subsample(clip.embedded.whiten(whitening)[~stirred], clip.embedded.frame_seconds)


def _embed_silence(embedder: Embedder, whitening: Whitening, random: np.random.Generator) -> Floats:
    """A muted microphone, and steady faint noises."""
    length = 6 * embedder.rate
    sounds = [np.zeros(length), *(1e-3 * noise(length, random) for _ in range(2))]
    embedded = [embedder.embed(sound.astype(np.float32)) for sound in sounds]
    return np.concatenate([subsample(each.whiten(whitening), each.frame_seconds) for each in embedded])


def _augment_negatives(
    paths: Sequence[Path], embedder: Embedder, whitening: Whitening, random: np.random.Generator
) -> Iterator[Floats]:
    """Short negatives in other rooms. A false alarm never comes back quite as it was recorded."""
    short = (path for path in paths if SHORTEST_CLIP_SECONDS < _seconds(path) <= LONGEST_AUGMENTED_SECONDS)
    for path in islice(short, AUGMENTED_NEGATIVES):
        samples = read_audio(path, embedder.rate)
        whole = np.array([[0, len(samples) / embedder.rate]])
        for _ in range(MOST_AUGMENTATIONS_PER_CLIP):
            embedded = embedder.embed(augment(samples, whole, embedder.rate, random, speed_change=0)[0])
            yield subsample(embedded.whiten(whitening), embedded.frame_seconds)


def with_class(model: Model, taught: TaughtClass) -> Model:
    card, label = model.card, taught.label
    if label in card.classes and all(each.label != label for each in card.taught):
        log.info("From now on %s is your sound, in place of the built-in class of that name", label)
        off = tuple(each for each in card.off_by_default if each != label)
        by_class = {name: own for name, own in card.evaluation.get("classes", {}).items() if name != label}
        card = replace(card, off_by_default=off, evaluation=card.evaluation and card.evaluation | {"classes": by_class})
    elif card.decoder.get(label, DECODER) != DECODER:
        log.warning("The threshold that was tuned for %s no longer fits it: tune it again", label)
    card = replace(card, corrected={name: count for name, count in card.corrected.items() if name != label})
    by_label = {each.label: each for each in card.taught} | {label: taught}
    classes = tuple(dict.fromkeys([*card.classes, label]))
    card = replace(card, classes=classes, taught=tuple(by_label.values()), decoder=card.decoder | {label: DECODER})
    return replace(model, card=card)


def teach(
    model: Model,
    label: str,
    paths: Sequence[Path],
    not_paths: Sequence[Path] = (),
    *,
    afresh: bool = False,
    options: RunOptions | None = None,
) -> TeachingResult:
    """The model with the class `label`, and how it fared. One taught before keeps its examples, unless `afresh`."""
    label, number = check_label(label, model.card), teaching_member(model)
    before = None if afresh else next((each for each in model.card.taught if each.label == label), None)
    if not paths and not (before and not_paths):
        raise UsageError(f"name some recordings of {label}, as in: streamsed teach {label} a.wav b.wav c.wav")
    if len(paths) > MOST_CLIPS:
        raise AudioError(f"{len(paths)} clips are over the limit of {MOST_CLIPS}: use `streamsed train` for so many")
    check_length(paths, MOST_CLIP_MINUTES, "the clips", "cut them to the sound, or use `streamsed train`")
    check_length(not_paths, MOST_NEGATIVE_MINUTES, "the --not recordings", "give some now, and teach again with more")
    member, random = model.card.members[number], np.random.default_rng(0)
    check_band(label, paths, [member.front_end])
    embedder, known = Embedder(model, number, options), before.clips if before else ()
    clips = _read_new_clips(paths, known, embedder)
    if not has_reference(model, member):
        log.warning("%s has no reference sounds, so some are made up. Give --not real sounds of your place", model.name)
        model = with_reference_sounds(model, [], options)
    reference = Reference.of(model, member)
    whitening = reference.whitening
    old = Examples.of(model, label) if before else Examples([], _embed_silence(embedder, whitening, random))
    found = find_sound(list(clips.values()), embedder.rate, whitening, old.mean_embeddings())
    pairs = list(zip(clips.values(), found, strict=True))
    augmentations = int(np.clip(AUGMENTATIONS // max(1, len(clips)), 2, MOST_AUGMENTATIONS_PER_CLIP))
    negatives = {
        "an earlier negative" if before else "silence or steady noise": old.negatives,
        **{f"the room tone of {clip.path}": _embed_room_tone(clip, own, whitening, member) for clip, own in pairs},
        **dict(zip(map(str, not_paths), embedder.embed_files(not_paths, whitening), strict=True)),
    }
    views = [embed_views(clip, own.sound, augmentations, embedder, whitening, random) for clip, own in pairs]
    examples = Examples(old.clips + views, np.concatenate(list(negatives.values())))
    fitted = fit_class(examples, reference)
    # A negative that still fires holds the sound itself, and more of it would leave the class deaf.
    stopped = [path for path in not_paths if not fitted.fires_on(negatives[str(path)])]
    if again := list(_augment_negatives(stopped, embedder, whitening, random)):
        examples = replace(examples, negatives=np.concatenate([examples.negatives, *again]))
        fitted = fit_class(examples, reference)
    hits = sum(bool(scores[0] > DECODER.threshold) for scores in fitted.left_out) if fitted.left_out else None
    taught = TaughtClass(label, number, tuple(fitted.direction.tolist()), fitted.min_cosine, (*known, *clips), hits)
    kept = replace(examples, negatives=choose_nearest(examples.negatives, fitted.direction, KEPT_NEGATIVES))
    return TeachingResult(
        with_class(kept.store_in(model, label), taught),
        taught,
        fitted,
        reference,
        {clip.path: own.sound for clip, own in pairs},
        [name for name, embeddings in negatives.items() if fitted.fires_on(embeddings)],
    )
