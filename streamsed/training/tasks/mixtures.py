"""Supervised training on scenes that are mixed on the fly."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from torch import Tensor
from torch.nn import functional

from streamsed.arrays import Floats
from streamsed.errors import DataError
from streamsed.evaluation.labels import read_labels
from streamsed.training.data.datasets import dev_set, scene_mixers
from streamsed.training.data.scenes import SceneMixer, Scenes
from streamsed.training.data.settings import MixtureSettings
from streamsed.training.distributed import ProcessGroup
from streamsed.training.networks.base import Network, Prediction
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.networks.crnn import Crnn
from streamsed.training.networks.timeline import StreamMemory
from streamsed.training.recipe import Recipe
from streamsed.training.tasks.distillation import DistillationTeacher
from streamsed.training.tasks.embedding_loss import EmbeddingLoss
from streamsed.training.tasks.frame_loss import FrameLoss
from streamsed.training.tasks.scene_streams import SceneStreams
from streamsed.training.tasks.validation import SceneValidation

SHORT_WINDOW_SHARE = 0.15  # a stream's first windows, and short files, are shorter than the rest
STATISTICS_CLIPS, BASIS_BATCHES = 200, 10


class MixtureTask:
    """Windowed networks get separate clips. Causal ones get endless streams, with their state carried along."""

    steps_per_epoch: int | None = None

    def __init__(self, recipe: Recipe, data: MixtureSettings, folder: Path, cache: Path, group: ProcessGroup) -> None:
        self._recipe, self._data, self._group = recipe, data, group
        self._batch_size = group.share_of(data.batch_size)
        with TemporaryDirectory() as scratch:
            labels, audio = dev_set(recipe, folder, Path(scratch))
            self._validation = SceneValidation(read_labels(labels) if group.is_leader else {}, audio, recipe)
        self._mixer, self._last_mixer = scene_mixers(recipe, data, folder, cache, group.device)
        # Routing costs as much for each output as for a class, so capsules are not taught the other kinds.
        self.outputs = list(recipe.classes) if recipe.network.kind == "capsules" else self._mixer.outputs
        if strange := sorted(set(recipe.further_classes) - set(self.outputs)):
            raise DataError(f"the sound bank has no other/{strange[0]}: take it out of further_classes")
        self._frame_loss = FrameLoss(data, len(recipe.classes), recipe.score_seconds)
        self._distillation = (
            DistillationTeacher(recipe.distillation, recipe, self.outputs, group.device)
            if recipe.distillation
            else None
        )
        self._unit = recipe.network.cell_frames
        self._frames = recipe.clip_frames
        causal = recipe.network.causal
        self._embedding_loss: EmbeddingLoss | None = None
        if recipe.pretrained:
            random = np.random.default_rng(0)
            batches = (self._mixer.clips(STATISTICS_CLIPS, self._frames, random) for _ in range(BASIS_BATCHES))
            self._embedding_loss = EmbeddingLoss(batches, recipe.network.frames_per_step, group.device)
        self._streams = SceneStreams(causal, self._batch_size, self._frames) if causal else None

    def training_features(self) -> Iterator[Floats]:
        random = np.random.default_rng(0)
        clips = (self._mixer.clips(1, self._frames, random) for _ in range(STATISTICS_CLIPS))
        return (self._features(clip)[0].cpu().numpy() for clip in clips)

    def _features(self, scenes: Scenes) -> Tensor:
        settings = self._recipe.front_end
        spectra = scenes.spectra if settings.power == 2 else scenes.spectra.sqrt()
        return spectra.clamp(min=settings.floor).log()[:, None].repeat(1, settings.channels, 1, 1)

    def validate(self, network: Network) -> float:
        return self._validation.psds1(network)

    def loss(self, networks: dict[str, Network], step: int, steps: int, random: np.random.Generator) -> Tensor:
        streams = self._streams
        mixer = self._mixer if step < self._recipe.optimiser.main_steps(steps) else self._last_mixer
        if streams:
            scenes, stream_memory = streams.next_batch(mixer, random)
        else:
            scenes, stream_memory = self._clips(mixer, random), None
        features, student = self._features(scenes), networks["student"]
        labels = (
            scenes.labels[..., : len(self.outputs)].unflatten(1, (-1, self._recipe.network.frames_per_score)).mean(2)
        )
        if isinstance(student, CapsNet):
            return student.loss(features, labels.clamp(min=0), self._data.positive_weight)
        prediction = student(features, stream_memory)
        loss = self._label_loss(prediction, labels, stream_memory)
        if stream_memory and (teacher := self._distillation) and teacher.is_due(step, steps):
            scores = teacher.scores(features)
            by_output = self._both_heads(teacher.loss_by_output, prediction, scores, stream_memory, "distilled")
            loss = loss + self._frame_loss.weighted(by_output)
        if self._embedding_loss and (pretrained := self._recipe.pretrained):
            assert isinstance(student, Crnn)
            progress = step / self._recipe.optimiser.main_steps(steps)
            weight = float(np.interp(progress, [0, 1], [pretrained.weight, pretrained.last_weight]))
            loss = loss + weight * self._embedding_loss(student.embedding_head, prediction.embedding, scenes)
        return loss

    def _label_loss(self, prediction: Prediction, labels: Tensor, stream_memory: StreamMemory | None) -> Tensor:
        if stream_memory:
            return self._both_heads(self._frame_loss, prediction, labels, stream_memory, "labels")
        assert prediction.weak is not None
        present = labels.amax(1).clamp(min=0)
        known = (present > 0) | (labels.amin(1) >= 0)
        weak = functional.binary_cross_entropy(prediction.weak, present, known.float(), reduction="none")
        weak = self._frame_loss.weighted(weak.mean(0))
        return self._frame_loss(prediction.strong, labels) + self._data.weak_weight * weak

    def _both_heads(
        self,
        loss: Callable[[Tensor, Tensor], Tensor],
        prediction: Prediction,
        targets: Tensor,
        stream_memory: StreamMemory,
        key: str,
    ) -> Tensor:
        """The late head's targets are delayed by its look-ahead, and carried to the next batch under `key`."""
        assert prediction.early is not None
        lag = stream_memory.settings.lookahead_steps * self._recipe.network.scores_per_step
        delayed = stream_memory.with_past(key, targets[:, None], lag)[:, 0, :-lag]
        return loss(prediction.strong, delayed) + self._data.early_weight * loss(prediction.early, targets)

    def _clips(self, mixer: SceneMixer, random: np.random.Generator) -> Scenes:
        pieces = int(random.choice([2, 3, 5, 10])) if random.random() < SHORT_WINDOW_SHARE else 1
        frames = self._unit * max(1, self._frames // pieces // self._unit)
        return mixer.clips(self._batch_size * pieces, frames, random)
