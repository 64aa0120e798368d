"""Endless streams of scenes for a causal network, a chunk of each at a time."""

import math
from collections import deque

import numpy as np
import torch
from torch import Tensor

from streamsed.training.data.scenes import SceneMixer, Scenes
from streamsed.training.data.settings import SLOT_FRAMES
from streamsed.training.networks.settings import CausalSettings
from streamsed.training.networks.timeline import StreamMemory
from streamsed.training.upload import upload

SCENE_CHUNKS = (1, 1, 1, 2, 2, 3, 4, 6, 6, 10, 24)  # a stream's scenes last this many batches
MOST_BATCHES, ENOUGH_STREAMS = 12, 768  # batches take turns, since steps on a few scenes in a row teach little
COLD_START_SHARE = 0.6  # of scenes; the others follow on from the last, as when a microphone is moved
BATCHES_PER_DRAW = 3


class SceneStreams:
    """A chunk is kept as one flat row, so that a batch of them is gathered in a single call."""

    def __init__(self, causal: CausalSettings, size: int, frames: int) -> None:
        self._frames, self._scenes_per_draw = frames, math.ceil(BATCHES_PER_DRAW * size / np.mean(SCENE_CHUNKS))
        self._batches: deque[tuple[StreamMemory, list[list[Tensor]]]] = deque(
            (StreamMemory(causal), [[] for _ in range(size)])
            for _ in range(min(MOST_BATCHES, math.ceil(ENOUGH_STREAMS / size)))
        )
        self._waiting: list[Tensor] = []
        self._shapes: list[torch.Size] = []

    def next_batch(self, mixer: SceneMixer, random: np.random.Generator) -> tuple[Scenes, StreamMemory]:
        self._batches.rotate()
        stream_memory, streams = self._batches[0]
        cold = [not chunks and random.random() < COLD_START_SHARE for chunks in streams]
        for chunks in streams:
            if not chunks:
                self._waiting = self._waiting or self._draw(mixer, random)
                chunks.extend(self._waiting.pop().unbind())
        rows = torch.stack([chunks.pop(0) for chunks in streams])
        stream_memory.restart(upload(np.array(cold), rows.device))
        parts = zip(rows.split([shape.numel() for shape in self._shapes], 1), self._shapes, strict=True)
        return Scenes(*(part.reshape(len(rows), *shape) for part, shape in parts)), stream_memory

    def _draw(self, mixer: SceneMixer, random: np.random.Generator) -> list[Tensor]:
        chunks = random.choice(SCENE_CHUNKS, self._scenes_per_draw)
        count, lengths = int(chunks.sum()), chunks * self._frames
        lengths[-1] += -lengths.sum() % SLOT_FRAMES
        spectra, labels, embeddings, covered = mixer.draw(lengths, random)
        frames, slots = count * self._frames, count * (self._frames // SLOT_FRAMES)
        scenes = Scenes(spectra[:frames], labels[:frames], embeddings[:slots], covered[:slots]).side_by_side(count)
        self._shapes = [each.shape[1:] for each in scenes]
        rows = torch.cat([each.flatten(1) for each in scenes], 1)
        return [each.clone() for each in rows.split(chunks.tolist())]  # or one long scene would keep them all in memory
