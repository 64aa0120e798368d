"""Scores a torch network while it trains, with the engine's smoothing but without an export."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from streamsed.arrays import Floats
from streamsed.detection.card import HOLD_ODDS
from streamsed.detection.clock import Clock
from streamsed.detection.features import FrontEnd
from streamsed.detection.scorer import mirror_pad
from streamsed.detection.smoothing import Smoothing
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.evaluation.scores import DEFAULT_THRESHOLD, FrameScores, events_above
from streamsed.training.data.reading import in_windows, read_features
from streamsed.training.networks.base import Network, Prediction
from streamsed.training.networks.timeline import StreamMemory
from streamsed.training.recipe import Recipe
from streamsed.training.upload import upload

CELLS_AT_ONCE = 24
WINDOWS_AT_ONCE = 8


@torch.no_grad()
def _predict(network: Network, features: Floats, stream_memory: StreamMemory | None = None) -> Prediction:
    prediction: Prediction = network(upload(features, next(network.parameters()).device), stream_memory)
    return prediction


def window_scores(network: Network, windows: Floats, median_frames: int) -> tuple[Floats, Floats]:
    """The frame scores of a batch of windows, after the median and the weak mask; and the weak scores."""
    prediction = _predict(network, windows)
    assert prediction.weak is not None
    weak = prediction.weak.cpu().numpy()
    smoothing = Smoothing([median_frames] * weak.shape[1], median_frames)
    return np.stack(list(map(smoothing.smooth, prediction.strong.sigmoid().cpu().numpy(), weak))), weak


def _recording_scores(network: Network, features: Floats, recipe: Recipe) -> Floats:
    """Windows side by side, or one stream."""
    settings, frames = recipe.network, features.shape[1]
    if not settings.causal:
        windows = in_windows(features, recipe.clip_frames)
        batches = np.array_split(windows, -(-len(windows) // WINDOWS_AT_ONCE))
        scores = np.vstack([np.vstack([*window_scores(network, each, recipe.median_frames)[0]]) for each in batches])
    else:
        ahead, stream_memory = settings.causal.lookahead_steps * settings.frames_per_step, StreamMemory(settings.causal)
        padded = mirror_pad(features, frames + ahead + -(frames + ahead) % settings.cell_frames)[None]
        pieces = np.split(padded, range(0, padded.shape[2], CELLS_AT_ONCE * settings.cell_frames)[1:], axis=2)
        logits = torch.cat([_predict(network, piece, stream_memory).strong for piece in pieces], dim=1)
        scores, count = logits[0, ahead // settings.frames_per_score :].sigmoid().cpu().numpy(), logits.shape[2]
        scores = Smoothing([recipe.median_frames] * count, recipe.median_frames, [HOLD_ODDS] * count).smooth(scores)
    return scores[: max(1, frames // settings.frames_per_score), : len(recipe.classes)]


class SceneValidation:
    def __init__(self, truth: Mapping[str, Sequence[Label]], audio: Path, recipe: Recipe) -> None:
        self._truth, self._recipe, front_end = truth, recipe, FrontEnd(recipe.front_end)
        self._features = {name: read_features(audio / name, front_end) for name in truth}

    def _tables(self, network: Network) -> dict[str, FrameScores]:
        clock = Clock(self._recipe.score_seconds)
        scores = {name: _recording_scores(network, each, self._recipe) for name, each in self._features.items()}
        return {name: FrameScores(clock.edges(0, len(own)), own) for name, own in scores.items()}

    def psds1(self, network: Network) -> float:
        return float(psds(self._truth, self._tables(network), self._recipe.classes, PSDS1).value)

    def segment_error_rate(self, network: Network) -> float:
        thresholds = dict.fromkeys(self._recipe.classes, DEFAULT_THRESHOLD)
        events = {name: events_above(table, thresholds) for name, table in self._tables(network).items()}
        return event_figures(self._truth, events, self._recipe.classes).overall["segment_er"]
