"""A whole recording as a network takes it."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats
from streamsed.audio.media import Media, read_audio
from streamsed.detection.features import FeatureStream, FrontEnd
from streamsed.detection.intake import Intake
from streamsed.detection.scorer import mirror_pad
from streamsed.errors import AudioError


def read_features(path: Path, front_end: FrontEnd) -> Floats:
    """(channels, frames, bands). A front end of several channels gets them apart."""
    rate = front_end.settings.sample_rate
    if front_end.settings.channels == 1:
        return front_end.features(read_audio(path, rate))
    with Media(path) as media:
        blocks = list(media.blocks())
    if not blocks or not all(later.follows(earlier) for earlier, later in pairwise(blocks)):
        raise AudioError(f"{path} is empty, has gaps or changes its format: save it as a plain WAV file")
    intake = Intake(blocks[0].sample_rate, [rate])
    samples = intake.push(intake.checked(np.concatenate([block.samples for block in blocks])), True)[rate]
    return FeatureStream(front_end).push(samples, last=True)


def in_windows(features: Floats, frames: int) -> Floats:
    """(windows, channels, frames, bands), side by side. The last is filled up."""
    count = -(-features.shape[1] // frames)
    return np.stack(np.split(mirror_pad(features, count * frames), count, axis=1))
