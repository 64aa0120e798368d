"""Scores and spectrograms, frame by frame, worked out only while some client wants them."""

import base64

import numpy as np
import soxr

from streamsed.audio.blocks import Block
from streamsed.detection.features import FeatureStream, FrontEnd, FrontEndSettings
from streamsed.service.messages import Message
from streamsed.service.streams.stream import StepResult

# A byte of a spectrogram is this many decibels of a band's power, up from the floor.
DB_PER_STEP, FLOOR_DB = 0.5, -80.0
_FRONT_END = FrontEnd(FrontEndSettings())


def scores_message(result: StepResult) -> Message | None:
    stream, _, update, setup = result
    if not len(update.scores):
        return None
    return {
        "type": "scores",
        "stream": stream.name,
        "edges": update.edges.round(3).tolist(),
        "scores": dict(zip(setup.labels, update.scores.T.astype(float).round(3).tolist(), strict=True)),
        "levels_dbfs": update.levels_dbfs.astype(float).round(1).tolist(),
    }


class Spectrogram:
    """Of one unbroken stretch of a stream."""

    def __init__(self, name: str, first: Block) -> None:
        self.last_block = first
        self._name, self._position = name, first.start_seconds
        self._resampler = soxr.ResampleStream(
            first.sample_rate, _FRONT_END.settings.sample_rate, first.samples.shape[1], quality="LQ"
        )
        self._features = FeatureStream(_FRONT_END)

    def message(self, block: Block) -> Message | None:
        self.last_block = block
        samples = self._resampler.resample_chunk(np.nan_to_num(block.samples.clip(-1, 1)))
        decibels = self._features.push(samples.T)[0] * (10 / np.log(10))
        if not len(decibels):
            return None
        frame_seconds = _FRONT_END.settings.frame_seconds
        start, self._position = self._position, self._position + len(decibels) * frame_seconds
        steps = np.clip((decibels - FLOOR_DB) / DB_PER_STEP, 0, 255).astype(np.uint8)
        return {
            "type": "spectrogram",
            "stream": self._name,
            "start": round(start, 3),
            "frame_seconds": frame_seconds,
            "bands": steps.shape[1],
            "data": base64.b64encode(steps.tobytes()).decode(),
        }
