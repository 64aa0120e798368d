"""Frequency-dynamic convolution and temporal attention pooling (Nam and Park)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.networks.convolution import Convolution, convolve_mixed
from streamsed.training.networks.settings import BASIS_KERNELS, BlockSettings, Dilations, NetworkSettings
from streamsed.training.networks.timeline import Timeline


def _hidden_channels(inputs: int) -> int:
    return max(inputs // 4, 4)


class Encoder(nn.Module):
    def __init__(self, channels: int, stride: tuple[int, int]) -> None:
        super().__init__()
        hidden = _hidden_channels(channels)
        self.convolution = Convolution(channels, hidden, stride)
        self.norm = nn.BatchNorm2d(hidden)
        self.expand = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        y: Tensor = self.expand(self.norm(self.convolution(x, timeline)).relu_())
        return y


class TemporalPooling(nn.Module):
    """TAP; with the mean as its only term, FDY's pooling. In a strided block it works on the output's grid."""

    def __init__(self, channels: int, stride: tuple[int, int], settings: NetworkSettings) -> None:
        super().__init__()
        self.stride = stride
        self.with_mean = "mean" in settings.pooling_terms
        attended = [term for term in ("time", "velocity") if term in settings.pooling_terms]
        self.attention = nn.ModuleDict({term: Encoder(channels, stride) for term in attended})
        self.saliency = Encoder(channels, stride) if attended and settings.saliency else None

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        on_grid = x[:, :, :: self.stride[0], :: self.stride[1]]
        values = self.saliency(x, timeline).sigmoid() if self.saliency else on_grid
        terms = [timeline.pool((self, "mean"), on_grid)] if self.with_mean else []
        for term, encoder in self.attention.items():
            seen = x if term == "time" else (x - timeline.previous(self, x)).abs()
            terms.append(timeline.pool((self, term), values, encoder(seen, timeline)))
        return torch.stack(terms).sum(0)


class KernelAttention(nn.Module):
    def __init__(self, channels: int, stride: tuple[int, int], settings: NetworkSettings) -> None:
        super().__init__()
        hidden = _hidden_channels(channels)
        self.temperature = settings.temperature
        self.pooling = TemporalPooling(channels, stride, settings)
        self.squeeze = nn.Conv2d(channels, hidden, (1, 3), padding=(0, 1), bias=False)
        self.norm = nn.BatchNorm2d(hidden)
        self.choose = nn.Conv2d(hidden, BASIS_KERNELS, 1)
        for layer in (self.squeeze, self.choose):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        """The share of each basis kernel: (B, cells, F', kernels)."""
        logits: Tensor = self.choose(self.norm(self.squeeze(self.pooling(x, timeline))).relu())
        return (logits / self.temperature).softmax(1).permute(0, 2, 3, 1)


class DynamicBranch(nn.Module):
    def __init__(self, inputs: int, block: BlockSettings, dilations: Dilations, settings: NetworkSettings) -> None:
        super().__init__()
        self.stride = block.stride
        self.evenly_mixed = False  # an ordinary convolution, for the first part of a run: it trains twice as fast
        self.attention = KernelAttention(inputs, block.stride, settings)
        self.kernels = nn.Parameter(torch.empty(BASIS_KERNELS, 3, 3, inputs, block.channels_per_branch))
        scale = 1 / math.sqrt(9 * inputs)
        if block.channels_per_branch == block.channels:
            nn.init.normal_(self.kernels, std=math.sqrt(2) * scale)
        else:
            nn.init.uniform_(self.kernels, -scale, scale)
        # Only kernels of equal dilation can be mixed into one.
        self.kernels_by_dilation = {
            (dilation if settings.dilate_time else 1, dilation): [k for k, d in enumerate(dilations) if d == dilation]
            for dilation in sorted(set(dilations))
        }

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        attention = None if self.evenly_mixed else self.attention(x, timeline)
        parts = []
        for dilation, chosen in self.kernels_by_dilation.items():
            padded = timeline.pad((self, dilation), x, dilation[0], self.stride[0])
            kernels = self.kernels[chosen]
            if attention is None:
                kernel = kernels.sum(0).permute(3, 2, 0, 1) / BASIS_KERNELS
                parts.append(functional.conv2d(padded, kernel, None, self.stride, (0, dilation[1]), dilation))
            else:
                parts.append(convolve_mixed(padded, kernels, attention[..., chosen], self.stride, dilation))
        return sum(parts[1:], parts[0])
