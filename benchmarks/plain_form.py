"""The dynamic layers as they are usually written in torch: convolve with every basis kernel, then mix the results."""

import types

import torch
from torch.nn import functional

from streamsed.training.networks.dynamic import DynamicBranch


def _convolve_then_mix(branch, x, timeline):
    attention = branch.attention(x, timeline).permute(0, 3, 1, 2)[:, :, None]  # (B, kernels, 1, 1, F)
    total = 0
    for dilation, chosen in branch.kernels_by_dilation.items():
        kernels = branch.plain_kernels[chosen].flatten(0, 1)
        every = functional.conv2d(x, kernels, None, branch.stride, dilation, dilation).unflatten(1, (len(chosen), -1))
        total = total + (every * attention[:, chosen]).sum(1)
    return total


def make_plain(network):
    """Changes a windowed network in place. It gives the same scores as before."""
    for branch in network.modules():
        if isinstance(branch, DynamicBranch):
            branch.plain_kernels = torch.nn.Parameter(branch.kernels.detach().permute(0, 4, 3, 1, 2).contiguous())
            del branch.kernels
            branch.forward = types.MethodType(_convolve_then_mix, branch)
    return network
