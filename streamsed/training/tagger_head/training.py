"""Trains the head on shards of examples, and writes it as a graph that takes the tagger's outputs."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from streamsed.importing.names import outputs_by_label
from streamsed.onnx_nodes import IR_VERSION, OPSET
from streamsed.training.tagger_head.examples import CLASSES, PARTS
from streamsed.training.tagger_head.network import FEATURE_STEP, INPUTS, Head

BATCH, RATE, WEIGHT_DECAY = 128, 2e-3, 0.2
POSITIVE_WEIGHT, OTHER_WEIGHT, FRAME_WEIGHT = 2.0, 0.3, 3.0
LOG_STEPS = 2000
log = logging.getLogger(__name__)


def _loaded(shards: Sequence[Path]) -> list[Tensor]:
    """Filled in place, as they are too large to hold twice."""
    with np.load(shards[0]) as first:
        parts = [np.empty((len(shards), *first[name].shape), first[name].dtype) for name in PARTS]
    for number, path in enumerate(shards):
        with np.load(path) as shard:
            for part, name in zip(parts, PARTS, strict=True):
                part[number] = shard[name]
    return [torch.from_numpy(part).flatten(0, 1) for part in parts]


def train_head(shards: Sequence[Path], steps: int, bfloat16: bool) -> Head:
    torch.manual_seed(0)
    features, present, known, packed = _loaded(shards)
    head, weights = Head(present.shape[1]), torch.ones(present.shape[1])
    weights[len(CLASSES) :] = OTHER_WEIGHT
    head.fit_scales(features[:: len(features) // 4000 + 1] * FEATURE_STEP)
    optimiser = torch.optim.AdamW(head.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        chosen = torch.randint(len(features), (BATCH,))
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            *presences, frames = head(
                head.split(features[chosen].to(torch.bfloat16 if bfloat16 else torch.float32) * FEATURE_STEP)
            )
        truth, counted = present[chosen].float(), known[chosen] * weights / BATCH / len(presences)
        positive = torch.tensor(POSITIVE_WEIGHT)
        loss = sum(
            cross_entropy(each.float(), truth, counted, reduction="sum", pos_weight=positive) for each in presences
        )
        on = torch.from_numpy(np.unpackbits(packed[chosen].numpy(), axis=2)).float()
        sounding = on.any(2)
        loss = loss + FRAME_WEIGHT * cross_entropy(frames.mT[sounding].float(), on[sounding])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % LOG_STEPS == 0:
            log.info("step %d  loss %.3f", step, loss.item())
    return head.eval()


class _WithTagger(nn.Module):
    """Frame scores: the geometric mean of the head's presence and the tagger's own score, times being on."""

    def __init__(self, head: Head, names: Sequence[str], head_share: float) -> None:
        super().__init__()
        outputs = [outputs_by_label(names)[label] for label in CLASSES]
        self._head, self._share = head, head_share
        self._outputs = nn.Buffer(torch.tensor([np.resize(own, max(map(len, outputs))).tolist() for own in outputs]))

    def forward(self, scores: Tensor, *inputs: Tensor) -> Tensor:
        parts = [
            each.reshape(-1, kept, bands // kept, channels).mean(2).reshape(-1, steps, kept * channels)
            for each, (steps, bands, channels, kept) in zip(inputs, INPUTS.values(), strict=True)
        ]
        by_embedding, by_all, on = (each[..., : len(CLASSES)] for each in self._head(parts))
        own = scores[:, 0].index_select(1, self._outputs.flatten()).unflatten(1, self._outputs.shape).amax(2)
        present = ((by_embedding + 3 * by_all) / 4).sigmoid() ** self._share * own ** (1 - self._share)
        frames: Tensor = present[:, None] * on.sigmoid()
        return frames


def head_graph(head: Head, names: Sequence[str], head_share: float) -> onnx.ModelProto:
    """For a tagger whose outputs have these `names`."""
    shapes = [
        (1, len(names)),
        *((steps, bands, channels)[-3 + (bands == 1) :] for steps, bands, channels, _ in INPUTS.values()),
    ]
    batch = {0: torch.export.Dim("batch")}
    program = torch.onnx.export(
        _WithTagger(head, names, head_share).eval(),
        tuple(torch.rand(2, *shape) for shape in shapes),
        input_names=["scores", *INPUTS],
        output_names=["frame_scores"],
        dynamic_shapes=(batch, (batch,) * len(INPUTS)),
        opset_version=OPSET,
        verbose=False,
    )
    assert program
    proto: onnx.ModelProto = program.model_proto
    proto.ir_version = IR_VERSION
    graph = proto.graph
    # The exporter's notes name the files of the machine that it ran on.
    for each in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        each.ClearField("metadata_props")
    return proto
