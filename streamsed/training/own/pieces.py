"""Reads a recording of any length as labelled pieces, so that no more than one of them is in memory."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from streamsed.arrays import Floats
from streamsed.audio.media import Block, Media, mix_down
from streamsed.errors import DataError
from streamsed.evaluation.labels import Label
from streamsed.simulation.activity import active_spans
from streamsed.training.data.wave_scenes import cropped
from streamsed.training.own.library import BACKGROUND, LibraryEntry

PIECE_SECONDS = 30.0
SHORTEST_NEGATIVE_SECONDS = 0.5
LABEL_SLACK_SECONDS = 0.25  # what lies this close to a label may be the sound's own echo
log = logging.getLogger(__name__)


class Piece(NamedTuple):
    samples: Floats
    rate: int
    labels: list[Label]

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def sounds(self) -> list[Label]:
        return [sound for sound in self.labels if sound.label != BACKGROUND]

    def part(self, start: float, stop: float) -> "Piece":
        start = max(0, start)
        samples = self.samples[round(start * self.rate) : round(stop * self.rate)]
        return Piece(samples, self.rate, cropped(self.labels, start, len(samples) / self.rate))

    def negatives(self, unlabelled_too: bool) -> Iterator["Piece"]:
        """The stretches in which no class is heard."""
        known = [(0.0, self.seconds)] if unlabelled_too else merged(self.labels)
        taken = merged(self.sounds, LABEL_SLACK_SECONDS)
        free = list(zip([0.0, *(stop for _, stop in taken)], [*(start for start, _ in taken), np.inf], strict=True))
        for first, last in known:
            for start, stop in free:
                if min(stop, last) - max(start, first) >= SHORTEST_NEGATIVE_SECONDS:
                    yield self.part(max(start, first), min(stop, last))


def merged(labels: Sequence[Label], slack: float = 0.0) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for onset, offset, _ in sorted(labels):
        if spans and onset - slack <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], offset + slack)
        else:
            spans.append((onset - slack, offset + slack))
    return spans


def _runs(media: Media) -> Iterator[list[Block]]:
    run: list[Block] = []
    for block in media.blocks(PIECE_SECONDS / 6):
        if run and not (block.follows(run[-1]) and run[-1].end_seconds - run[0].start_seconds < PIECE_SECONDS):
            yield run
            run = []
        run.append(block)
    if run:
        yield run


def read_pieces(entry: LibraryEntry, rate: int) -> Iterator[Piece]:
    end = 0.0
    onsets, offsets = np.array([sound[:2] for sound in entry.labels]).reshape(-1, 2).T
    with Media(entry.path) as media:
        for run in _runs(media):
            mono = mix_down(np.concatenate([block.samples for block in run]))
            samples = soxr.resample(mono - mono.mean(), run[0].sample_rate, rate)
            seconds, end = len(samples) / rate, run[-1].end_seconds
            if not samples.any():
                continue
            if entry.kind:
                spans = [(0, seconds)] if entry.kind == BACKGROUND else active_spans(samples, rate).tolist()
                labels = cropped([Label(onset, offset, entry.kind) for onset, offset in spans], 0, seconds)
            else:
                within = np.flatnonzero((offsets > run[0].start_seconds) & (onsets < end)).tolist()
                labels = cropped([entry.labels[at] for at in within], run[0].start_seconds, seconds)
            yield Piece(samples, rate, labels)
    if late := [sound for sound in entry.labels if sound.onset >= end]:
        cause = f"{len(late)} of the labels of {entry.name} begin after its end, at {end:.1f} s"
        if 2 * len(late) > len(entry.labels):
            raise DataError(f"{cause}: times must be seconds from the start of the recording")
        log.warning("Left out: %s", cause)
