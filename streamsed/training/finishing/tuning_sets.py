"""What a model from a sound bank is tuned on, beside the dev scenes: unmixed clips, idle rooms and extra scenes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from scipy.io import wavfile

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.evaluation.labels import Label
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.wave_scenes import RATE, WaveMixer

SCENE_SECONDS = 30
SCENES_PER_CLASS, TARGETS_PER_SCENE = 8, 2
CLIPPED_EVERY, CLIPPING_GAIN = 3, 12.0  # an alarm may well overload the microphone
BACKGROUND_SECONDS = 120
SYNTHETIC_BACKGROUNDS = 80  # of each kind; they are short, as most false alarms come with a stream's start


@dataclass(frozen=True)
class TuningSet:
    """Recordings go by their whole paths."""

    truth: dict[str, list[Label]] = field(default_factory=dict)
    unsure: dict[str, set[str]] = field(default_factory=dict)  # the classes that a recording's labels say nothing of

    def __or__(self, other: Self) -> Self:
        return type(self)(self.truth | other.truth, self.unsure | other.unsure)

    def add(self, path: Path, sounds: Sequence[Label], settings: SceneSettings, kinds: Iterable[str] = ()) -> None:
        """`sounds` are labelled by their kinds. Those of `kinds` are heard too, and have no labels."""
        labels = [sound._replace(label=label) for sound in sounds for label in settings.labels_of(sound.label)]
        heard = {*kinds, *(sound.label for sound in sounds)}
        self.truth[str(path)] = labels
        self.unsure[str(path)] = {label for kind in heard for label in settings.unsure.get(kind, ())}


def label_clips(clips: Iterable[Path], settings: SceneSettings) -> TuningSet:
    """A bank's clips as they are, each labelled by its level."""
    labelled = TuningSet()
    for clip in clips:
        spans = active_spans(read_audio(clip, RATE), RATE).tolist()
        labelled.add(clip, [Label(onset, offset, clip.parent.name) for onset, offset in spans], settings)
    return labelled


def _write(folder: Path, number: int, samples: Floats) -> Path:
    folder.mkdir(exist_ok=True)
    wavfile.write(path := folder / f"{number}.wav", RATE, samples.astype(np.float32))
    return path


def write_extra_scenes(dev: Path, classes: Sequence[str], settings: SceneSettings, folder: Path) -> TuningSet:
    """Scenes for `classes`, which the dev scenes have no labels for, out of dev clips and new synthetic sounds."""
    mixer, scenes = WaveMixer(dev, slice(None), 0), TuningSet()
    events, other = mixer.groups["events"], mixer.groups["other"]
    synthetic: dict[str, list[list[Path]]] = {
        kind: [] for kind in settings.synthetic if KINDS[kind].group != "backgrounds"
    }
    every = synthetic | other | events
    targets = {label: every[label] for label in classes if label in every}
    # A narrow class is most easily confused with the rest of the broad one that covers it.
    broader = {broad: every[broad] for broad in settings.implies.values() if broad in every}
    pools = [pool for pool in (*[targets] * TARGETS_PER_SCENE, events, events, other, synthetic, broader) if pool]
    for number in range(SCENES_PER_CLASS * len(targets)):
        samples, sounds = mixer.scene(SCENE_SECONDS, pools)
        if number % CLIPPED_EVERY == 0:
            samples = (samples * CLIPPING_GAIN).clip(-1, 1)
        scenes.add(_write(folder, number, samples), sounds, settings)
    return scenes


def write_backgrounds(dev: Path, settings: SceneSettings, folder: Path) -> TuningSet:
    """Clips of steady sound, going to and fro, so that tuning counts the false alarms of an idle room."""
    mixer, length, rooms = WaveMixer(dev, slice(None), 0), BACKGROUND_SECONDS * RATE, TuningSet()

    def beds() -> Iterator[tuple[str, Floats]]:
        for kind, sources in mixer.groups["backgrounds"].items():
            yield from ((kind, np.pad(mixer.read(clips[0]), (0, length), "symmetric")[:length]) for clips in sources)
        for kind in (kind for kind in settings.synthetic if KINDS[kind].group == "backgrounds"):
            yield from ((kind, KINDS[kind].draw(RATE, mixer.random)[0]) for _ in range(SYNTHETIC_BACKGROUNDS))

    for number, (kind, samples) in enumerate(beds()):
        rooms.add(_write(folder, number, samples), [], settings, [kind])
    return rooms
