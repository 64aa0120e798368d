"""The sounds that were taught to a running service: a small file each beside the history, with embeddings only."""

import hashlib
import json
import logging
import zipfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsed.atomic import written_whole
from streamsed.detection.card import TaughtClass
from streamsed.detection.embedding_space import EmbeddingSpace
from streamsed.detection.model import Model
from streamsed.detection.stored import has_array, read_arrays, with_arrays
from streamsed.detection.taught import reference_prefix
from streamsed.service.storage.overrides import beside

VERSION = 1
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TaughtSound:
    stream: str
    space: str  # the id of the embeddings that it was taught in
    taught: TaughtClass
    examples: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, stream: str, model: Model, taught: TaughtClass) -> "TaughtSound":
        examples = read_arrays(model, f"taught/{taught.label}/")
        return cls(stream, EmbeddingSpace(model, taught.member).id, taught, examples)

    def added_to(self, model: Model) -> Model | None:
        """None if the model does not give those embeddings, or scores its other taught classes from others."""
        from streamsed.teaching.teach import with_class

        for number, member in enumerate(model.card.members):
            is_free = all(each.member == number for each in model.card.taught)
            has_space = has_array(model, reference_prefix(member) + "mean")
            if is_free and has_space and EmbeddingSpace(model, number).id == self.space:
                model = with_arrays(model, f"taught/{self.taught.label}/", **self.examples)
                return with_class(model, replace(self.taught, member=number))
        return None


class TaughtSounds:
    """With no history file they last as long as the process. Changing them waits for the disk."""

    def __init__(self, history: Path | None) -> None:
        self._folder, self._sounds = beside(history, "taught"), dict[tuple[str, str], TaughtSound]()
        for path in sorted(self._folder.glob("[!.]*.npz")) if self._folder else ():
            try:
                sound = _read(path)
                self._sounds[sound.stream, sound.taught.label] = sound
            except (EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile):
                log.warning("%s is damaged, or from a newer streamsed: teach that sound again", path)

    def of(self, stream: str) -> tuple[TaughtSound, ...]:
        return tuple(sound for sound in self._sounds.values() if sound.stream == stream)

    def add(self, sound: TaughtSound) -> None:
        key = sound.stream, sound.taught.label
        if path := self._path(key):
            about = {"version": VERSION, "stream": sound.stream, "space": sound.space, "taught": asdict(sound.taught)}
            with written_whole(path) as partial, partial.open("wb") as file:
                arrays: dict[str, Any] = {"about": json.dumps(about), **sound.examples}
                np.savez(file, **arrays)
        self._sounds = {**self._sounds, key: sound}

    def remove(self, stream: str, label: str) -> None:
        if path := self._path((stream, label)):
            path.unlink(missing_ok=True)
        self._sounds = {key: each for key, each in self._sounds.items() if key != (stream, label)}

    def _path(self, key: tuple[str, str]) -> Path | None:
        return self._folder and self._folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.npz"


def _read(path: Path) -> TaughtSound:
    with np.load(path) as file:
        examples = dict(file)
    about = json.loads(str(examples.pop("about")))
    if about["version"] > VERSION:
        raise ValueError(path)
    fields: dict[str, Any] = {
        key: tuple(each) if isinstance(each, list) else each for key, each in about["taught"].items()
    }
    return TaughtSound(about["stream"], about["space"], TaughtClass(**fields), examples)
