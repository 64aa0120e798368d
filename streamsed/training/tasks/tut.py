"""The second paper's training: a capsule network on TUT-SED's recordings, cut into chunks that do not overlap."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.progress import track
from torch import Tensor

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.training.data.desed import find_clips, label_frames
from streamsed.training.data.reading import in_windows, read_features
from streamsed.training.data.settings import TutSettings
from streamsed.training.data.tut import split_fold
from streamsed.training.distributed import ProcessGroup
from streamsed.training.networks.base import Network
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.progress import CONSOLE
from streamsed.training.recipe import Recipe
from streamsed.training.tasks.validation import SceneValidation
from streamsed.training.upload import upload


class TutTask:
    def __init__(self, recipe: Recipe, data: TutSettings, folder: Path, group: ProcessGroup) -> None:
        self._recipe, self._data, self._group = recipe, data, group
        self.outputs = list(recipe.classes)
        audio = folder / "audio" / data.scene
        train, validation = (find_clips(listed, audio, recipe.classes) for listed in split_fold(folder, data))
        front_end, frames, per_score = FrontEnd(recipe.front_end), recipe.clip_frames, recipe.network.frames_per_score
        self._chunks: list[tuple[Floats, Floats]] = []
        for path, sounds in track(train.values(), "Reading", console=CONSOLE):
            windows = in_windows(read_features(path, front_end), frames)
            labels = label_frames(sounds, self.outputs, len(windows) * frames // per_score, recipe.score_seconds)
            self._chunks += zip(windows, np.split(labels, len(windows)), strict=True)
        group.share_of(data.batch_size)  # refuses a batch that does not divide
        self.steps_per_epoch: int | None = len(self._chunks) // data.batch_size
        if not self.steps_per_epoch:
            raise DataError(f"{folder} has too little sound for one batch of {data.batch_size}: lower data.batch_size")
        self._validation = SceneValidation({path.name: sounds for path, sounds in validation.values()}, audio, recipe)

    def training_features(self) -> Iterator[Floats]:
        return (features for features, _ in self._chunks)

    def loss(self, networks: dict[str, Network], step: int, steps: int, random: np.random.Generator) -> Tensor:
        epoch, place = divmod(step, self.steps_per_epoch or 1)
        order, size = (
            np.random.default_rng([self._recipe.seed, epoch]).permutation(len(self._chunks)),
            self._data.batch_size,
        )
        own = order[place * size :][:size][self._group.rank :: self._group.size]
        stacked = (np.stack([self._chunks[at][part] for at in own]) for part in (0, 1))
        features, labels = (upload(each, self._group.device) for each in stacked)
        student = networks["student"]
        assert isinstance(student, CapsNet)
        return student.loss(features, labels)

    def validate(self, network: Network) -> float:
        return 1 - self._validation.segment_error_rate(network)
