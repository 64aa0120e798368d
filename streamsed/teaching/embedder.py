"""Turns sound into embeddings, through the one member of a model that taught classes are scored from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Doubles, Floats
from streamsed.detection.card import ImportedMember, member_card
from streamsed.detection.engine import Engine
from streamsed.detection.events import Update
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.taught import Pool, Whitening
from streamsed.recordings.scan import Scan, run_scans

SPEECH = "speech"
HOPS_PER_WINDOW = 4  # of a windowed member: nearly the embeddings of the usual hop, for less than half the work
SPACING_SECONDS = 0.16  # embeddings that are closer together than this say the same


@dataclass(frozen=True)
class Embedded:
    """One sound, frame by frame."""

    raw: Floats  # (frames, units), as the member gives them
    speech: Floats  # (frames,) scores; 0 if the member has no such class
    frame_seconds: float
    pool_length: int

    def within(self, spans: Doubles) -> NDArray[np.bool]:
        """Which frames touch one of the (n, 2) spans of seconds."""
        starts = np.arange(len(self.speech))[:, None] * self.frame_seconds
        inside: NDArray[np.bool] = np.any((starts + self.frame_seconds > spans[:, 0]) & (starts < spans[:, 1]), axis=1)
        return inside

    def whiten(self, whitening: Whitening) -> Floats:
        return whitening.apply(self.raw, Pool(self.pool_length))

    def pool(self) -> Floats:
        """The mean embedding of each frame's last moment."""
        pool = Pool(self.pool_length)
        counts = np.minimum(np.arange(len(self.speech), dtype=np.float32) + 1, pool.length)
        sums = pool.push(self.raw)
        sums /= counts[:, None]
        return sums


def subsample(rows: Floats, frame_seconds: float) -> Floats:
    """Every so many rows, counted from the last, so that a brief sound is kept whole."""
    return rows[:: -max(1, round(SPACING_SECONDS / frame_seconds))]


@dataclass(eq=False)
class _EmbeddingScan(Scan):
    whitening: Whitening | None = None
    pool_length: int = 1
    embeddings: list[Floats] = field(default_factory=list)
    _pool: Pool | None = None

    def add_update(self, update: Update, ends_stream: bool) -> None:
        assert self.whitening
        pool = self._pool or Pool(self.pool_length)
        self.embeddings.append(
            subsample(self.whitening.apply(update.embeddings, pool), update.clock.frame_seconds).copy()
        )
        self._pool = None if ends_stream else pool


class Embedder:
    def __init__(self, model: Model, number: int, options: RunOptions | None = None) -> None:
        member, options = model.card.members[number], options or RunOptions()
        if isinstance(member, ImportedMember):
            member = replace(member, cued=False)  # the level alone finds the sounds in a clip
        elif not options.hop_seconds:
            options = replace(options, hop_seconds=member.span_seconds / (1 if member.whole_clips else HOPS_PER_WINDOW))
        alone = replace(model, card=member_card(replace(model.card, members=(member,)), 0))
        self._engine, self._pool_length = (
            Engine(alone, options, embed=True),
            Pool.of(member, member.score_seconds).length,
        )
        speech = [label for label in member.classes if label.casefold() == SPEECH]
        self._knows_speech, self._options = bool(speech), StreamOptions(speech or member.classes[:1])
        self.rate = alone.sample_rate

    def embed(self, samples: Floats) -> Embedded:
        stream = self._engine.open(self.rate, self._options)
        update = self._engine.step({stream: samples}, ending=[stream])[stream]
        return Embedded(
            update.embeddings, update.scores[:, 0] * self._knows_speech, self._engine.frame_seconds, self._pool_length
        )

    def embed_files(self, paths: Sequence[Path], whitening: Whitening) -> Iterator[Floats]:
        """Whitened and subsampled embeddings, of files that may be too long for memory."""
        for scan in run_scans(
            self._engine,
            (_EmbeddingScan(path, whitening=whitening, pool_length=self._pool_length) for path in paths),
            self._options,
        ):
            if scan.error:
                raise scan.error
            yield np.concatenate(scan.embeddings)
