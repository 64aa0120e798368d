"""Computes every member's features for many streams at once: a call costs more than a live stream's few frames do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEnd

FRAMES_AT_ONCE = 256  # their spectra stay in the cache


class Analysed(NamedTuple):
    features: list[Floats]  # (channels, frames, bands) for each front end
    levels_dbfs: Floats


def _analyse(front_ends: Sequence[FrontEnd], frames: Floats) -> Analysed:
    if frames.shape[1] > 2 * FRAMES_AT_ONCE:
        starts = range(0, frames.shape[1], FRAMES_AT_ONCE)
        features, levels = zip(
            *(_analyse(front_ends, frames[:, at : at + FRAMES_AT_ONCE]) for at in starts), strict=True
        )
        return Analysed([np.concatenate(each, axis=1) for each in zip(*features, strict=True)], np.concatenate(levels))
    power = front_ends[0].power(frames)
    return Analysed([each.compress(each.spectra(power)) for each in front_ends], front_ends[0].levels_dbfs(power))


def _batches(frames: Sequence[Floats]) -> Iterator[list[int]]:
    by_channels: dict[int, list[int]] = defaultdict(list)
    totals: dict[int, int] = defaultdict(int)
    for index, (channels, count, _) in enumerate(own.shape for own in frames):
        by_channels[channels].append(index)
        totals[channels] += count
        if totals[channels] >= FRAMES_AT_ONCE:
            del totals[channels]
            yield by_channels.pop(channels)
    yield from by_channels.values()


def analyse(front_ends: Sequence[FrontEnd], frames: Sequence[Floats]) -> list[Analysed]:
    """`front_ends` share their STFT, and `frames` holds each stream's windows of samples."""
    if len(frames) == 1:
        return [_analyse(front_ends, frames[0])]
    results = {}
    for batch in _batches(frames):
        features, levels = _analyse(front_ends, np.concatenate([frames[index] for index in batch], axis=1))
        bounds = pairwise(accumulate((frames[index].shape[1] for index in batch), initial=0))
        for index, (start, stop) in zip(batch, bounds, strict=True):
            results[index] = Analysed([each[:, start:stop] for each in features], levels[start:stop])
    return [results[index] for index in range(len(frames))]
