"""A recipe's network in figures, without any data."""

from typing import cast

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from streamsed.detection.card_text import table
from streamsed.training.networks.base import parameter_count
from streamsed.training.networks.build import build_network
from streamsed.training.networks.capsules import CapsNet
from streamsed.training.networks.crnn import Crnn
from streamsed.training.networks.settings import BlockSettings
from streamsed.training.recipe import Recipe


def _convolution(block: BlockSettings) -> str:
    parts = [f"{block.static_channels} static"] if block.static_channels else []
    for dilations in dict.fromkeys(block.branches):
        kernels = ",".join(map(str, dilations))
        parts.append(f"{block.branches.count(dilations)} x {block.channels_per_branch} dynamic ({kernels})")
    return " + ".join(parts)


def _crnn_layers(network: Crnn) -> dict[nn.Module, tuple[str, str]]:
    settings = network.settings
    layers: dict[nn.Module, tuple[str, str]] = {network.stem: ("stem", "")} if network.stem else {}
    for number, (layer, block) in enumerate(zip(network.blocks, settings.blocks, strict=True), 1):
        layers[layer] = f"block {number}", _convolution(block)
    ways = "one" if settings.causal else "two"
    return layers | {network.gru: ("GRU", f"{settings.gru_layers} x {settings.gru_units}, {ways}-way")}


def _capsule_layers(network: CapsNet) -> dict[nn.Module, tuple[str, str]]:
    settings, size = network.settings, network.settings.kernel
    layers = {layer: (f"block {number}", f"{size} x {size}") for number, layer in enumerate(network.blocks, 1)}
    return layers | {network.primary: ("primary", f"{settings.primary_capsules} capsules of {settings.primary_size}")}


@torch.no_grad()
def describe(recipe: Recipe) -> str:
    """MACs are those of matrix products and convolutions, with kernels mixed before they are applied."""
    front_end, frames = recipe.front_end, recipe.clip_frames
    network = build_network(recipe, len(recipe.classes)).eval()
    layers = _crnn_layers(network) if isinstance(network, Crnn) else _capsule_layers(cast("CapsNet", network))
    rows = [["layer", "", "output", "parameters", "MMAC"]]
    counter, counted = FlopCounterMode(display=False), [0]

    def note(layer: nn.Module, _: object, output: torch.Tensor | tuple[torch.Tensor, ...]) -> None:
        shape = (output[0] if isinstance(output, tuple) else output).shape[1:]
        counted.append(counter.get_total_flops() // 2)
        figures = f"{parameter_count(layer):,}", f"{(counted[-1] - counted[-2]) / 1e6:,.1f}"
        rows.append([*layers[layer], " x ".join(map(str, shape)), *figures])

    for layer in layers:
        layer.register_forward_hook(note)
    with counter:
        network(torch.zeros(1, front_end.channels, frames, front_end.bands))
    total, macs = parameter_count(network), counter.get_total_flops() // 2
    heads = total - sum(map(parameter_count, layers))
    rows.append(["heads", f"{len(recipe.classes)} classes", "", f"{heads:,}", f"{(macs - counted[-1]) / 1e6:,.1f}"])
    rows.append(["total", f"on {frames * front_end.frame_seconds:g} s", "", f"{total:,}", f"{macs / 1e6:,.1f}"])
    return table(rows)
