"""Says what a lesson found in the clips, and how far the new class can be trusted."""

import textwrap
from collections import Counter

import numpy as np

from streamsed.arrays import Doubles
from streamsed.detection.card_text import WIDTH, table
from streamsed.teaching.lesson import DECODER, Lesson

MOST_SHOWN = 3


def _some(items: list[str]) -> str:
    return ", ".join(items[:MOST_SHOWN]) + f" and {len(items) - MOST_SHOWN} more" * (len(items) > MOST_SHOWN)


def _spans(spans: Doubles) -> str:
    return _some([f"{onset:.1f}-{offset:.1f}" for onset, offset in spans])


def _clip_table(lesson: Lesson) -> str:
    rows = [["clip", "the sound, in seconds", "score when left out"]]
    for number, (path, spans) in enumerate(lesson.spans.items(), -len(lesson.spans)):
        score = lesson.fit.left_out[number][0] if lesson.fit.left_out else None
        trial = "-" if score is None else f"{score:.2f} {'found' if score > DECODER.threshold else 'missed'}"
        rows.append([path.name, _spans(spans), trial])
    return table(rows) if lesson.spans else ""


def _trial(lesson: Lesson) -> str:
    hits, left_out = lesson.taught.found_when_left_out, lesson.fit.left_out
    if hits is None:
        return "With one clip, none could be left out to try the class on. Teach it again with a few more."
    stagings = np.concatenate([scores[1:] for scores in left_out]) > DECODER.threshold
    return (
        f"With each clip left out in turn, {hits} of {len(left_out)} were found, and {stagings.sum()} of "
        f"{len(stagings)} copies of them, trimmed or in other rooms and noise."
    ) + " That is weak: check the seconds above, and teach it again with more clips." * (2 * hits <= len(left_out))


def _false_alarms(lesson: Lesson) -> str:
    firing, reference = lesson.fit.firing_kinds, lesson.reference
    made_up = reference.made_up
    kinds = [kind for kind, _ in Counter(firing).most_common(MOST_SHOWN)]
    return (
        f"Of {len(reference.kinds):,} other sounds{f' ({made_up} of them not recordings)' * bool(made_up)}, "
        f"{len(firing)} set it off{f', such as {_some(kinds)}' * bool(kinds)}."
    )


def report(lesson: Lesson) -> str:
    taught = lesson.taught
    sentences = [
        f"{taught.label} is taught from {len(taught.clips)} clip{'s' * (len(taught.clips) > 1)}, with a threshold of "
        f"{DECODER.threshold:g}. {_trial(lesson)}",
        _false_alarms(lesson),
        f"It still fires on {_some(lesson.firing)}: is the sound itself in there?" * bool(lesson.firing),
    ]
    parts = [_clip_table(lesson), *(textwrap.fill(text, WIDTH, break_long_words=False) for text in sentences)]
    return "\n\n".join(filter(None, parts))
