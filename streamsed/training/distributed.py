"""The processes that train one network together: those that torchrun started, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from streamsed.errors import SettingsError

LONGEST_WAIT = timedelta(hours=6)  # the others wait while the first reads the data or validates


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The first process validates, and writes every file."""
        return self.rank == 0

    @property
    def has_bfloat16(self) -> bool:
        """In hardware. Where it is emulated, it is far slower than float32."""
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return bool(torch.cpu._is_avx512_bf16_supported())

    def share_of(self, batch_size: int) -> int:
        if batch_size % self.size:
            raise SettingsError(
                f"a batch of {batch_size} does not divide among {self.size} processes: change one of them"
            )
        return batch_size // self.size

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """So that a cache is filled once."""
        if not self.is_leader:
            self.any(False)
        yield
        if self.is_leader:
            self.any(False)

    def any(self, flag: bool) -> bool:
        if self.size == 1:
            return flag
        votes = torch.tensor(float(flag), device=self.device)
        distributed.all_reduce(votes)
        return bool(votes)

    def average_gradients(self, network: nn.Module) -> None:
        if self.size == 1:
            return
        gradients = [weights.grad for weights in network.parameters() if weights.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        for gradient, total in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(total.view(gradient.shape) / self.size)


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield ProcessGroup(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
