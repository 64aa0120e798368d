"""Someone else's tagger, converted, and the check that it still gives the original's scores."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.detection.card import Activation, Origin, Signature
from streamsed.detection.classifier import Classifier, levelled
from streamsed.detection.options import RunOptions
from streamsed.errors import ModelError

DEFAULT_SAMPLE_RATE, DEFAULT_WINDOW_SECONDS = 16_000, 1.0
SHORTEST_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.1, 30.0
TRIAL_SECONDS, FEWEST_TRIAL_WINDOWS = 24, 3
TOLERANCE = 2e-3
# Two runtimes round 8-bit layers differently. YAMNet's scores differ by up to 0.1 for that alone.
ROUNDED_TOLERANCE, ROUNDED_MEAN_TOLERANCE = 0.2, 0.05
UNKNOWN_LICENCE = "not stated"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hints:
    """What the user says of a tagger, where its file does not."""

    classes: Path | None = None
    sample_rate: int | None = None
    window_seconds: float | None = None


@dataclass(frozen=True)
class Tagger:
    graph: bytes
    signature: Signature
    sample_rate: int
    names: list[str]  # of its outputs; empty if it does not name them
    origin: Origin
    original: Callable[[Floats], Floats]  # from one window to its scores, in the runtime that it was made for
    rounded: bool = False  # it has 8-bit layers

    def classifier(self) -> Classifier:
        return Classifier(self.graph, Path(self.origin.source), self.signature, RunOptions("cpu"))


def window_samples(shape: list[int | None], sample_rate: int, hints: Hints, source: str) -> int:
    """The length of a window, from a shape whose open sizes are None. Refuses an input that is no mono waveform."""
    sizes = [size for size in shape if size not in (1, None)]
    if len(sizes) > 1 or (not sizes and None not in shape):
        raise ModelError(
            f"{source} is no audio classifier that takes a waveform, as its input has the shape "
            f"{[size or 'any' for size in shape]}: export it with its front end"
        )
    samples = sizes[0] or 0 if sizes else round((hints.window_seconds or DEFAULT_WINDOW_SECONDS) * sample_rate)
    if not SHORTEST_WINDOW_SECONDS <= samples / sample_rate <= LONGEST_WINDOW_SECONDS:
        raise ModelError(
            f"{source} would take {samples} values at a time, which at {sample_rate} Hz is not "
            f"{SHORTEST_WINDOW_SECONDS:g} to {LONGEST_WINDOW_SECONDS:g} s of sound: give a classifier of waveforms"
        )
    if sizes and hints.window_seconds and abs(hints.window_seconds - samples / sample_rate) > 0.01:
        raise ModelError(f"{source} takes {samples / sample_rate:g} s at a time, and no other: leave out --window")
    return samples


def choose_sample_rate(stated: int | None, hints: Hints, source: str) -> int:
    if stated and hints.sample_rate not in (None, stated):
        raise ModelError(f"{source} says that it takes {stated} Hz, not {hints.sample_rate}: leave out --sample-rate")
    if not (stated or hints.sample_rate):
        log.warning(
            "%s does not state its sample rate. Taking %d Hz; --sample-rate sets another", source, DEFAULT_SAMPLE_RATE
        )
    return stated or hints.sample_rate or DEFAULT_SAMPLE_RATE


def cut_trial_windows(sample_rate: int, length: int) -> Floats:
    """Real sound, levelled as it will be in use."""
    sound, count = (
        read_audio(DEMO_RECORDING, sample_rate),
        max(FEWEST_TRIAL_WINDOWS, TRIAL_SECONDS * sample_rate // length),
    )
    starts = np.arange(count) * len(sound) // count
    return levelled(sound.take(starts[:, None] + np.arange(length), mode="wrap"))


def find_activation(outputs: Sequence[Floats]) -> Activation:
    """What makes probabilities of a tagger's outputs for some real sound."""
    values = np.array(outputs, np.float64)
    if values.min() >= 0 and values.max() <= 1:
        return "none"
    are_logarithms = values.max() <= 0 and np.allclose(np.exp(values).sum(-1), 1, atol=1e-2)
    return "softmax" if are_logarithms else "sigmoid"


def check_output_count(tagger: Tagger) -> int:
    """How many scores it gives. Raises ModelError unless they are the original's."""
    source, classifier = tagger.origin.source, tagger.classifier()
    windows = cut_trial_windows(tagger.sample_rate, tagger.signature.window_samples)
    batches = np.split(windows, range(classifier.batch_size, len(windows), classifier.batch_size))
    ours, theirs = (
        np.array([own.scores for each in batches for own in classifier(each)]),
        np.array([*map(tagger.original, windows)]),
    )
    if not np.isfinite(theirs).all() or not np.ptp(theirs, axis=0).any():
        raise ModelError(f"{source} gives no scores that change with the sound: check that it is whole, and trained")
    gaps = np.abs(ours - theirs).max(1) if ours.shape == theirs.shape else np.ones(1)
    worst, usual = (ROUNDED_TOLERANCE, ROUNDED_MEAN_TOLERANCE) if tagger.rounded else (TOLERANCE, TOLERANCE)
    if not (gaps.max() <= worst and gaps.mean() <= usual):
        raise ModelError(
            f"{source} gives other scores once imported, by up to {gaps.max():.2g}, so nothing was written: "
            "export it to ONNX with its own tools, and import that"
        )
    log.info("On %d windows of real sound, its scores are within %.2g of the original's", len(windows), gaps.max())
    return len(ours[0])
