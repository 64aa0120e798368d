"""Says what teaching found in the clips, and how far the new class can be trusted."""

import textwrap
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from streamsed.arrays import Doubles
from streamsed.detection.card_text import WIDTH, table
from streamsed.evaluation.names import some_of
from streamsed.teaching.teach import DECODER, TeachingResult

MOST_SHOWN = 3


def _spans(spans: Doubles) -> str:
    return some_of([f"{onset:.1f}-{offset:.1f}" for onset, offset in spans], MOST_SHOWN)


def _clip_table(result: TeachingResult) -> str:
    rows = [["clip", "the sound, in seconds", "score when left out"]]
    for number, (path, spans) in enumerate(result.spans.items(), -len(result.spans)):
        score = result.fit.left_out[number][0] if result.fit.left_out else None
        trial = "-" if score is None else f"{score:.2f} {'found' if score > DECODER.threshold else 'missed'}"
        rows.append([path.name, _spans(spans), trial])
    return table(rows) if result.spans else ""


def _trial(result: TeachingResult) -> str:
    hits, left_out = result.taught.found_when_left_out, result.fit.left_out
    if hits is None:
        return "With one clip, none could be left out to try the class on. Teach it again with a few more."
    augmentations = np.concatenate([scores[1:] for scores in left_out]) > DECODER.threshold
    trial = (
        f"With each clip left out in turn, {hits} of {len(left_out)} were found, and {augmentations.sum()} of "
        f"{len(augmentations)} copies of them, trimmed or in other rooms and noise."
    )
    if 2 * hits <= len(left_out):
        return f"{trial} That is weak: check that the clips hold the sound, and teach it again with more."
    return trial


def _false_alarms(result: TeachingResult) -> str:
    firing, reference = result.fit.firing_kinds, result.reference
    kinds = [kind for kind, _ in Counter(firing).most_common(MOST_SHOWN)]
    synthetic = f" ({reference.distractors} of them not recordings)" if reference.distractors else ""
    such_as = f", such as {', '.join(kinds)}" if kinds else ""
    return f"Of {len(reference.kinds):,} other sounds{synthetic}, {len(firing)} set it off{such_as}."


def format_report(result: TeachingResult) -> str:
    taught = result.taught
    clips = "1 clip" if len(taught.clips) == 1 else f"{len(taught.clips)} clips"
    sentences = [
        f"{taught.label} is taught from {clips}, with a threshold of {DECODER.threshold:g}. {_trial(result)}",
        _false_alarms(result),
        f"It still fires on {some_of(result.firing, MOST_SHOWN)}: is the sound itself in there?"
        if result.firing
        else "",
    ]
    parts = [_clip_table(result), *(textwrap.fill(text, WIDTH, break_long_words=False) for text in sentences)]
    return "\n\n".join(filter(None, parts))


def summarise(result: TeachingResult) -> str:
    """How far the class can be trusted, with no word of files."""
    return f"{_trial(result)} {_false_alarms(result)}"


def format_correction(label: str, found: Mapping[Path, int], total: int) -> str:
    """What `correct` found in each recording, and how many false alarms the class holds back in all."""
    rows = [["recording", "false alarms"], *([path.name, str(count)] for path, count in found.items())]
    sentence = (
        f"{label} now holds back whatever sounds like one of its false alarms ({total} in all). Its onsets come "
        "about half a second later, and real ones that sound much like those are lost too."
    )
    return f"{table(rows)}\n\n{textwrap.fill(sentence, WIDTH)}"
