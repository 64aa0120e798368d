"""Scores a torch network while it trains, with the engine's smoothing but without an export."""

from pathlib import Path

import numpy as np
import torch

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.card import HOLD_ODDS
from streamsed.detection.clock import Clock
from streamsed.detection.features import FrontEnd
from streamsed.detection.hold import held
from streamsed.detection.median import Median
from streamsed.detection.scorer import lengthened
from streamsed.evaluation.labels import read_labels
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.evaluation.scores import FrameScores
from streamsed.training.networks.crnn import Crnn, Prediction
from streamsed.training.networks.timeline import Carry
from streamsed.training.recipe import Recipe

CELLS_AT_ONCE = 24


@torch.no_grad()
def _predict(network: Crnn, features: Floats, carry: Carry | None = None) -> Prediction:
    prediction: Prediction = network(torch.from_numpy(features).to(next(network.parameters()).device), carry)
    return prediction


def _smoothed(logits: torch.Tensor, median_frames: int) -> Floats:
    median = Median([median_frames] * logits.shape[2], median_frames)
    return np.stack([median.mirrored(each) for each in logits.sigmoid().cpu().numpy()])


def window_scores(network: Crnn, windows: Floats, median_frames: int) -> tuple[Floats, Floats]:
    """The frame scores of a batch of windows, after the median and the weak mask; and the weak scores."""
    prediction = _predict(network, windows)
    assert prediction.weak is not None
    weak = prediction.weak.cpu().numpy()
    return np.minimum(_smoothed(prediction.strong, median_frames), weak[:, None]), weak


def _recording_scores(network: Crnn, features: Floats, recipe: Recipe) -> Floats:
    """Windows side by side, or one stream."""
    settings, frames = network.settings, features.shape[1]
    if not settings.causal:
        count = -(-frames // recipe.clip_frames)
        windows = np.stack(np.split(lengthened(features, count * recipe.clip_frames), count, axis=1))
        scores = np.concatenate(window_scores(network, windows, recipe.median_frames)[0])
    else:
        ahead, carry = settings.causal.lookahead_steps * settings.frames_per_step, Carry(settings.causal)
        padded = lengthened(features, frames + ahead + -(frames + ahead) % settings.cell_frames)[None]
        pieces = np.split(padded, range(0, padded.shape[2], CELLS_AT_ONCE * settings.cell_frames)[1:], axis=2)
        logits = torch.cat([_predict(network, piece, carry).strong for piece in pieces], dim=1)
        scores = _smoothed(logits[:, ahead // settings.frames_per_score :], recipe.median_frames)[0]
        scores = held(scores, np.zeros_like(scores[0]), HOLD_ODDS)
    return scores[: max(1, frames // settings.frames_per_score), : len(recipe.classes)]


class SceneValidation:
    def __init__(self, labels: Path, audio: Path, recipe: Recipe) -> None:
        self._truth, self._recipe = read_labels(labels), recipe
        front_end, rate = FrontEnd(recipe.front_end), recipe.front_end.sample_rate
        self._features = {name: front_end.features(read_audio(audio / name, rate)) for name in self._truth}

    def psds1(self, network: Crnn) -> float:
        seconds, tables = self._recipe.front_end.frame_seconds * network.settings.frames_per_score, {}
        for name, features in self._features.items():
            scores = _recording_scores(network, features, self._recipe)
            tables[name] = FrameScores(Clock(seconds).edges(0, len(scores)), scores)
        return float(psds(self._truth, tables, self._recipe.classes, PSDS1).value)
