"""Scores a torch network on labelled recordings, while it trains."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import median_filter

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.card import HOLD_ODDS
from streamsed.detection.features import FrontEnd
from streamsed.detection.hold import held
from streamsed.evaluation.labels import read_labels
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.evaluation.scores import FrameScores
from streamsed.training.networks.crnn import Crnn

WINDOW_SECONDS = 10.0
MEDIAN_FRAMES = 5


@torch.no_grad()
def frame_scores(network: Crnn, features: Floats, window_frames: int) -> Floats:
    """Windows side by side, or one stream. It is rougher than the engine, but needs no export."""
    settings, frames = network.settings, features.shape[1]
    causal = settings.causal
    ahead = causal.lookahead_steps * settings.frames_per_step if causal else 0
    unit = settings.cell_frames if causal else window_frames
    padded = np.pad(features, [(0, 0), (0, ahead + -(frames + ahead) % unit), (0, 0)], mode="symmetric")
    batch = torch.from_numpy(padded).to(next(network.parameters()).device)
    prediction = network(batch[None] if causal else torch.stack(batch.split(window_frames, dim=1)))
    scores: Floats = median_filter(prediction.strong.sigmoid().cpu().numpy(), (1, MEDIAN_FRAMES, 1))
    if prediction.weak is not None:
        scores = np.minimum(scores, prediction.weak[:, None].cpu().numpy())
    scores = scores.reshape(-1, network.classes)[ahead // settings.frames_per_score :]
    if causal:
        scores = held(scores, np.zeros_like(scores[0]), HOLD_ODDS)
    return scores[: max(1, frames // settings.frames_per_score)]


class Validation:
    def __init__(self, labels: Path, audio: Path, classes: Sequence[str], front_end: FrontEnd) -> None:
        self._truth = read_labels(labels)
        self._classes, self._settings = classes, front_end.settings
        self._features = {
            name: front_end.compress(front_end.spectrogram(read_audio(audio / name, front_end.settings.sample_rate)))
            for name in self._truth
        }

    def scores(self, network: Crnn) -> dict[str, FrameScores]:
        network.eval()
        frame_seconds, tables = self._settings.frame_seconds, {}
        for name, features in self._features.items():
            scores = frame_scores(network, features, round(WINDOW_SECONDS / frame_seconds))[:, : len(self._classes)]
            edges = np.arange(len(scores) + 1) * frame_seconds * network.settings.frames_per_score
            tables[name] = FrameScores(edges, scores)
        network.train()
        return tables

    def psds1(self, network: Crnn) -> float:
        return float(psds(self._truth, self.scores(network), self._classes, PSDS1).value)
