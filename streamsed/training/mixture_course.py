"""Supervised training on scenes that are mixed on the fly."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamsed.arrays import Floats
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.evaluation.labels import read_labels
from streamsed.training.data.scenes import Scene
from streamsed.training.data.settings import MixtureSettings
from streamsed.training.distillation import Tutor
from streamsed.training.frame_loss import FrameLoss
from streamsed.training.networks.base import Network, Prediction
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.networks.timeline import Carry
from streamsed.training.recipe import Recipe
from streamsed.training.supply import dev_set, scene_mixer
from streamsed.training.team import Team
from streamsed.training.validation import SceneValidation

SHORT_WINDOW_SHARE = 0.15  # a stream's first windows, and short files, are shorter than the rest
SCENE_CHUNKS = (1, 1, 2, 2, 3, 4, 6, 6, 10, 24)  # a stream's scenes last this many batches
STREAM_BATCHES = 12  # take turns, since steps on the same scenes in a row teach little
STATISTICS_CLIPS = 200
COLD_START_SHARE = 0.6  # of scenes; the others follow on from the last, as when a microphone is moved


class MixtureCourse:
    """Windowed networks get separate clips. Causal ones get endless streams, with their state carried along."""

    steps_per_epoch: int | None = None

    def __init__(self, recipe: Recipe, data: MixtureSettings, folder: Path, cache: Path, team: Team) -> None:
        self._recipe, self._data, self._team = recipe, data, team
        self._batch_size = team.share_of(data.batch_size)
        self._front_end = FrontEnd(recipe.front_end)
        with TemporaryDirectory() as scratch:
            labels, audio = dev_set(recipe, folder, Path(scratch))
            self._validation = SceneValidation(read_labels(labels) if team.leads else {}, audio, recipe)
        self._mixer = scene_mixer(recipe, data, folder, cache)
        # Routing costs as much for each output as for a class, so capsules are not taught the other kinds.
        self.outputs = list(recipe.classes) if recipe.network.kind == "capsules" else self._mixer.outputs
        if strange := sorted(set(recipe.further_classes) - set(self.outputs)):
            raise DataError(f"the sound bank has no other/{strange[0]}: take it out of further_classes")
        self._frame_loss = FrameLoss(data, len(recipe.classes), recipe.score_seconds)
        self._tutor = Tutor(recipe.distillation, recipe, self.outputs, team.device) if recipe.distillation else None
        causal = recipe.network.causal
        self._unit = recipe.network.cell_frames
        self._frames = recipe.clip_frames
        self._turns: deque[tuple[Carry, list[list[Scene]]]] = deque(
            (Carry(causal), [[] for _ in range(self._batch_size)]) for _ in range(STREAM_BATCHES) if causal
        )

    def training_features(self) -> Iterator[Floats]:
        random = np.random.default_rng(0)
        return (self._features([self._mixer.draw(self._frames, random)])[0] for _ in range(STATISTICS_CLIPS))

    def _features(self, scenes: list[Scene]) -> Floats:
        settings, power = self._recipe.front_end, np.stack([scene.spectra for scene in scenes])
        spectra = power if settings.power == 2 else np.sqrt(power)
        return self._front_end.compress(spectra)[:, None].repeat(settings.channels, axis=1)

    def validate(self, network: Network) -> float:
        return self._validation.psds1(network)

    def loss(self, networks: dict[str, Network], step: int, steps: int, random: np.random.Generator) -> Tensor:
        self._turns.rotate()
        carry, chunks_left = self._turns[0] if self._turns else (None, [])
        scenes = self._next_chunks(carry, chunks_left, random) if carry else self._clips(random)
        features, student = self._team.tensor(self._features(scenes)), networks["student"]
        labels = self._team.tensor(np.stack([scene.labels[:, : len(self.outputs)] for scene in scenes]))
        labels = labels.unflatten(1, (-1, self._recipe.network.frames_per_score)).mean(2)
        if isinstance(student, CapsNet):
            return student.loss(features, labels, self._data.positive_weight)
        prediction = student(features, carry)
        if carry:
            loss = self._both_heads(self._frame_loss, prediction, labels, carry, "labels")
            if self._tutor and self._tutor.is_due(step, steps):
                scores = self._tutor.scores(features)
                by_output = self._both_heads(self._tutor.loss_by_output, prediction, scores, carry, "tutor")
                loss = loss + self._frame_loss.weighted(by_output)
            return loss
        assert prediction.weak is not None
        weak = functional.binary_cross_entropy(prediction.weak, labels.amax(1), reduction="none")
        weak = self._frame_loss.weighted(weak.mean(0))
        return self._frame_loss(prediction.strong, labels) + self._data.weak_weight * weak

    def _both_heads(
        self, loss: Callable[[Tensor, Tensor], Tensor], prediction: Prediction, targets: Tensor, carry: Carry, key: str
    ) -> Tensor:
        """The late head's targets are delayed by its look-ahead, and carried to the next batch under `key`."""
        assert prediction.early is not None
        lag = carry.settings.lookahead_steps * self._recipe.network.scores_per_step
        delayed = carry.with_past(key, targets[:, None], lag)[:, 0, :-lag]
        return loss(prediction.strong, delayed) + self._data.early_weight * loss(prediction.early, targets)

    def _clips(self, random: np.random.Generator) -> list[Scene]:
        pieces = int(random.choice([2, 3, 5, 10])) if random.random() < SHORT_WINDOW_SHARE else 1
        frames = self._unit * max(1, self._frames // pieces // self._unit)
        return [self._mixer.draw(frames, random) for _ in range(self._batch_size * pieces)]

    def _next_chunks(self, carry: Carry, chunks_left: list[list[Scene]], random: np.random.Generator) -> list[Scene]:
        cold = [not chunks and random.random() < COLD_START_SHARE for chunks in chunks_left]
        carry.restart(torch.tensor(cold, device=self._team.device))
        for chunks in chunks_left:
            if not chunks:
                count = int(random.choice(SCENE_CHUNKS))
                scene = self._mixer.draw(count * self._frames, random)
                chunks += map(Scene, np.split(scene.spectra, count), np.split(scene.labels, count))
        return [chunks.pop(0) for chunks in chunks_left]
