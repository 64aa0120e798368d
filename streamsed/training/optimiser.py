"""Optimisers, and how their rate changes over a run."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from streamsed.training.networks.base import Network
from streamsed.training.recipe import OptimiserSettings

SMALLEST_MATRIX_SIDE = 16
MOMENTUM = 0.95
LAST_CYCLE_RATE, LAST_CYCLE_RISE = 0.12, 0.05  # shares of the rate, and of the cycle
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., "Muon", 2024
ADAM_UPDATE_SIZE = 0.2  # updates are scaled to Adam's usual size, so that one rate serves both


def _as_matrices(weights: Tensor) -> Tensor:
    """Basis kernels are one matrix each; any other weight is a single matrix."""
    return weights.flatten(1, 3) if weights.dim() == 5 else weights.flatten(1)[None]


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum. torch's own takes 2-D weights alone, and always in bfloat16."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, precision: torch.dtype) -> None:
        self._precision = precision
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is None:
                    continue
                momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
                momentum.lerp_(weights.grad, 1 - MOMENTUM)
                update = _orthogonalised(_as_matrices(weights.grad.lerp(momentum, MOMENTUM)).to(self._precision))
                size = ADAM_UPDATE_SIZE * math.sqrt(max(update.shape[1:]))
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(update.reshape(weights.shape), alpha=group["lr"] * size)


def make_optimisers(network: Network, settings: OptimiserSettings) -> list[torch.optim.Optimizer]:
    if settings.kind == "adam":
        return [torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay)]
    if settings.kind == "adadelta":
        return [torch.optim.Adadelta(network.parameters(), rho=0.95, eps=1e-6, weight_decay=settings.weight_decay)]
    matrices: list[Tensor] = []
    rest: list[Tensor] = []
    for name, weights in network.named_parameters():
        wide = weights.dim() > 1 and min(_as_matrices(weights).shape[1:]) >= SMALLEST_MATRIX_SIDE
        (matrices if wide and "_head" not in name else rest).append(weights)
    adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.0, foreach=True)
    precision = torch.bfloat16 if network.mixed_precision else torch.float32
    return [adam, Muon(matrices, settings.weight_decay, precision)] if matrices else [adam]


def ramp(step: int, length: float) -> float:
    """The mean teacher's rise from nearly 0 to 1 (Tarvainen and Valpola, 2017)."""
    return math.exp(-5 * (1 - step / length) ** 2) if step < length else 1.0


def rate_at(step: int, steps: int, settings: OptimiserSettings, steps_per_epoch: int | None = None) -> float:
    main = settings.main_steps(steps)
    if step >= main:
        progress = (step + 1 - main) / (steps + 1 - main)
        return settings.rate * LAST_CYCLE_RATE * min(progress / LAST_CYCLE_RISE, (1 - progress) / (1 - LAST_CYCLE_RISE))
    warmup, steps = settings.warmup_steps, main
    rising = ramp(step, settings.ramp_share * steps) if warmup is None else (step + 1) / (warmup + 1)
    falling = (steps - step) / max(1.0, settings.decay_share * steps)
    epochs = step // steps_per_epoch if steps_per_epoch else 0
    return settings.rate * min(1.0, rising, falling) * settings.epoch_decay**epochs
