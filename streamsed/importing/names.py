"""Turns a tagger's own names into labels that can be typed, and maps AudioSet's to streamsed's."""

import re
from collections import Counter
from collections.abc import Sequence

from streamsed.label_names import LONGEST_LABEL, RESERVED_LABELS, is_word_character, spelling

# Each of our labels, and the AudioSet classes whose highest score it takes.
AUDIOSET_NAMES = {
    "alarm": (
        "Alarm",
        "Alarm clock",
        "Smoke detector, smoke alarm",
        "Fire alarm",
        "Car alarm",
        "Beep, bleep",
        "Buzzer",
    ),
    "baby_cry": ("Baby cry, infant cry", "Crying, sobbing"),
    "blender": ("Blender",),
    "car_horn": ("Vehicle horn, car horn, honking", "Air horn, truck horn", "Toot"),
    "cat": ("Cat", "Meow", "Caterwaul"),
    "cough": ("Cough",),
    "dishes": ("Dishes, pots, and pans", "Cutlery, silverware"),
    "dog": ("Dog", "Bark", "Bow-wow"),
    "frying": ("Frying (food)", "Sizzle"),
    "glass_break": ("Glass", "Shatter", "Breaking"),
    "knock": ("Knock",),
    "running_water": ("Water tap, faucet", "Sink (filling or washing)", "Bathtub (filling or washing)", "Pour"),
    "siren": (
        "Siren",
        "Civil defense siren",
        "Police car (siren)",
        "Ambulance (siren)",
        "Fire engine, fire truck (siren)",
    ),
    "smoke_alarm": ("Smoke detector, smoke alarm", "Fire alarm"),
    "snore": ("Snoring",),
    "speech": ("Speech",),
    "toilet_flush": ("Toilet flush",),
    "vacuum_cleaner": ("Vacuum cleaner",),
    "doorbell": ("Doorbell", "Ding-dong"),
    "scream": ("Screaming",),
    "gun_shot": ("Gunshot, gunfire", "Machine gun", "Fusillade", "Cap gun"),
    "laughing": ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle", "Baby laughter"),
    "phone_ring": ("Telephone", "Telephone bell ringing", "Ringtone"),
    "door": ("Door", "Sliding door", "Slam"),
    "music": ("Music",),
    "chirping_birds": ("Bird", "Bird vocalization, bird call, bird song", "Chirp, tweet"),
    "sneezing": ("Sneeze",),
    "footsteps": ("Walk, footsteps",),
    "fireworks": ("Fireworks", "Firecracker"),
    "beeper": ("Beep, bleep", "Reversing beeps"),
    "church_bells": ("Church bell",),
}
OFF_BY_DEFAULT = ("music", "chirping_birds", "sneezing", "footsteps", "fireworks", "beeper", "church_bells")
# A tagger with more classes than this, and some of ours, has only ours on by default.
MOST_ON_BY_DEFAULT = 50


def _to_label(name: str) -> str:
    letters = (each if is_word_character(each) and each != "_" else " " for each in spelling(name).replace("'", ""))
    return "_".join("".join(letters).split())[:LONGEST_LABEL].rstrip("_")


def make_labels(names: Sequence[str]) -> list[str]:
    """One for each name, and all different: its first synonym or, if that would stand twice, all of it."""
    short = [_to_label(re.split(r", | \(", name)[0]) or _to_label(name) or "class" for name in names]
    counts, labels = Counter(short), dict.fromkeys(RESERVED_LABELS)
    for name, own in zip(names, short, strict=True):
        stem = label = (_to_label(name) or own) if counts[own] > 1 else own
        number = 1
        while label in labels:
            number += 1
            label = f"{stem[: LONGEST_LABEL - 6]}_{number}"
        labels[label] = None
    return list(labels)[len(RESERVED_LABELS) :]


def outputs_by_label(names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Our labels first, and then the tagger's own. Where both have a label, ours stands, and covers the tagger's."""
    places = {spelling(name): place for place, name in enumerate(names)}
    ours = {
        label: tuple(places[spelling(name)] for name in group if spelling(name) in places)
        for label, group in AUDIOSET_NAMES.items()
    }
    outputs = {label: own for label, own in ours.items() if own}
    for place, label in enumerate(make_labels(names)):
        outputs[label] = tuple(dict.fromkeys([*outputs.get(label, ()), place]))
    return outputs


def off_by_default(labels: Sequence[str]) -> tuple[str, ...]:
    on = [label for label in labels if label in AUDIOSET_NAMES and label not in OFF_BY_DEFAULT]
    return tuple(label for label in labels if label not in on) if on and len(labels) > MOST_ON_BY_DEFAULT else ()


def are_audioset_names(names: Sequence[str]) -> bool:
    """Whether they are much of AudioSet's list, in which one sound has several labels."""
    known = {name for group in AUDIOSET_NAMES.values() for name in group}
    return 2 * len(known.intersection(names)) > len(known)
