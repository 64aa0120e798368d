"""Turns a checkpoint into a model file, which it first checks against the torch network."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from onnx import ModelProto, TensorProto, numpy_helper

from streamsed.arrays import Floats
from streamsed.detection.card import HOLD_ODDS, LONGEST_MEDIAN, Card, DecoderSettings, TrainedMember
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions
from streamsed.detection.scorer import Request
from streamsed.detection.session import graph_session
from streamsed.detection.streaming import StreamingScorer
from streamsed.errors import ModelError
from streamsed.onnx_nodes import assemble
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.data.settings import DesedSettings
from streamsed.training.export.capsules import capsule_window
from streamsed.training.export.graph import Graph
from streamsed.training.export.graphs import MemberGraphs
from streamsed.training.networks.base import Network
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.networks.crnn import Crnn
from streamsed.training.networks.dynamic import DynamicBranch
from streamsed.training.recipe import Recipe

PREFIX = "0/"
PROJECTOR = "embedding_head."  # it serves one run's teacher alone
TRAINING_WEIGHTS = "training/"
PAPER_DECODER = DecoderSettings(release_odds=1.0, min_seconds=0.0, gap_seconds=0.0)
TOLERANCE = 1e-4
CHECKED_CELLS = 5
STREAMING_MEDIAN_AHEAD = 1


def _first_attention(network: Network, recipe: Recipe) -> tuple[float, ...]:
    """What a stream starts with, before there is anything to pool."""
    branches = [layer.attention for layer in network.modules() if isinstance(layer, DynamicBranch)]
    shares: list[float] = []
    hooks = [
        each.register_forward_hook(lambda _, __, out: shares.extend(out[0, 0].flatten().tolist())) for each in branches
    ]
    network(torch.zeros(1, recipe.front_end.channels, recipe.network.cell_frames, recipe.front_end.bands))
    for hook in hooks:
        hook.remove()
    return tuple(shares)


def _member(state: Checkpoint, network: Network, classes: tuple[str, ...]) -> TrainedMember:
    recipe, settings = state.recipe, state.recipe.network
    causal = settings.causal
    return TrainedMember(
        kind="streaming" if causal else "windowed",
        prefix=PREFIX,
        front_end=recipe.front_end,
        classes=classes,
        frames_per_step=settings.frames_per_step,
        frames_per_score=settings.frames_per_score,
        span_steps=causal.cell_steps if causal else recipe.clip_frames // settings.frames_per_step,
        median_lengths=(recipe.median_frames,) * len(classes),
        median_ahead=STREAMING_MEDIAN_AHEAD if causal else LONGEST_MEDIAN // 2,
        weak_mask=isinstance(network, Crnn) and not causal,
        whole_clips=isinstance(recipe.data, DesedSettings),
        hold_odds=(HOLD_ODDS,) * len(classes) if causal else (),
        lookahead_steps=causal.lookahead_steps if causal else 0,
        first_attention=_first_attention(network, recipe) if causal else (),
        training={
            "recipe": recipe.model_dump(mode="json"),
            "outputs": state.outputs,
            "steps": state.step,
            "seconds": round(state.seconds),
            "parameters": sum(
                each.numel() for key, each in network.named_parameters() if not key.startswith(PROJECTOR)
            ),
        },
    )


def _trial_features(member: TrainedMember, frames: int) -> Floats:
    """Noise whose level and colour drift, for two clips."""
    random, shape = np.random.default_rng(0), (2, member.front_end.channels, frames, member.front_end.bands)
    drift = (
        random.normal(0, 0.4, shape[:3]).cumsum(2)[..., None] % 6 + random.normal(0, 0.1, shape).cumsum(2).cumsum(3) / 8
    )
    return np.asarray(drift + random.normal(-6, 0.7, shape), np.float32)


def _window_gap(model: Model, network: Network, kept: list[int]) -> float:
    member = model.card.trained_members[0]
    features = _trial_features(member, member.span_steps * member.frames_per_step)
    run = graph_session(model, f"{PREFIX}window/", ["scores", "weak", "embedding"], "cpu", 1)
    true = network(torch.from_numpy(features))
    expected = true.strong.sigmoid()[..., kept], true.weak[:, kept], true.embedding
    pairs = zip(run(features=features), map(torch.Tensor.numpy, expected), strict=True)
    # Scores are at most 1. An embedding has no bound, so its gap is relative.
    return float(np.max([np.abs(got - want).max() / max(1, np.abs(want).max()) for got, want in pairs]))


def _stream_gap(model: Model, network: Network, kept: list[int]) -> float:
    """One stream goes step by step, and the other in blocks."""
    member = model.card.trained_members[0].unsmoothed()
    features = _trial_features(member, CHECKED_CELLS * member.span_steps * member.frames_per_step)
    scorer = StreamingScorer(replace(model, card=replace(model.card, members=(member,))), 0, RunOptions("cpu"), False)
    true = network(torch.from_numpy(features))
    expected = torch.cat([true.strong[..., kept], true.early[..., kept]], 2).sigmoid()[:, scorer.early_lead :]
    gaps = []
    for own, want, pieces in zip(features, expected.numpy(), (CHECKED_CELLS * member.span_steps, 2), strict=True):
        track, parts = scorer.open(member.classes, False), np.array_split(own, pieces, axis=1)
        finished = (scorer.score([Request(track, np.zeros((1, 0), np.float32), part, None)])[0] for part in parts)
        late, early = map(np.concatenate, zip(*((each.scores, each.early_scores) for each in finished), strict=True))
        gaps.append(np.abs(np.hstack([late, early[scorer.early_lead :]]) - want).max())
    return float(np.max(gaps))


def _graphs(network: Network, member: TrainedMember, kept: list[int], name: str) -> ModelProto:
    if isinstance(network, CapsNet):
        weights: dict[str, TensorProto] = {}
        return assemble([capsule_window(Graph(f"{PREFIX}window/", weights), network, member.front_end)], weights, name)
    assert isinstance(network, Crnn)
    frames = member.span_steps * member.frames_per_step if member.whole_clips else None
    written = MemberGraphs(network, member.front_end, kept, PREFIX, frames)
    return assemble(written.graphs, written.weights, name)


@torch.no_grad()
def export(state: Checkpoint, name: str, path: Path, last: bool = False) -> Model:
    """The best weights of the network `name` as an untuned model, which the caller saves at `path`.

    With `last`, it takes the last weights instead. Further classes are off by default.
    """
    weights = state.weights[name] if last else state.best_weights.get(name, state.weights[name])
    recipe, network = state.recipe, state.network(weights).eval()
    classes = recipe.published_classes
    member, kept = _member(state, network, classes), [state.outputs.index(label) for label in classes]
    proto = _graphs(network, member, kept, recipe.name)
    for key, tensor in weights.items():
        if key.startswith(PROJECTOR):
            continue
        # Half precision is ample for a point to start training from. Variances can leave its range.
        stored = tensor.half() if tensor.dim() > 1 else tensor
        proto.graph.initializer.append(numpy_helper.from_array(stored.cpu().numpy(), PREFIX + TRAINING_WEIGHTS + key))
    usual = DecoderSettings() if recipe.tuning else PAPER_DECODER
    decoder = {label: recipe.decoder.get(label, usual) for label in classes}
    card = Card(
        recipe.name,
        classes,
        (member,),
        decoder,
        recipe.description,
        recipe.licence,
        recipe.credits,
        off_by_default=recipe.further_classes,
        notes=recipe.notes,
    )
    model = Model(card, proto, path)
    gap = (_stream_gap if recipe.network.causal else _window_gap)(model, network, kept)
    if not gap <= TOLERANCE:
        raise ModelError(f"the exported model differs from the torch network by {gap:.2g}, so it was not written")
    return model


def training_weights(model: Model) -> dict[str, torch.Tensor]:
    """The first trained member's weights as torch had them, before any folding."""
    if not model.card.trained_members:
        raise ModelError(f"{model.name} holds only an imported tagger, which cannot be trained: start from `home`")
    prefix = model.card.trained_members[0].prefix + TRAINING_WEIGHTS
    return {
        weights.name.removeprefix(prefix): torch.tensor(numpy_helper.to_array(weights))
        for weights in model.proto.graph.initializer
        if weights.name.startswith(prefix)
    }
