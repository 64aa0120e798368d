"""Finds the sound that some clips have in common, among their room tone, handling noise and spoken words."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfilt

from streamsed.arrays import Doubles, Floats, find_runs
from streamsed.detection.taught import Whitening, normalise
from streamsed.errors import AudioError
from streamsed.teaching.embedder import Embedded

RUMBLE_HZ = 150.0  # a hand on a phone is mostly below this
MUTED_DBFS, QUIET_ROOM_DBFS = -100.0, -50.0
STEADY_DB = 8.0  # with a peak no further over its floor, a clip is one steady sound
RISE_DB, RANGE_DB = 9.0, 40.0  # a sound is that far over the floor, and no further under the peak
LONGEST_GAP_SECONDS = 0.3
EDGE_SECONDS = 0.5  # where the button is pressed
ENOUGH_AGREEMENT = 0.3  # more says nothing: the taps of a button agree better than any two dogs
KEPT_LIKENESS = 0.6  # as a share of that of the clip's best stretch


@dataclass(frozen=True)
class ExampleClip:
    path: Path
    samples: Floats
    embedded: Embedded


@dataclass(frozen=True)
class SoundSpans:
    """Each is (n, 2) seconds."""

    sound: Doubles
    loud: Doubles  # the sound, and all else that stands out of the room tone


@dataclass(frozen=True)
class _Stretches:
    spans: Doubles
    embeddings: Floats
    priors: Doubles  # from all that is known without the other clips


def _levels(clip: ExampleClip, rate: int) -> Doubles:
    """In dBFS, for each frame."""
    power = sosfilt(butter(2, RUMBLE_HZ, "highpass", fs=rate, output="sos"), clip.samples - clip.samples.mean()) ** 2
    starts = (np.arange(len(clip.embedded.speech)) * clip.embedded.frame_seconds * rate).astype(int)
    levels: Doubles = 10 * np.log10(np.add.reduceat(power, starts) / np.diff(starts, append=len(power)) + 1e-12)
    return levels


def _find_stretches(clip: ExampleClip, rate: int, whitening: Whitening) -> _Stretches:
    levels, speech, step = _levels(clip, rate), clip.embedded.speech, clip.embedded.frame_seconds
    peak = levels.max()
    if peak <= MUTED_DBFS:
        raise AudioError(f"{clip.path} is silent: check the microphone, and record it again")
    floor = np.percentile(levels[levels > MUTED_DBFS], 10)
    steady = peak - floor < STEADY_DB
    if steady and peak < QUIET_ROOM_DBFS:
        raise AudioError(f"nothing stands out of the room tone in {clip.path}: record nearer to the sound")
    loud = levels > (peak - 2 * STEADY_DB if steady else max(peak - RANGE_DB, min(floor + RISE_DB, (floor + peak) / 2)))
    runs = np.concatenate(
        [find_runs(loud & part, LONGEST_GAP_SECONDS / step) for part in (speech <= 0.5, speech > 0.5)]
    )
    runs = runs[runs[:, 0].argsort()]
    spans, frames = runs * step, [slice(*run) for run in runs]
    seconds, total = spans[:, 1] - spans[:, 0], len(levels) * step
    at_edge = (spans[:, 1] <= EDGE_SECONDS) | (spans[:, 0] >= total - EDGE_SECONDS)
    priors = (
        np.sqrt(np.minimum(seconds, 1))
        * np.where(at_edge, 0.4, 1)
        * [(1 - 0.9 * speech[own].mean()) * 10 ** ((levels[own].max() - peak) / 100) for own in frames]
    )
    means = np.array([clip.embedded.raw[own].mean(0) for own in frames])
    return _Stretches(spans, normalise((means - whitening.mean) @ whitening.matrix), priors)


def find_sound(
    clips: Sequence[ExampleClip], rate: int, whitening: Whitening, known: Sequence[Floats] = ()
) -> list[SoundSpans]:
    """Where the sound is in each clip. `known` has an embedding of it for each clip that it was taught from before."""
    every = [_find_stretches(clip, rate, whitening) for clip in clips]
    best = []
    for own in every:
        others = [other.embeddings for other in every if other is not own] + [each[None] for each in known]
        agreement = np.mean([(own.embeddings @ other.T).max(1) for other in others], axis=0) if others else 0.0
        best.append(int((own.priors * (0.1 + np.clip(agreement, 0, ENOUGH_AGREEMENT))).argmax()))
    typical = np.mean([*known, *(own.embeddings[at] for own, at in zip(every, best, strict=True))], axis=0)
    found = []
    for own, at in zip(every, best, strict=True):
        likeness = own.embeddings @ typical
        found.append(SoundSpans(own.spans[likeness >= min(likeness[at], KEPT_LIKENESS * likeness[at])], own.spans))
    return found
