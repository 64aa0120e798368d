"""A model's card as Markdown, which also reads well on a terminal."""

import statistics
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from streamsed.detection.card import Card, ImportedMember, Member, TaughtClass, TrainedMember
from streamsed.detection.fusion import member_shares
from streamsed.label_names import spelling

WIDTH = 100
OVERALL = {"psds1": "PSDS1", "psds2": "PSDS2", "overlap_precision": "precision", "overlap_recall": "recall"}
BY_CLASS = {
    "overlap_precision": "precision",
    "overlap_recall": "recall",
    "false_alarms_per_hour": "false/h",
    "psds1": "PSDS1",
}
UNMIXED = {"unmixed_ap": "clip AP"}  # of a model from a sound bank
WEAK_RECALL = 0.3
MOST_OFF_SHOWN = 20


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def _figure(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def band(member: Member) -> str:
    front_end = member.front_end
    if isinstance(member, ImportedMember):  # its own front end is hidden in its graph
        return f"up to {front_end.sample_rate / 2:g} Hz"
    low, high = (front_end.low_hz, front_end.high_hz) if front_end.mels else (0, front_end.sample_rate / 2)
    return f"{low:g} to {high:g} Hz"


def _trained_line(member: TrainedMember) -> str:
    front_end, training = member.front_end, member.training
    step_seconds = member.frames_per_step * front_end.frame_seconds
    if member.kind == "streaming":
        timing = f"Streaming, with {member.lookahead_steps * step_seconds:g} s of look-ahead"
    else:
        timing = f"Windows of {member.span_seconds:g} s"
    line = (
        f"{timing}; a score every {1000 * member.score_seconds:g} ms. Hears {band(member)}, in {front_end.bands} bands "
        f"and {front_end.channels} channel{'s' if front_end.channels > 1 else ''}."
    )
    if training.keys() >= {"parameters", "steps"}:
        line += f" {training['parameters']:,} parameters, trained for {training['steps']:,} steps."
    return line


def _imported_line(member: ImportedMember) -> str:
    origin, hop_seconds = member.origin, member.hop_frames * member.score_seconds
    line = (
        f"Imported from {origin.source}, with SHA-256 {origin.sha256}. Windows of {member.span_seconds:g} s, every "
        f"{hop_seconds:.3g} s while the sound changes. Hears {band(member)}."
    )
    if member.head_classes:
        line += (
            f" A head of streamsed's on its layers scores {len(member.head_classes)} of its classes, frame by frame."
        )
    if member.signature.runtime == "litert":
        line += " It runs in LiteRT, on the CPU, and needs the `import-tflite` extra."
    return line


def _member_lines(card: Card) -> list[str]:
    lines = [_imported_line(each) if isinstance(each, ImportedMember) else _trained_line(each) for each in card.members]
    if len(lines) == 1:
        return lines
    shares = [[each for each in own.values() if each < 1] or [1.0] for own in member_shares(card.members)]
    mean = "mean, geometric for a tagger," if card.imported_members else "mean"
    return [
        f"It fuses {len(lines)} networks: a class's score is the weighted {mean} over those that have the class.",
        *(
            f"{number}. Weight {statistics.median(own):.2f}, {len(member.classes)} classes. {line}"
            for number, (member, own, line) in enumerate(zip(card.members, shares, lines, strict=True), 1)
        ),
    ]


def _evaluation_lines(card: Card) -> list[str]:
    figures = card.evaluation
    if not figures:
        return ["It carries no figures: `streamsed evaluate` measures it on your recordings."]
    overall = ", ".join(f"{name} {_figure(figures.get(key), 3)}" for key, name in OVERALL.items())
    lines = [
        f"On the {len(figures['files_scored'])} recordings that its thresholds were tuned on: {overall}. "
        "Any overlap counts for precision and recall. Expect less on other recordings."
    ]
    if held_out := figures.get("held_out"):
        lines.append(
            f"On {len(held_out['files_scored'])} recordings that were held out: segment F1 "
            f"{_figure(held_out['segment_f1'], 3)}, error rate {_figure(held_out['segment_er'], 3)}."
        )
    recalls = {label: own.get("overlap_recall") for label, own in figures["classes"].items()}
    if weak := [label for label, recall in recalls.items() if recall is not None and recall < WEAK_RECALL]:
        lines.append(f"Weak classes, with a recall under {WEAK_RECALL}: {', '.join(weak)}.")
    return lines


def _taught_line(taught: TaughtClass) -> str:
    if taught.found_when_left_out is None:
        return f"{taught.label} was taught from one clip, and tried on no other."
    return (
        f"{taught.label} was taught from {len(taught.clips)} clips. "
        f"With each left out in turn, {taught.found_when_left_out} of them were found."
    )


def _tagger_names(card: Card) -> dict[str, list[str]]:
    """By label, what the taggers themselves call it."""
    names: dict[str, list[str]] = defaultdict(list)
    for member in card.imported_members:
        for label, outputs in zip(member.classes, member.outputs, strict=True):
            names[label] += [member.names[output] for output in outputs]
    return names | {each.label: [] for each in card.taught}


def classes_matching(card: Card, word: str) -> list[str]:
    names = _tagger_names(card)
    return [
        label
        for label in card.classes
        if any(spelling(word) in spelling(name) for name in [label, *names.get(label, ())])
    ]


def class_table(card: Card, labels: Sequence[str], with_names: bool = False) -> str:
    by_class, off, names = card.evaluation.get("classes", {}), set(card.off_by_default), _tagger_names(card)
    columns = BY_CLASS if by_class else {}
    if any(UNMIXED.keys() & own.keys() for own in by_class.values()):
        columns = columns | UNMIXED
    rows = [
        [
            f"{label} (off)" if label in off else label,
            _figure(card.decoder[label].threshold),
            *(_figure(by_class.get(label, {}).get(key)) for key in columns),
        ]
        for label in labels
    ]
    headings = ["class", "threshold", *columns.values()]
    if with_names:
        headings.append("the tagger's names")
        rows = [[*row, "; ".join(names.get(label, ()))] for label, row in zip(labels, rows, strict=True)]
    return table([headings, *rows])


def _off_line(card: Card) -> str:
    if len(card.off_by_default) > MOST_OFF_SHOWN:
        return (
            f"{len(card.off_by_default)} more classes are reported only when they are named in `--labels`. "
            "`streamsed models MODEL --search WORD` finds them, and `--all` lists them."
        )
    return "A class marked (off) is reported only when it is named in `--labels`." if card.off_by_default else ""


def card_text(card: Card) -> str:
    before = [card.description, *_member_lines(card), *_evaluation_lines(card)]
    after = [
        _off_line(card),
        *map(_taught_line, card.taught),
        *(f"{label} holds back sounds like {count} known false alarms." for label, count in card.corrected.items()),
        *card.notes,
        "It is no certified safety device.",
        card.licence and f"Licence: {card.licence}",
        card.credits,
    ]
    return "\n\n".join(
        [
            f"# {card.name}",
            *(textwrap.fill(text, WIDTH) for text in before if text),
            class_table(card, card.on_by_default if len(card.off_by_default) > MOST_OFF_SHOWN else card.classes),
            *(textwrap.fill(text, WIDTH) for text in after if text),
        ]
    )
