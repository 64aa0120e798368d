"""Convolutions: the ordinary ones, and the one whose kernel differs by frequency and cell."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.training.networks.timeline import Timeline

FEW_BANDS = 8


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int] = (1, 1), bias: bool = True) -> None:
        super().__init__()
        self.stride = stride
        self.layer = nn.Conv2d(inputs, outputs, 3, stride, padding=(0, 1), bias=bias)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        padded, layer = timeline.pad(self, x, 1, self.stride[0]), self.layer
        if x.shape[3] > FEW_BANDS:
            return functional.conv2d(padded, layer.weight, layer.bias, self.stride, (0, 1))
        # torch's kernels work along the last axis, and are slow where that is short.
        turned = padded.mT.contiguous(memory_format=torch.channels_last)
        y = functional.conv2d(turned, layer.weight.mT, layer.bias, self.stride[::-1], (1, 0))
        return y.mT.contiguous(memory_format=torch.channels_last)


class Pointwise(nn.Conv2d):
    """A 1x1 convolution as a matrix product. torch's own takes a slow path on one thread, and changes the layout."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


def _patch_view(x: Tensor, stride: tuple[int, int], dilation: tuple[int, int], cells: int) -> Tensor:
    """(B, T, F, C) as (B, cells, F', T' per cell, 3, 3, C), without a copy."""
    for axis in (0, 1):
        x = x.unfold(axis + 1, 2 * dilation[axis] + 1, stride[axis])[..., :: dilation[axis]]
    return torch.unflatten(x, 1, (cells, -1)).permute(0, 1, 3, 2, 5, 6, 4)


class _Patches(torch.autograd.Function):
    """Autograd's own gradient of `_patch_view` is several times slower than these nine additions."""

    @staticmethod
    def forward(context: Any, x: Tensor, stride: tuple[int, int], dilation: tuple[int, int], cells: int) -> Tensor:
        context.shape, context.layout = x.shape, (stride, dilation, cells)
        return _patch_view(x, stride, dilation, cells).contiguous()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        total = gradient.new_zeros(context.shape)
        patches = _patch_view(total, *context.layout)
        for time in range(3):
            for band in range(3):
                patches[..., time, band, :].add_(gradient[..., time, band, :])
        return total, None, None, None


def mix_kernels(kernels: Tensor, attention: Tensor) -> Tensor:
    """(K, 3, 3, I, O) kernels by (B, cells, F', K) attention: (B, cells, F', 9 I, O)."""
    return torch.unflatten(attention @ kernels.flatten(1), 3, (-1, kernels.shape[-1]))


def convolve_mixed(
    x: Tensor, mixed: Sequence[Tensor], stride: tuple[int, int], dilation: tuple[int, int]
) -> list[Tensor]:
    """Convolves with each of `mixed`: a K-th of the work of convolving with every basis kernel and mixing the results.

    `x` is already padded in time.
    """
    padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, dilation[1], dilation[1]))
    patches: Tensor = _Patches.apply(padded, stride, dilation, mixed[0].shape[1])
    products = patches.flatten(4) @ (torch.cat(list(mixed), dim=4) if len(mixed) > 1 else mixed[0])
    return list(products.transpose(2, 3).flatten(1, 2).contiguous().permute(0, 3, 1, 2).chunk(len(mixed), dim=1))
