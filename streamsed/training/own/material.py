"""A library's recordings as renderings to mix scenes from, and as files to measure on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from rich.progress import track

from streamsed.arrays import Doubles, Floats
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.evaluation.labels import Label
from streamsed.simulation.activity import active_spans
from streamsed.simulation.distractors import draw_distractor
from streamsed.training.data.augmenter import Augmenter, Bank, Rendering, Sources, renderings_per_clip
from streamsed.training.data.settings import OwnSettings
from streamsed.training.data.wave_scenes import write_scenes
from streamsed.training.own.library import BACKGROUND, LibraryEntry
from streamsed.training.own.pieces import LABEL_SLACK_SECONDS, Piece, merged, read_pieces
from streamsed.training.progress import CONSOLE

EXCERPT_SECONDS = 7.0
LONGEST_MARGIN_SECONDS = 2.0
SAMPLES_PER_KIND = 50_000_000  # 52 minutes at 16 kHz; of more than that, a random choice is kept
HELD_OUT_SAMPLES = 100_000_000
SPEED_SPREAD = 0.1  # less than a bank's, since the user's classes may differ in pitch alone
DISTRACTOR_RENDERINGS = 200
DISTRACTORS = "made-up sounds"


class _Reservoir:
    """Keeps a fair choice of the excerpts that it is offered, in bounded memory."""

    def __init__(self, random: np.random.Generator) -> None:
        self.kept: list[tuple[str, Piece]] = []
        self._random, self._offered, self._samples = random, 0, 0

    def offer(self, source: str, excerpt: Piece) -> None:
        self._offered += 1
        if self._samples < SAMPLES_PER_KIND:
            self._samples += len(excerpt.samples)
            self.kept.append((source, excerpt._replace(samples=excerpt.samples.copy())))
        elif (place := self._random.integers(self._offered)) < len(self.kept):
            self.kept[place] = source, excerpt._replace(samples=excerpt.samples.copy())


def _excerpts(
    piece: Piece, entry: LibraryEntry, partial: bool, random: np.random.Generator
) -> Iterator[tuple[str, Piece]]:
    """A sound comes with some of what is around it, if that is known to be no sound."""
    for label in dict.fromkeys(sound.label for sound in piece.sounds):
        own = [sound for sound in piece.sounds if sound.label == label]
        for onset, offset in merged(own) if not entry.kind else [(own[0].onset, own[-1].offset)]:
            edges = np.linspace(onset, offset, 2 + int((offset - onset) / EXCERPT_SECONDS))
            for start, stop in pairwise(edges):
                before, after = random.uniform(0, LONGEST_MARGIN_SECONDS * (not partial), 2)
                excerpt = piece.part(start - before, stop + after)
                if any(sound.label == label for sound in excerpt.labels):
                    yield label, excerpt
    for stretch in piece.negatives(unlabelled_too=not partial and not entry.kind):
        for start in np.arange(0, stretch.seconds - LABEL_SLACK_SECONDS, EXCERPT_SECONDS):
            yield BACKGROUND, stretch.part(start, start + EXCERPT_SECONDS)


def _spans(labels: Sequence[Label], label: str) -> Doubles:
    return np.array(merged([sound for sound in labels if sound.label == label]))


def _render(augmenter: Augmenter, label: str, excerpt: Piece) -> Rendering:
    others = {sound.label for sound in excerpt.sounds} - {label}
    spans = np.array([[0, excerpt.seconds]]) if label == BACKGROUND else _spans(excerpt.labels, label)
    return augmenter.render(excerpt.samples, spans, {other: _spans(excerpt.labels, other) for other in sorted(others)})


def _sources(augmenter: Augmenter, label: str, excerpts: Sequence[tuple[str, Piece]], scale: float) -> Sources:
    by_source: dict[str, list[Rendering]] = defaultdict(list)
    for source, excerpt in excerpts:
        count = renderings_per_clip("events", len(excerpts), scale)
        by_source[source] += [_render(augmenter, label, excerpt) for _ in range(count)]
    return list(by_source.values())


def own_bank(entries: Sequence[LibraryEntry], classes: Sequence[str], front_end: FrontEnd, data: OwnSettings) -> Bank:
    rate, random = front_end.settings.sample_rate, np.random.default_rng(0)
    reservoirs: dict[str, _Reservoir] = defaultdict(lambda: _Reservoir(random))
    for entry in track(entries, "Reading", console=CONSOLE):
        for piece in read_pieces(entry, rate):
            for label, excerpt in _excerpts(piece, entry, data.partial_labels, random):
                if excerpt.samples.any():
                    reservoirs[label].offer(entry.source, excerpt)
    if unheard := [label for label in classes if label not in reservoirs]:
        raise DataError(f"the recordings to train {unheard[0]} on are silent where it should be: check them")
    augmenter = Augmenter(front_end, [], random, SPEED_SPREAD)
    events = {
        label: _sources(augmenter, label, reservoirs.pop(label).kept, data.takes)
        for label in track(list(reservoirs), "Augmenting clips", console=CONSOLE)
    }
    # Background is also laid into scenes as the sounds are, or the rise of a recording's noise would give those away.
    backgrounds = {BACKGROUND: events.pop(BACKGROUND)} if BACKGROUND in events else {}
    strange = (draw_distractor(rate, random)[1] for _ in range(round(DISTRACTOR_RENDERINGS * data.takes)))
    other = {DISTRACTORS: [[augmenter.render(samples, active_spans(samples, rate))] for samples in strange]}
    return {
        "events": events,
        "other": backgrounds | {name: own for name, own in other.items() if own},
        "backgrounds": backgrounds,
    }


def write_held_out(entries: Sequence[LibraryEntry], rate: int, partial: bool, labels: Path) -> None:
    """Their pieces, beside `labels`. With partial labels, only what is labelled can be judged."""
    share = HELD_OUT_SAMPLES / len({label for entry in entries for label in entry.classes} | {BACKGROUND})

    def scenes() -> Iterator[tuple[str, Floats, list[Label]]]:
        written: Counter[str] = Counter()
        for number, entry in enumerate(entries):
            pieces = read_pieces(entry, rate)
            if partial and not entry.kind:
                pieces = (piece.part(*span) for piece in pieces for span in merged(piece.labels, LABEL_SLACK_SECONDS))
            for part, piece in enumerate(pieces):
                kinds = {sound.label for sound in piece.sounds} or {BACKGROUND}
                if min(written[kind] for kind in kinds) < share:
                    written.update(dict.fromkeys(kinds, len(piece.samples)))
                    yield f"{number}-{part}.wav", piece.samples, piece.sounds

    write_scenes(scenes(), rate, labels, labels.parent)
