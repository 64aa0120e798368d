"""A model's card as Markdown, which also reads well on a terminal."""

import textwrap
from collections.abc import Sequence

from streamsed.detection.card import Card, Member, TaughtClass

WIDTH = 100
OVERALL = {"psds1": "PSDS1", "psds2": "PSDS2", "overlap_precision": "precision", "overlap_recall": "recall"}
BY_CLASS = {
    "overlap_precision": "precision",
    "overlap_recall": "recall",
    "false_alarms_per_hour": "false/h",
    "psds1": "PSDS1",
}
WEAK_RECALL = 0.3


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def _figure(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def band(member: Member) -> str:
    front_end = member.front_end
    low, high = (front_end.low_hz, front_end.high_hz) if front_end.mels else (0, front_end.sample_rate / 2)
    return f"{low:g} to {high:g} Hz"


def _member_line(member: Member) -> str:
    front_end, training = member.front_end, member.training
    step_seconds = member.frames_per_step * front_end.frame_seconds
    if member.kind == "streaming":
        timing = f"Streaming, with {member.lookahead_steps * step_seconds:g} s of look-ahead"
    else:
        timing = f"Windows of {member.span_seconds:g} s"
    return (
        f"{timing}; a score every {1000 * member.score_seconds:g} ms. Hears {band(member)}, in {front_end.bands} bands "
        f"and {front_end.channels} channel{'s' * (front_end.channels > 1)}. {training['parameters']:,} parameters, "
        f"trained for {training['steps']:,} steps."
    )


def _member_lines(card: Card) -> list[str]:
    if len(card.members) == 1:
        return [_member_line(card.members[0])]
    total = sum(member.weight for member in card.members)
    return [
        f"It fuses {len(card.members)} networks: a class's score is the weighted mean over those that have the class.",
        *(
            f"{number}. Weight {member.weight / total:.2f}, {len(member.classes)} classes. {_member_line(member)}"
            for number, member in enumerate(card.members, 1)
        ),
    ]


def _evaluation_lines(card: Card) -> list[str]:
    figures = card.evaluation
    if not figures:
        return ["It was not measured."]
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


def _class_table(card: Card) -> str:
    by_class = card.evaluation.get("classes", {})
    columns = BY_CLASS if by_class else {}
    rows = [
        [
            label + " (off)" * (label in card.off_by_default),
            _figure(card.decoder[label].threshold),
            *(_figure(by_class.get(label, {}).get(key)) for key in columns),
        ]
        for label in card.classes
    ]
    return table([["class", "threshold", *columns.values()], *rows])


def card_text(card: Card) -> str:
    before = [card.description, *_member_lines(card), *_evaluation_lines(card)]
    after = [
        "A class marked (off) is reported only when it is named in `--labels`." * bool(card.off_by_default),
        *map(_taught_line, card.taught),
        *card.notes,
        "It is no certified safety device.",
        card.licence and f"Licence: {card.licence}",
        card.credits,
    ]
    return "\n\n".join(
        [
            f"# {card.name}",
            *(textwrap.fill(text, WIDTH) for text in before if text),
            _class_table(card),
            *(textwrap.fill(text, WIDTH) for text in after if text),
        ]
    )
