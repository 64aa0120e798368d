"""Endless streams of scenes for a causal network, in which the scenes that raised false alarms come again."""

from collections import deque
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
import torch

from streamsed.training.data.scenes import Scene, SceneMixer
from streamsed.training.networks.settings import CausalSettings
from streamsed.training.networks.timeline import StreamMemory

SCENE_CHUNKS = (1, 1, 1, 2, 2, 3, 4, 6, 6, 10, 24)  # a stream's scenes last this many batches
BATCHES = 12  # take turns, since steps on the same scenes in a row teach little
COLD_START_SHARE = 0.6  # of scenes; the others follow on from the last, as when a microphone is moved
REMEMBERED_SCENES = 96


@dataclass(eq=False)
class _ActiveScene:
    scene: Scene
    chunks: list[Scene]  # those that are left
    repeated: bool
    false_alarms: list[float] = field(default_factory=list)  # by chunk

    @property
    def hardness(self) -> float:
        return sum(self.false_alarms) / len(self.false_alarms)


class SceneStreams:
    """`mined_share` of the scenes are the hardest of the recent ones, changed a little, which also spares mixing."""

    def __init__(self, causal: CausalSettings, size: int, frames: int, mined_share: float) -> None:
        self._frames, self._mined_share = frames, mined_share
        self._batches: deque[tuple[StreamMemory, list[_ActiveScene | None]]] = deque(
            (StreamMemory(causal), [None] * size) for _ in range(BATCHES)
        )
        self._finished: deque[_ActiveScene] = deque(maxlen=REMEMBERED_SCENES)

    def next_batch(
        self, mixer: SceneMixer, random: np.random.Generator, device: torch.device
    ) -> tuple[list[Scene], StreamMemory]:
        self._batches.rotate()
        stream_memory, streams = self._batches[0]
        stream_memory.restart(
            torch.tensor([not each and random.random() < COLD_START_SHARE for each in streams], device=device)
        )
        active = [each or self._start(mixer, random) for each in streams]
        streams[:] = active
        return [each.chunks.pop(0) for each in active], stream_memory

    def note_false_alarms(self, by_stream: list[float]) -> None:
        """Of the last batch."""
        streams = self._batches[0][1]
        for place, (each, false_alarms) in enumerate(zip(streams, by_stream, strict=True)):
            assert each
            each.false_alarms.append(false_alarms)
            if not each.chunks:
                streams[place] = None
                if not each.repeated:
                    self._finished.append(each)

    def _start(self, mixer: SceneMixer, random: np.random.Generator) -> _ActiveScene:
        repeated = len(self._finished) > REMEMBERED_SCENES // 2 and random.random() < self._mined_share
        if repeated:
            self._finished.remove(hardest := max(self._finished, key=attrgetter("hardness")))
            scene = mixer.recoloured(hardest.scene, random)
        else:
            scene = mixer.draw(int(random.choice(SCENE_CHUNKS)) * self._frames, random)
        return _ActiveScene(scene, scene.split(len(scene.spectra) // self._frames), repeated)
