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
from streamsed.teaching.ear import Ear, thinned
from streamsed.teaching.examples import Examples, takes_of
from streamsed.teaching.finding import Clip, Found, find_sound
from streamsed.teaching.fitting import Fit, fit, nearest
from streamsed.teaching.reference import Reference, has_reference, teaching_member, with_reference_sounds
from streamsed.teaching.staging import staged

MOST_CLIPS, MOST_CLIP_MINUTES, MOST_NEGATIVE_MINUTES = 200, 10, 120
SHORTEST_CLIP_SECONDS = 0.1
STAGINGS, MOST_STAGINGS_PER_CLIP = 30, 8
KEPT_NEGATIVES = 1000
STAGED_NEGATIVES, LONGEST_STAGED_SECONDS = 10, 20
LABEL = re.compile(r"\w([\w -]{0,62}\w)?")
DECODER = DecoderSettings(gap_seconds=0.3)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    model: Model
    taught: TaughtClass
    fit: Fit
    reference: Reference
    spans: dict[Path, Doubles]  # where the sound is in each new clip. They are the last of the class's clips
    firing: list[str]  # what sets the class off, though it was given as a negative


def checked_label(label: str, card: Card) -> str:
    """As the model spells it, if it has it. A class that only a tagger has may be taught, and then gives way."""
    label = unicodedata.normalize("NFC", label)
    if not LABEL.fullmatch(label[:1] + "".join("a" if is_word_character(each) else each for each in label[1:])):
        raise UsageError(
            f"{label!r} is no label: give the sound's name first, in up to 64 letters, digits, spaces, _ and -"
        )
    known = find_label(label, card.classes)
    if spelling(label) in RESERVED_LABELS or any(known in member.classes for member in card.trained_members):
        owner = (
            f"a class that {card.name} was trained on"
            if spelling(label) not in RESERVED_LABELS
            else "a word that streamsed uses itself"
        )
        raise UsageError(f"{label} is {owner}: choose another label, such as my_{spelling(label)}")
    return known or label


def _seconds(path: Path) -> float:
    with Media(path) as media:
        return media.duration_seconds or 0.0


def _check_length(paths: Sequence[Path], minutes: int, what: str, remedy: str) -> None:
    seconds = 0.0
    for path in paths:
        seconds += _seconds(path)
        if seconds > 60 * minutes:
            raise AudioError(f"{what} last over {minutes} minutes together, which is the limit: {remedy}")


def _new_clips(paths: Sequence[Path], known: Sequence[str], ear: Ear) -> dict[str, Clip]:
    """By digest. A second copy of a clip would be found when the first is left out, and flatter the class."""
    clips: dict[str, Clip] = {}
    for path in paths:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        if digest in known or digest in clips:
            log.warning("%s is passed over: the class has this clip already", path)
            continue
        samples = read_audio(path, ear.rate)
        if len(samples) < SHORTEST_CLIP_SECONDS * ear.rate:
            raise AudioError(f"{path} is shorter than {SHORTEST_CLIP_SECONDS:g} s: give the sound some room around it")
        clips[digest] = Clip(path, samples, ear.hear(samples))
    return clips


def _room_tone(clip: Clip, found: Found, whitening: Whitening, member: Member) -> Floats:
    reach = member.span_seconds if isinstance(member, ImportedMember) else POOL_SECONDS  # of a frame's print
    stirred = clip.heard.within(found.loud + np.array([-reach, 2 * reach]))
    return thinned(clip.heard.prints(whitening)[~stirred], clip.heard.frame_seconds)


def _nothing(ear: Ear, whitening: Whitening, random: np.random.Generator) -> Floats:
    """A muted microphone, and steady faint noises."""
    length = 6 * ear.rate
    sounds = [np.zeros(length), *(1e-3 * noise(length, random) for _ in range(2))]
    heard = [ear.hear(sound.astype(np.float32)) for sound in sounds]
    return np.concatenate([thinned(each.prints(whitening), each.frame_seconds) for each in heard])


def _heard_again(
    paths: Sequence[Path], ear: Ear, whitening: Whitening, random: np.random.Generator
) -> Iterator[Floats]:
    """Short negatives in other rooms. A false alarm never comes back quite as it was recorded."""
    short = (path for path in paths if SHORTEST_CLIP_SECONDS < _seconds(path) <= LONGEST_STAGED_SECONDS)
    for path in islice(short, STAGED_NEGATIVES):
        samples = read_audio(path, ear.rate)
        whole = np.array([[0, len(samples) / ear.rate]])
        for _ in range(MOST_STAGINGS_PER_CLIP):
            heard = ear.hear(staged(samples, whole, ear.rate, random, speed_change=0)[0])
            yield thinned(heard.prints(whitening), heard.frame_seconds)


def _with_class(model: Model, taught: TaughtClass) -> Model:
    card, label = model.card, taught.label
    if label in card.classes and all(each.label != label for each in card.taught):
        log.info("From now on %s is your sound, in place of the tagger's class of that name", label)
        off = tuple(each for each in card.off_by_default if each != label)
        by_class = {name: own for name, own in card.evaluation.get("classes", {}).items() if name != label}
        card = replace(card, off_by_default=off, evaluation=card.evaluation and card.evaluation | {"classes": by_class})
    elif card.decoder.get(label, DECODER) != DECODER:
        log.warning("The threshold that was tuned for %s no longer fits it: tune it again", label)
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
) -> Lesson:
    """A label that was taught before keeps its examples, unless it is taught `afresh`."""
    label, number = checked_label(label, model.card), teaching_member(model)
    before = None if afresh else next((each for each in model.card.taught if each.label == label), None)
    if not paths and not (before and not_paths):
        raise UsageError(f"name some recordings of {label}, as in: streamsed teach {label} a.wav b.wav c.wav")
    if len(paths) > MOST_CLIPS:
        raise AudioError(f"{len(paths)} clips are over the limit of {MOST_CLIPS}: use `streamsed train` for so many")
    _check_length(paths, MOST_CLIP_MINUTES, "the clips", "cut them to the sound, or use `streamsed train`")
    _check_length(not_paths, MOST_NEGATIVE_MINUTES, "the --not recordings", "give some now, and teach again with more")
    member, random = model.card.members[number], np.random.default_rng(0)
    check_band(label, paths, [member.front_end])
    ear, known = Ear(model, number, options), before.clips if before else ()
    clips = _new_clips(paths, known, ear)
    if not has_reference(model, member):
        log.warning("%s has no reference sounds, so some are made up. Give --not real sounds of your place", model.name)
        model = with_reference_sounds(model, [], options)
    reference = Reference.of(model, member)
    whitening = reference.whitening
    old = Examples.of(model, label) if before else Examples([], _nothing(ear, whitening, random))
    found = find_sound(list(clips.values()), ear.rate, whitening, old.typical_prints())
    pairs = list(zip(clips.values(), found, strict=True))
    stagings = int(np.clip(STAGINGS // max(1, len(clips)), 2, MOST_STAGINGS_PER_CLIP))
    negatives = {
        "an earlier negative" if before else "silence or steady noise": old.negatives,
        **{f"the room tone of {clip.path}": _room_tone(clip, own, whitening, member) for clip, own in pairs},
        **dict(zip(map(str, not_paths), ear.file_prints(not_paths, whitening), strict=True)),
    }
    takes = [takes_of(clip, own.sound, stagings, ear, whitening, random) for clip, own in pairs]
    examples = Examples(old.clips + takes, np.concatenate(list(negatives.values())))
    result = fit(examples, reference)
    # A negative that still fires holds the sound itself, and more of it would leave the class deaf.
    stopped = [path for path in not_paths if not result.fires_on(negatives[str(path)])]
    if again := list(_heard_again(stopped, ear, whitening, random)):
        examples = replace(examples, negatives=np.concatenate([examples.negatives, *again]))
        result = fit(examples, reference)
    hits = sum(bool(scores[0] > DECODER.threshold) for scores in result.left_out) if result.left_out else None
    taught = TaughtClass(label, number, tuple(result.direction.tolist()), result.bar, (*known, *clips), hits)
    kept = replace(examples, negatives=nearest(examples.negatives, result.direction, KEPT_NEGATIVES))
    return Lesson(
        _with_class(kept.stored_in(model, label), taught),
        taught,
        result,
        reference,
        {clip.path: own.sound for clip, own in pairs},
        [name for name, prints in negatives.items() if result.fires_on(prints)],
    )
