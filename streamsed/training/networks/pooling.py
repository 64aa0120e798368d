"""Temporal attention pooling (Nam and Park)."""

from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.networks.convolution import Convolution, Pointwise
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.networks.timeline import Timeline


def hidden_channels(inputs: int) -> int:
    return max(inputs // 4, 4)


class Encoder(nn.Module):
    """Its convolution is run by `encode`, together with those of the block's other encoders."""

    def __init__(self, channels: int, stride: tuple[int, int]) -> None:
        super().__init__()
        hidden = hidden_channels(channels)
        self.convolution = Convolution(channels, hidden, stride)
        self.norm = nn.BatchNorm2d(hidden)
        self.expand = Pointwise(hidden, channels)

    def forward(self, convolved: Tensor) -> Tensor:
        y: Tensor = self.expand(self.norm(convolved).relu_())
        return y


Encodings = Mapping[Encoder, Tensor]


class TemporalPooling(nn.Module):
    """TAP; with the mean as its only term, FDY's pooling. In a strided block it works on the output's grid."""

    def __init__(self, channels: int, stride: tuple[int, int], settings: NetworkSettings) -> None:
        super().__init__()
        self.stride = stride
        self.with_mean = "mean" in settings.pooling_terms
        self.terms: dict[str, Encoder] = {
            term: Encoder(channels, stride) for term in ("time", "velocity") if term in settings.pooling_terms
        }
        self.attention = nn.ModuleDict(self.terms)
        self.saliency = Encoder(channels, stride) if self.terms and settings.saliency else None

    def forward(self, x: Tensor, encodings: Encodings, timeline: Timeline) -> Tensor:
        on_grid = x[:, :, :: self.stride[0], :: self.stride[1]]
        values = encodings[self.saliency].sigmoid() if self.saliency else on_grid
        pooled = [timeline.pool(self, on_grid)] if self.with_mean else []
        pooled += [timeline.pool(encoder, values, encodings[encoder]) for encoder in self.terms.values()]
        return torch.stack(pooled).sum(0)


def encoders_by_input(poolings: Sequence[TemporalPooling]) -> dict[str, list[Encoder]]:
    """Those that see the block's "input", and those that see its "velocity"."""
    groups = {
        "input": [encoder for each in poolings for encoder in (each.saliency, each.terms.get("time")) if encoder],
        "velocity": [each.terms["velocity"] for each in poolings if "velocity" in each.terms],
    }
    return {name: encoders for name, encoders in groups.items() if encoders}


def encode(poolings: Sequence[TemporalPooling], x: Tensor, timeline: Timeline) -> Encodings:
    """Two wide convolutions for a block are much quicker than three narrow ones for each branch."""
    encodings = {}
    for name, encoders in encoders_by_input(poolings).items():
        seen = x if name == "input" else (x - timeline.previous((poolings[0], name), x)).abs()
        layers, stride = [each.convolution.layer for each in encoders], poolings[0].stride
        kernel, bias = (
            torch.cat([each.weight for each in layers]),
            torch.cat([cast("Tensor", each.bias) for each in layers]),
        )
        wide = functional.conv2d(timeline.pad(layers[0], seen, 1, stride[0]), kernel, bias, stride, (0, 1))
        for encoder, own in zip(encoders, wide.chunk(len(encoders), dim=1), strict=True):
            encodings[encoder] = encoder(own.contiguous(memory_format=torch.channels_last))
    return encodings
