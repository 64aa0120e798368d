"""The classes that a bank's dev scenes have no labels for: synthetic ones, and those that are off by default."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.evaluation.labels import Label
from streamsed.recordings.scoring import score_files
from streamsed.simulation.catalogue import KINDS
from streamsed.training.data.bank import clips_in, kinds_in
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.wave_scenes import RATE, WaveMixer, write_scenes

SCENE_SECONDS = 30
SCENES_PER_CLASS, TARGETS_PER_SCENE = 14, 2
BACKGROUND_SECONDS = 120
log = logging.getLogger(__name__)


def average_precision(true: NDArray[np.bool_], scores: Floats) -> float:
    ranked = true[np.argsort(-scores, kind="stable")]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


def good_enough(model: Model, dev: Path) -> list[str]:
    """The classes that are off by default and rank the dev clips as well as the median of those that are on."""
    clips = [clip for _, kind in kinds_in(dev) for clip in clips_in(kind)]
    engine = Engine(model, RunOptions(hop_seconds=model.card.members[0].span_seconds))
    peaks = np.stack([each.scores.max(0) for each in score_files(engine, clips, StreamOptions(labels=model.classes))])
    kinds = np.array([clip.parent.name for clip in clips])
    precisions = {
        label: average_precision(kinds == label, own)
        for label, own in zip(model.classes, peaks.T, strict=True)
        if label in kinds
    }
    bar = np.median([precisions[label] for label in model.card.on_by_default if label in precisions])
    shown = ", ".join(f"{label} {precision:.2f}" for label, precision in precisions.items())
    log.info("Average precision on the dev clips, with a median of %.2f: %s", bar, shown)
    return [label for label in model.card.off_by_default if precisions.get(label, -1) >= bar]


def write_further_scenes(dev: Path, classes: Sequence[str], settings: SceneSettings, labels: Path) -> list[str]:
    """Writes scenes beside `labels`, and gives those of `classes` that there was a sound for."""
    mixer = WaveMixer(dev, slice(None), 0)
    events, other = mixer.groups["events"], mixer.groups["other"]
    synthetic: dict[str, list[list[Path]]] = {
        kind: [] for kind in settings.synthetic if KINDS[kind].group != "backgrounds"
    }
    every = synthetic | other | events
    targets = {label: every[label] for label in classes if label in every}
    # A narrow class is most easily confused with the rest of the broad one that covers it.
    kin = {broad: every[broad] for broad in settings.implies.values() if broad in every}
    pools = [pool for pool in (*[targets] * TARGETS_PER_SCENE, events, events, other, synthetic, kin) if pool]

    def scenes() -> Iterator[tuple[str, Floats, list[Label]]]:
        for number in range(SCENES_PER_CLASS * len(targets)):
            samples, sounds = mixer.scene(SCENE_SECONDS, pools)
            yield f"{number}.wav", samples, [sound for sound in sounds if sound.label in targets]

    write_scenes(scenes(), RATE, labels, labels.parent)
    return list(targets)


def write_backgrounds(dev: Path, labels: Path) -> None:
    """A clip of each dev background, going to and fro, so that tuning counts the false alarms of an idle room."""
    mixer, length = WaveMixer(dev, slice(None), 0), BACKGROUND_SECONDS * RATE
    clips = [source[0] for sources in mixer.groups["backgrounds"].values() for source in sources]
    lasting = (np.pad(mixer.read(clip), (0, length), "symmetric")[:length] for clip in clips)
    write_scenes(((f"{number}.wav", each, []) for number, each in enumerate(lasting)), RATE, labels, labels.parent)
