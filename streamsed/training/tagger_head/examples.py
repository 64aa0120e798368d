"""Windows of mixed scenes as the tagger's layers hear them, with their labels. They are kept on disk, in shards."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Doubles, Floats
from streamsed.atomic import written_whole
from streamsed.audio.media import read_audio
from streamsed.detection.classifier import levelled
from streamsed.detection.session import Session
from streamsed.importing.names import AUDIOSET_NAMES, outputs_by_label
from streamsed.importing.tagger import Tagger
from streamsed.training.data.bank import held_out_clips, rooms_in
from streamsed.training.tagger_head.network import FEATURE_STEP, FRAME_SECONDS, FRAMES, INPUTS, pooled_inputs
from streamsed.training.tagger_head.recipe import HeadRecipe
from streamsed.training.tagger_head.scenes import RATE, SECONDS, WaveScene, WindowSceneMixer, by_kind

CLASSES = tuple(AUDIOSET_NAMES)
SCENES_PER_SHARD, WINDOWS_PER_SCENE, WINDOWS_PER_CALL = 500, 12, 4
CLASS_WEIGHT = 3.0
LEAST_HEARD_SECONDS, ECHO_SECONDS = 0.15, 0.25
HEARD_SCORE = 0.12  # from which the tagger's word makes a class unsure, in a clip that has no label
PARTS = ("features", "present", "known", "on")
Flags = NDArray[np.bool]
Bytes = NDArray[np.uint8]


def output_kinds(bank: Path) -> list[str]:
    """The classes, then the bank's other kinds: naming those teaches the head what to ignore."""
    return [*CLASSES, *sorted({kind.name for kind in bank.glob("train/other/*")}.union(["chime"]).difference(CLASSES))]


class ShardWriter:
    """From the bank's training clips that are `held_out`, or else from all the others."""

    def __init__(self, recipe: HeadRecipe, tagger: Tagger, bank: Path, held_out: bool) -> None:
        self._recipe, self._length, self._kinds = recipe, tagger.signature.window_samples, output_kinds(bank)
        self._run = Session(tagger.graph, bank, "", ["scores", *INPUTS], "cpu", 1, imported=True)
        outputs = outputs_by_label(tagger.names)
        self._outputs = [list(outputs.get(label, ())) for label in CLASSES]
        self._unlabelled = {kind.name for kind in bank.glob("train/unlabelled/*")}
        apart, clips = set(held_out_clips(bank, recipe.held_out)), sorted(bank.glob("train/*/*/*.*"))
        beds = {clip for clip in clips if clip.parts[-3] == "backgrounds"}
        sounds = [clip for clip in clips if clip not in beds and (clip in apart) == held_out]
        self._mixer = WindowSceneMixer(
            by_kind(sounds),
            by_kind(sorted(beds - apart)),
            rooms_in(bank / "train", RATE),
            {kind: worth for kind, worth in recipe.synthetic.items() if not held_out},
            dict.fromkeys(CLASSES, CLASS_WEIGHT) | recipe.weights,
            functools.cache(functools.partial(read_audio, sample_rate=RATE)),
        )

    def write(self, path: Path, seed: Sequence[int]) -> None:
        random = np.random.default_rng(seed)
        scenes = [self._examples(self._mixer.draw(random), random) for _ in range(SCENES_PER_SHARD)]
        with written_whole(path) as partial, partial.open("wb") as file:
            np.savez(
                file,
                allow_pickle=False,
                **dict(zip(PARTS, map(np.concatenate, zip(*scenes, strict=True)), strict=True)),
            )

    def _examples(self, scene: WaveScene, random: np.random.Generator) -> tuple[Bytes, Flags, Flags, Bytes]:
        ends = (np.arange(WINDOWS_PER_SCENE) + random.uniform(0.3, 1)) * SECONDS / WINDOWS_PER_SCENE
        places = (ends * RATE).astype(int)[:, None] + np.arange(self._length)
        windows = levelled(np.pad(scene.samples, (self._length, 0))[places])
        calls = [self._run(samples=each) for each in np.split(windows, WINDOWS_PER_SCENE // WINDOWS_PER_CALL)]
        scores, *inputs = map(np.concatenate, zip(*calls, strict=True))
        features = (pooled_inputs(inputs) / FEATURE_STEP).round().clip(0, 255).astype(np.uint8)
        return features, *self._labels(scene, ends, scores[:, 0])

    def _columns(self, labels: Collection[str]) -> list[int]:
        return [self._kinds.index(label) for label in labels if label in self._kinds]

    def _labels(self, scene: WaveScene, ends: Doubles, scores: Floats) -> tuple[Flags, Flags, Bytes]:
        """For each window and kind: whether it is present, whether that is known, and a bit for each frame."""
        starts, centres = ends - self._length / RATE, ends[:, None] - (np.arange(FRAMES)[::-1] + 0.5) * FRAME_SECONDS
        present = np.zeros((len(ends), len(self._kinds)), bool)
        unsure, on = present.copy(), np.zeros((*present.shape, FRAMES), bool)
        spans = defaultdict(list)
        for kind, onset, offset in scene.spans:
            spans[kind].append((max(0, onset), offset))
        for kind, own in spans.items():
            onsets, offsets = np.array(own).T[:, :, None]
            heard = (np.minimum(ends, offsets) - np.maximum(starts, onsets)).clip(0).sum(0)
            near = ((ends > onsets) & (starts < offsets + ECHO_SECONDS)).any(0)[:, None]
            columns = self._columns(self._recipe.labels.labels_of(kind))
            present[:, columns] |= heard[:, None] >= LEAST_HEARD_SECONDS
            on[:, columns] |= ((centres > onsets[..., None]) & (centres < offsets[..., None])).any(0)[:, None]
            unsure[:, columns + self._columns(self._recipe.labels.unsure.get(kind, ()))] |= near
            if kind in self._unlabelled:
                tagged = np.array([scores[:, each].max(1, initial=0) for each in self._outputs]).T > HEARD_SCORE
                unsure |= near & np.pad(tagged, [(0, 0), (0, len(self._kinds) - len(CLASSES))], constant_values=True)
        return present, present | ~unsure, np.packbits(on, axis=2)
