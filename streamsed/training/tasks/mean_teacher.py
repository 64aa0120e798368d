"""The first paper's training: strong, weak and unlabelled clips, and agreement with a mean teacher."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamsed.arrays import Floats, Indices
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import read_labels
from streamsed.evaluation.scores import FrameScores, events_above
from streamsed.training.data import desed_augmentation as augmentation
from streamsed.training.data.desed import Clips, find_clips, label_frames, load_clips, locate, read_clip_labels
from streamsed.training.data.settings import DesedSettings
from streamsed.training.distributed import ProcessGroup
from streamsed.training.networks.base import Network
from streamsed.training.optimiser import ramp
from streamsed.training.recipe import Recipe
from streamsed.training.tasks.validation import window_scores
from streamsed.training.upload import upload

THRESHOLD = 0.5
VALIDATION_BATCH = 16


class MeanTeacherTask:
    def __init__(self, recipe: Recipe, data: DesedSettings, folder: Path, cache: Path, group: ProcessGroup) -> None:
        self._recipe, self._data, self._group = recipe, data, group
        self._front_end = FrontEnd(recipe.front_end)
        self._score_seconds = recipe.score_seconds
        self.outputs = list(recipe.classes)
        names = ["test", "validation", "strong", "weak", *(["unlabelled"] if data.mean_teacher else [])]
        found = {}
        for name in names:  # all are checked before the long work of reading any
            labels, audio = locate(folder, getattr(data, name))
            listed = read_clip_labels(labels, name == "weak") if name in ("weak", "unlabelled") else read_labels(labels)
            found[name] = find_clips(listed, audio, recipe.classes)
        self._validation, *self._subsets = (
            load_clips(found[name], self._front_end, recipe.clip_frames, cache) for name in names[1:]
        )
        self._members = [np.arange(len(clips.names)) for clips in self._subsets]
        # The same clips are held out in every run, so that runs can be compared.
        weak = np.random.default_rng(0).permutation(self._members[1])
        self._held_out, self._members[1] = np.split(weak, [math.ceil(data.weak_validation_share * len(weak))])
        self._sizes = data.batch_sizes[: len(self._subsets)]
        self._own_sizes = [group.share_of(size) for size in self._sizes]
        self.steps_per_epoch: int | None = min(
            len(m) // size for m, size in zip(self._members, self._sizes, strict=True)
        )
        if not self.steps_per_epoch:
            raise DataError(f"{folder} has too few clips for one batch of {self._sizes}: lower data.batch_sizes")

    def training_features(self) -> Iterator[Floats]:
        return map(self._front_end.compress, self._subsets[0].spectra)

    def _labels(self, clips: Clips, chosen: Indices, scores: int) -> Floats:
        return np.stack(
            [label_frames(clips.labels[each], self.outputs, scores, self._score_seconds) for each in chosen]
        )

    def _batch(self, step: int, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """The spectra of the strong, weak and unlabelled clips in that order; the strong labels; the weak ones."""
        epoch, place = divmod(step, self.steps_per_epoch or 1)
        chosen = [
            np.random.default_rng([self._recipe.seed, epoch, number]).permutation(members)[place * size :][:size]
            for number, (members, size) in enumerate(zip(self._members, self._sizes, strict=True))
        ]
        chosen = [each[self._group.rank :: self._group.size] for each in chosen]
        spectra = np.concatenate([clips.spectra_of(own) for clips, own in zip(self._subsets, chosen, strict=True)])
        strong = self._labels(self._subsets[0], chosen[0], spectra.shape[2] // self._recipe.network.frames_per_score)
        weak = self._labels(self._subsets[1], chosen[1], 1)[:, 0]
        settings = self._data.augmentation
        augmentation.shift_frames(spectra, strong, settings.shift_frames, random)
        augmentation.mix_up(spectra[: len(strong)], strong, settings.mixup_alpha, random)
        augmentation.mix_up(spectra[len(strong) :][: len(weak)], weak, settings.mixup_alpha, random)
        augmentation.mask_time(spectra[: len(strong)], strong, settings.mask_scores, random)
        return spectra, strong, weak

    def _predict(self, network: Network, spectra: Floats, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        gains = augmentation.filter_gains(len(spectra), spectra.shape[3], self._data.augmentation.filter_db, random)
        features = self._front_end.compress(spectra * gains**self._recipe.front_end.power)
        prediction = network(upload(features, self._group.device))
        return prediction.strong, prediction.weak

    def loss(self, networks: dict[str, Network], step: int, steps: int, random: np.random.Generator) -> Tensor:
        spectra, strong_labels, weak_labels = self._batch(step, random)
        logits, weak = self._predict(networks["student"], spectra, random)
        strong_count, weak_count = self._own_sizes[:2]
        loss = functional.binary_cross_entropy_with_logits(
            logits[:strong_count],
            upload(strong_labels, logits.device),
            pos_weight=logits.new_full((), self._data.positive_weight),
        )
        weak_loss = functional.binary_cross_entropy(
            weak[strong_count:][:weak_count], upload(weak_labels, weak.device).clamp(0, 1)
        )
        loss = loss + self._data.weak_weight * weak_loss
        if "teacher" not in networks:
            return loss
        with torch.no_grad():
            self._follow(networks["teacher"], networks["student"], step)
            teacher_logits, teacher_weak = self._predict(networks["teacher"], spectra, random)
        disagreement = functional.mse_loss(logits.sigmoid(), teacher_logits.sigmoid()) + functional.mse_loss(
            weak, teacher_weak
        )
        return (
            loss + self._data.consistency_weight * ramp(step, self._recipe.optimiser.ramp_share * steps) * disagreement
        )

    def _follow(self, teacher: Network, student: Network, steps_done: int) -> None:
        """Parameters alone are averaged: the teacher keeps its own batch norm statistics."""
        kept = min(1 - 1 / (steps_done + 1), self._data.teacher_decay)
        for own, newest in zip(teacher.parameters(), student.parameters(), strict=True):
            own.lerp_(newest, 1 - kept)

    def _score(self, network: Network, clips: Clips, chosen: Indices) -> tuple[Floats, Floats]:
        batches = np.array_split(chosen, math.ceil(len(chosen) / VALIDATION_BATCH))
        features = (self._front_end.compress(clips.spectra_of(batch)) for batch in batches)
        scores, weak = zip(
            *(window_scores(network, each, self._recipe.median_frames) for each in features), strict=True
        )
        return np.concatenate(scores), np.concatenate(weak)

    def validate(self, network: Network) -> float:
        """Macro F1 on the weak clips that were held out, plus intersection F1 on the validation clips."""
        said = self._score(network, self._subsets[1], self._held_out)[1] > THRESHOLD
        true = self._labels(self._subsets[1], self._held_out, 1)[:, 0] > 0
        weak_f1 = np.mean(2 * (said & true).sum(0) / np.maximum(1, said.sum(0) + true.sum(0)))
        clips, thresholds = self._validation, dict.fromkeys(self.outputs, THRESHOLD)
        scores = self._score(network, clips, np.arange(len(clips.names)))[0]
        edges = np.arange(scores.shape[1] + 1) * self._score_seconds
        events = {
            name: events_above(FrameScores(edges, own), thresholds)
            for name, own in zip(clips.names, scores, strict=True)
        }
        figures = event_figures(dict(zip(clips.names, clips.labels, strict=True)), events, self.outputs)
        return float(weak_f1 + np.nan_to_num(figures.overall["intersection_f1"]))
