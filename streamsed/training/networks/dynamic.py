"""Frequency-dynamic convolution (Nam and Park)."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.networks.convolution import convolve_mixed, mix_kernels
from streamsed.training.networks.pooling import Encodings, TemporalPooling, encode, hidden_channels
from streamsed.training.networks.settings import BASIS_KERNELS, BlockSettings, Dilations, NetworkSettings
from streamsed.training.networks.timeline import Timeline


class KernelAttention(nn.Module):
    def __init__(self, channels: int, stride: tuple[int, int], settings: NetworkSettings) -> None:
        super().__init__()
        hidden = hidden_channels(channels)
        self.temperature = settings.temperature
        self.pooling = TemporalPooling(channels, stride, settings)
        self.squeeze = nn.Conv2d(channels, hidden, (1, 3), padding=(0, 1), bias=False)
        self.norm = nn.BatchNorm2d(hidden)
        self.choose = nn.Conv2d(hidden, BASIS_KERNELS, 1)
        for layer in (self.squeeze, self.choose):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, encodings: Encodings, timeline: Timeline) -> Tensor:
        """The share of each basis kernel: (B, cells, F', kernels)."""
        logits: Tensor = self.choose(self.norm(self.squeeze(self.pooling(x, encodings, timeline))).relu())
        return (logits / self.temperature).softmax(1).permute(0, 2, 3, 1)


class DynamicBranch(nn.Module):
    def __init__(self, inputs: int, block: BlockSettings, dilations: Dilations, settings: NetworkSettings) -> None:
        super().__init__()
        self.stride = block.stride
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


class DynamicBranches(nn.ModuleList):
    """A block's branches. Kernels of one dilation see the same patches, which are gathered once for them all."""

    evenly_mixed = False  # ordinary convolutions, for the first part of a run: they train much faster

    def each(self) -> list[DynamicBranch]:
        return cast("list[DynamicBranch]", list(self))

    def forward(self, x: Tensor, timeline: Timeline) -> list[Tensor]:
        branches = self.each()
        attention = {}
        if not self.evenly_mixed:
            encodings = encode([branch.attention.pooling for branch in branches], x, timeline)
            attention = {branch: branch.attention(x, encodings, timeline) for branch in branches}
        outputs: dict[DynamicBranch, Tensor] = {}
        for dilation in sorted({dilation for branch in branches for dilation in branch.kernels_by_dilation}):
            stride = branches[0].stride
            chosen = {
                each: each.kernels_by_dilation[dilation] for each in branches if dilation in each.kernels_by_dilation
            }
            padded = timeline.pad((self, dilation), x, dilation[0], stride[0])
            if self.evenly_mixed:
                means = (each.kernels[own].sum(0).permute(3, 2, 0, 1) / BASIS_KERNELS for each, own in chosen.items())
                parts = [
                    functional.conv2d(padded, kernel, None, stride, (0, dilation[1]), dilation) for kernel in means
                ]
            else:
                mixed = [mix_kernels(each.kernels[own], attention[each][..., own]) for each, own in chosen.items()]
                parts = convolve_mixed(padded, mixed, stride, dilation)
            for branch, part in zip(chosen, parts, strict=True):
                outputs[branch] = outputs[branch] + part if branch in outputs else part
        return [outputs[branch] for branch in branches]
