"""A pretrained tagger as a teacher: what it hears in a waveform, and its embeddings of it."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import soxr

from streamsed.arrays import Floats
from streamsed.detection.card import ImportedMember
from streamsed.detection.classifier import Classifier, levelled
from streamsed.detection.imported import GRAPH
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions
from streamsed.detection.stored import read_array
from streamsed.errors import ModelError, SettingsError

HOP_SECONDS = 0.7


class TeacherOutput(NamedTuple):
    embeddings: Floats  # (windows, units); each window is centred on one of as many equal parts of the sound
    peaks: dict[str, float]  # each class's highest score


class PretrainedTeacher:
    """`name` is a model that `streamsed import` made."""

    def __init__(self, name: str) -> None:
        try:
            model = load_model(name)
        except ModelError as error:
            raise SettingsError(
                f"the recipe's teacher is missing: run `streamsed import yamnet --name yamnet`, "
                f"or do without it by `--set pretrained=null`. Looking for {name}: {error}"
            ) from None
        member = model.card.members[-1]
        if not isinstance(member, ImportedMember) or not member.signature.embedding:
            raise SettingsError(f"pretrained.model: {name} holds no imported tagger with an embedding")
        self._path, self._member = model.path.resolve(), member
        graph = read_array(model, member.prefix + GRAPH).tobytes()
        self._classifier = Classifier(
            graph, model.path, replace(member.signature, frame_scores=None), RunOptions("cpu")
        )
        self.digest = hashlib.sha256(graph).hexdigest()

    def __reduce__(self) -> tuple[Callable[..., "PretrainedTeacher"], tuple[str, str]]:
        """A runtime's session cannot be pickled, so each worker process loads its own, once."""
        return _teacher_of_process, (str(self._path), self.digest)

    def score(self, samples: Floats, rate: int) -> TeacherOutput:
        member, count = self._member, int(np.ceil(len(samples) / rate / HOP_SECONDS))
        samples, length = soxr.resample(samples, rate, member.front_end.sample_rate), member.signature.window_samples
        starts = ((np.arange(count) + 0.5) * len(samples) / count).astype(int)
        windows = levelled(np.pad(samples, (length // 2, length))[starts[:, None] + np.arange(length)])
        batches = np.split(windows, range(self._classifier.batch_size, count, self._classifier.batch_size))
        outputs = [each for batch in batches for each in self._classifier(batch)]
        peaks = np.max([each.scores for each in outputs], axis=0).tolist()
        embeddings = np.array([each.embedding for each in outputs])
        return TeacherOutput(
            np.sign(embeddings) * np.sqrt(np.abs(embeddings)),  # or a few large units would be all that counts
            {label: max(peaks[at] for at in own) for label, own in zip(member.classes, member.outputs, strict=True)},
        )


@cache
def _teacher_of_process(path: str, digest: str) -> PretrainedTeacher:
    """`digest` tells a replaced file from the one before it."""
    return PretrainedTeacher(path)
