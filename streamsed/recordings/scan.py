"""Passes files through an engine. Everything that detects sounds in a file goes this way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from streamsed.arrays import Doubles, Floats
from streamsed.audio.blocks import MAX_BLOCK_VALUES, Block
from streamsed.audio.damage import find_damage
from streamsed.audio.media import Media, MediaError
from streamsed.detection.engine import Engine, Stream
from streamsed.detection.events import Event, Update
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.detection.loudness import mean_level
from streamsed.detection.options import StreamOptions

# What the default model scores in one call. Longer blocks only take more memory.
BLOCK_SECONDS = 15.36
# Short clips share a step of the engine, up to this much sound.
STEP_SECONDS = 64.0
# A GPU wants 32 windows of 10 s in a step, from long files too.
CUDA_STEP_SECONDS, CUDA_STEP_VALUES = 320.0, 32 * MAX_BLOCK_VALUES
# A gap or a change of format restarts detection. One sound heard this closely on both sides is one event.
SEAM_SECONDS = 0.5
# Frames shorter than this come from rounding, and would print as empty.
SHORTEST_FRAME_SECONDS = 2e-6


def bridge_gap(reached_seconds: float, edges: Doubles, scores: Floats) -> tuple[Doubles, Floats]:
    """The same frames, starting at `reached_seconds`. One frame of zeros stands for missing audio."""
    if edges[0] > reached_seconds + SHORTEST_FRAME_SECONDS:
        return np.append(reached_seconds, edges), np.concatenate([np.zeros_like(scores[:1]), scores])
    return np.append(reached_seconds, edges[1:]), scores


def _join_events(first: Event, second: Event) -> Event:
    parts = first, second
    return replace(
        first,
        offset=second.offset,
        score=max(first.score, second.score),
        level_dbfs=max(first.level_dbfs, second.level_dbfs),
        early_only=first.early_only and second.early_only,
        laeq=mean_level(
            [(each.laeq, each.offset - each.onset) for each in parts if each.laeq is not None and each.offset]
        ),
        lafmax=max((each.lafmax for each in parts if each.lafmax is not None), default=None),
    )


@dataclass(eq=False)
class Scan:
    """One file's passage. `on_scores` gets (edges, scores) for frames that run from 0 to the end without a gap.

    `on_embeddings` gets (edges, embeddings) of the same frames.
    """

    path: Path
    on_scores: Callable[[Doubles, Floats], None] | None = None
    sound: Iterable[Block] | None = None  # in place of the file's
    file_object: IO[bytes] | None = None  # to read in place of the path, which then only names it
    on_embeddings: Callable[[Doubles, Floats], None] | None = None
    events: list[Event] = field(default_factory=list)
    duration_seconds: float = 0.0
    expected_seconds: float | None = None
    gaps: list[tuple[float, float]] = field(default_factory=list)  # from and to, in seconds
    sample_rate: int = 0
    metadata: dict[str, str] = field(default_factory=dict)  # the tags that FFmpeg finds
    damage: str | None = None  # why only a part was read
    error: MediaError | None = None  # why nothing was read
    _scored_seconds: float = 0.0
    _seam_seconds: float = -np.inf
    _last_by_label: dict[str, int] = field(default_factory=dict)

    @property
    def gap_seconds(self) -> float:
        return sum(end - start for start, end in self.gaps)

    @property
    def share_done(self) -> float:
        return min(1.0, self.duration_seconds / self.expected_seconds) if self.expected_seconds else 0.0

    def add_update(self, update: Update, ends_stream: bool) -> None:
        for event in update.events:
            if event.offset is not None:
                self._add_event(event)
        if len(update.scores):
            if self.on_embeddings is not None:
                self.on_embeddings(*bridge_gap(self._scored_seconds, update.edges, update.embeddings))
            self._add_scores(update.edges, update.scores)
        if ends_stream:
            self._seam_seconds = self._scored_seconds

    def _add_event(self, event: Event) -> None:
        if (index := self._last_by_label.get(event.label)) is not None:
            last = self.events[index]
            assert last.offset is not None
            if last.onset < self._seam_seconds <= event.onset + 1e-3 and event.onset - last.offset <= SEAM_SECONDS:
                self.events[index] = _join_events(last, event)
                return
        self._last_by_label[event.label] = len(self.events)
        self.events.append(event)

    def _add_scores(self, edges: Doubles, scores: Floats) -> None:
        edges, scores = bridge_gap(self._scored_seconds, edges, scores)
        self._scored_seconds = float(edges[-1])
        if self.on_scores is not None:
            self.on_scores(edges, scores)


class _Piece(NamedTuple):
    stream: Stream
    block: Block
    ends_stream: bool


def checked_blocks(media: Media, channel: int | None) -> Iterator[Block]:
    """The file's sound, or that of one channel, counted from 1."""
    return _checked(media.blocks(BLOCK_SECONDS), media.name, channel)


def _checked(blocks: Iterable[Block], name: str, channel: int | None) -> Iterator[Block]:
    for block in blocks:
        channels = block.samples.shape[1]
        if not MIN_SAMPLE_RATE <= block.sample_rate <= MAX_SAMPLE_RATE:
            limits = f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
            raise MediaError(name, f"its sample rate is {block.sample_rate} Hz, outside {limits}; resample it")
        if channel is None:
            if channels > MAX_CHANNELS:
                cause = f"it has {channels} channels, over the limit of {MAX_CHANNELS}; pick one with --channel"
                raise MediaError(name, cause)
            yield block
        elif 1 <= channel <= channels:
            yield block._replace(samples=block.samples[:, channel - 1 : channel])
        else:
            raise MediaError(name, f"it has no channel {channel}; choose from 1 to {channels}")


def _read(scan: Scan, channel: int | None) -> Iterator[Block]:
    """Notes in `scan` what there is to say about the file, errors too."""
    try:
        with Media(scan.file_object or scan.path, name=str(scan.path)) as media:
            scan.expected_seconds = media.duration_seconds
            scan.metadata = dict(media.container.metadata)
            for block in checked_blocks(media, channel):
                if scan.sample_rate and block.start_seconds - scan.duration_seconds > 1e-3:
                    scan.gaps.append((scan.duration_seconds, block.start_seconds))
                scan.sample_rate = min(scan.sample_rate or block.sample_rate, block.sample_rate)
                scan.duration_seconds = block.end_seconds
                yield block
            if not scan.sample_rate:
                raise MediaError(media.name, "it holds no sound that can be decoded; copy or record it again")
            scan.damage = find_damage(media, scan.path, scan.duration_seconds, scan.gap_seconds)
    except MediaError as error:
        if scan.sample_rate:
            scan.damage = f"only the first {scan.duration_seconds:.1f} s were read: {error.cause}"
        else:
            scan.error = error


def _pieces(engine: Engine, blocks: Iterator[Block], options: StreamOptions) -> Iterator[_Piece]:
    stream = None
    block = next(blocks, None)
    while block is not None:
        stream = stream or engine.open(block.sample_rate, options, block.start_seconds, patient=True)
        following = next(blocks, None)
        ends_stream = following is None or not following.follows(block)
        yield _Piece(stream, block, ends_stream)
        stream, block = None if ends_stream else stream, following


def _step(engine: Engine, waiting: Sequence[tuple[Scan, _Piece]]) -> None:
    parts, scans = defaultdict(list), {}
    for scan, piece in waiting:
        parts[piece.stream].append(piece.block.samples)
        scans[piece.stream] = scan
    samples = {stream: own[0] if len(own) == 1 else np.concatenate(own) for stream, own in parts.items()}
    updates = engine.step(samples, ending=[piece.stream for _, piece in waiting if piece.ends_stream])
    for stream, scan in scans.items():
        scan.add_update(updates[stream], stream.ended)


def run_scans[AnyScan: Scan](
    engine: Engine,
    scans: Iterable[AnyScan],
    options: StreamOptions,
    channel: int | None = None,
    on_step: Callable[[AnyScan], None] | None = None,
) -> Iterator[AnyScan]:
    """Gives each scan back, in order, once it is complete. One file is open at a time."""
    waiting: list[tuple[AnyScan, _Piece]] = []
    read_to_end: list[AnyScan] = []
    seconds = values = 0.0
    on_gpu = engine.provider == "cuda"
    most_seconds, most_values = (CUDA_STEP_SECONDS, CUDA_STEP_VALUES) if on_gpu else (STEP_SECONDS, MAX_BLOCK_VALUES)

    def step() -> Iterator[AnyScan]:
        if waiting:
            _step(engine, waiting)
            if on_step is not None:
                on_step(waiting[-1][0])
        for scan in read_to_end:
            scan.events.sort(key=lambda event: (event.onset, event.label))
        yield from read_to_end
        waiting.clear()
        read_to_end.clear()

    for scan in scans:
        blocks = _read(scan, channel) if scan.sound is None else _checked(scan.sound, str(scan.path), channel)
        for piece in _pieces(engine, blocks, options):
            waiting.append((scan, piece))
            seconds += piece.block.seconds
            values += piece.block.samples.size
            if not (piece.ends_stream or on_gpu) or seconds >= most_seconds or values >= most_values:
                yield from step()
                seconds = values = 0.0
        read_to_end.append(scan)
    yield from step()
