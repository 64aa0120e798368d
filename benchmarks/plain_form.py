"""The dynamic layers in their usual torch form: each branch alone convolves with every basis kernel, then mixes."""

import types

import torch
from torch.nn import functional

from streamsed.training.networks.pooling import encoders_by_input


def _convolve_then_mix(branch, x, timeline):
    seen = {"input": x, "velocity": (x - x.roll(1, dims=2)).abs()}
    groups = encoders_by_input([branch.attention.pooling]).items()
    encodings = {each: each(each.convolution(seen[name], timeline)) for name, group in groups for each in group}
    attention = branch.attention(x, encodings, timeline).permute(0, 3, 1, 2)[:, :, None]  # (B, kernels, 1, 1, F)
    total = 0
    for dilation, chosen in branch.kernels_by_dilation.items():
        kernels = branch.plain_kernels[chosen].flatten(0, 1)
        every = functional.conv2d(x, kernels, None, branch.stride, dilation, dilation).unflatten(1, (len(chosen), -1))
        total = total + (every * attention[:, chosen]).sum(1)
    return total


def _each_branch(branches, x, timeline):
    return [_convolve_then_mix(branch, x, timeline) for branch in branches]


def make_plain(network):
    """Changes a windowed network in place. It gives the same scores as before."""
    for block in network.blocks:
        block.branches.forward = types.MethodType(_each_branch, block.branches)
        for branch in block.branches:
            branch.plain_kernels = torch.nn.Parameter(branch.kernels.detach().permute(0, 4, 3, 1, 2).contiguous())
            del branch.kernels
    return network
