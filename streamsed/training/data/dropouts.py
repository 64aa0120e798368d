"""Holes in scenes: lost packets, a codec's priming, a noise gate, a mute button, or the padding of an edited clip."""

import numpy as np

from streamsed.arrays import Doubles, Indices
from streamsed.simulation.activity import LONGEST_GAP_SECONDS
from streamsed.training.data.scene_plan import USUAL_CLIP_FRAMES
from streamsed.training.data.table import starts_of

INTERRUPTED_SHARE = 0.15


def draw_dropouts(frames: Indices, frame_seconds: float, random: np.random.Generator) -> tuple[Doubles, Doubles]:
    """For scenes of so many `frames`, end to end: each frame's gain, and 1 if it keeps its labels."""
    gains, kept = np.ones((2, frames.sum()))
    interrupted = random.random(len(frames)) < INTERRUPTED_SHARE
    for first, length in zip(starts_of(frames)[interrupted], frames[interrupted], strict=True):
        own_gains, own_kept = gains[first : first + length], kept[first : first + length]
        for _ in range(random.integers(1, 4)):
            start = 0 if random.random() < 0.35 else random.integers(length)
            stop = start + int(np.exp(random.uniform(0, np.log(0.8 * USUAL_CLIP_FRAMES))))
            own_gains[start:stop] *= 0 if random.random() < 0.6 else 10 ** random.uniform(-7, -4)
            own_gains[stop : stop + 1] *= 10 ** random.uniform(-4, 0)
            if (stop - start) * frame_seconds > LONGEST_GAP_SECONDS or start == 0:
                own_kept[start:stop] = 0
    return gains, kept
