"""What the training loop and the exporter need from any network."""

from typing import NamedTuple

from torch import Tensor, nn


class Prediction(NamedTuple):
    """A causal network's `strong` is about the frames one look-ahead ago, and its `early` about the present ones."""

    strong: Tensor  # (B, score frames, classes) logits
    embedding: Tensor  # (B, steps, units)
    weak: Tensor | None = None  # (B, classes) probabilities; windowed alone
    early: Tensor | None = None  # logits like `strong`; causal alone
    lengths: Tensor | None = None  # (B, score frames, classes + 1) of capsules, the last of which means "no event"


class Network(nn.Module):
    """Takes (B, channels, frames, bands) log spectra, with a StreamMemory if it is causal, and gives a Prediction."""

    mixed_precision = False  # whether it trains in bfloat16
    evenly_mixed = False

    def mix_evenly(self, evenly: bool) -> None:
        """Switches kernel attention off, in a network that has any."""


def parameter_count(layer: nn.Module) -> int:
    return sum(weights.numel() for weights in layer.parameters())
