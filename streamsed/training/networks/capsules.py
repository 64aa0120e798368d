"""The second paper's capsule network: convolutions, primary capsules, and dynamic routing within each frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.detection.features import FrontEndSettings
from streamsed.training.networks.base import Network, Prediction
from streamsed.training.networks.capsule_settings import CapsuleSettings
from streamsed.training.networks.scaling import Standardiser, contrast_planes
from streamsed.training.networks.timeline import Clip

SQUASH_EPSILON = 1e-7
PRESENT_MARGIN, ABSENT_MARGIN, ABSENT_WEIGHT = 0.9, 0.1, 0.5


def squash(vectors: Tensor, axis: int) -> Tensor:
    squared = vectors.square().sum(axis, keepdim=True)
    return vectors * (squared / ((1 + squared) * (squared + SQUASH_EPSILON).sqrt()))


def route(votes: Tensor, rounds: int, damping: float | None) -> Tensor:
    """(inputs, classes, size, frames) votes to (classes, size, frames) capsules. Frames come last, for speed."""
    logits = torch.zeros_like(votes[:, :, :1])
    capsules = squash(votes.sum(0) / votes.shape[1], 1)  # the first round's shares are all equal
    for _ in range(rounds - 1):
        agreement = (votes * capsules).sum(2, keepdim=True)
        logits = logits + agreement if damping is None else torch.lerp(agreement, logits, damping)
        capsules = squash((logits.softmax(1) * votes).sum(0), 1)
    return capsules


def margin_loss(lengths: Tensor, labels: Tensor, positive_weight: float = 1.0) -> Tensor:
    """Summed over frames, and averaged over clips and capsules. `labels` lacks the capsule for "no event"."""
    no_event = 1 - labels.amax(2, keepdim=True)
    present = torch.cat([labels * positive_weight, no_event], 2) * (PRESENT_MARGIN - lengths).relu().square()
    absent = (1 - torch.cat([labels, no_event], 2)) * (lengths - ABSENT_MARGIN).relu().square()
    return (present + ABSENT_WEIGHT * absent).sum(1).mean()


class SameConvolution(nn.Conv2d):
    """An even kernel has its extra frame and band after the centre."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size, padding=(size - 1) // 2)
        nn.init.xavier_uniform_(self.weight)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input if self.kernel_size[0] % 2 else functional.pad(input, (0, 1, 0, 1)))


class CapsuleBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, pool: tuple[int, int], settings: CapsuleSettings) -> None:
        super().__init__()
        self.pool = pool
        self.convolution = SameConvolution(inputs, outputs, settings.kernel)
        self.dropout = nn.Dropout(settings.dropout)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=settings.norm_momentum)

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(self.norm(self.dropout(self.convolution(x).relu_())), self.pool, ceil_mode=True)


class CapsNet(Network):
    def __init__(self, settings: CapsuleSettings, front_end: FrontEndSettings, classes: int) -> None:
        super().__init__()
        self.settings, self.classes = settings, classes
        self.standardiser = Standardiser(front_end) if settings.scaling == "zscore" else None
        channels, self.bands_left = front_end.channels * (1 if self.standardiser else 2), front_end.bands
        self.blocks = nn.Sequential()
        for outputs, pool in zip(settings.channels, settings.pools, strict=True):
            self.blocks.append(CapsuleBlock(channels, outputs, pool, settings))
            channels, self.bands_left = outputs, -(-self.bands_left // pool[1])
        count, size = settings.primary_capsules, settings.primary_size
        self.primary = SameConvolution(channels, count * size, settings.primary_kernel)
        self.dropout = nn.Dropout(settings.dropout)
        self.primary_norm = nn.BatchNorm1d(size, eps=1e-3, momentum=settings.norm_momentum)
        self.vote_head = nn.Parameter(torch.empty(classes + 1, self.bands_left * count, settings.class_size, size))
        nn.init.xavier_uniform_(self.vote_head)

    def vote_matrices(self) -> Tensor:
        """(primary capsules, classes + 1 times their size, primary size)."""
        return self.vote_head.transpose(0, 1).flatten(1, 2)

    def forward(self, features: Tensor, stream_memory: None = None) -> Prediction:
        settings = self.settings
        x = self.standardiser(features) if self.standardiser else contrast_planes(features, Clip())
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.mixed_precision and self.training):
            x = self.blocks(x.contiguous(memory_format=torch.channels_last))
            primary = self.dropout(self.primary(x))
        primary = primary.float().permute(3, 1, 0, 2).reshape(-1, settings.primary_size, len(x) * x.shape[2])
        votes = self.vote_matrices() @ self.primary_norm(squash(primary, 1))
        capsules = route(votes.unflatten(1, (-1, settings.class_size)), settings.rounds, settings.damping)
        lengths = torch.linalg.vector_norm(capsules, dim=1).T.unflatten(0, (len(x), -1))
        scores = lengths[..., :-1]
        embedding = x.permute(0, 2, 3, 1).flatten(2).float()
        return Prediction(scores.logit(SQUASH_EPSILON), embedding, weak=scores.amax(1), lengths=lengths)

    def loss(self, features: Tensor, labels: Tensor, positive_weight: float = 1.0) -> Tensor:
        kernels = [layer.weight for layer in self.blocks.modules() if isinstance(layer, SameConvolution)]
        penalty = self.settings.kernel_penalty * torch.stack([kernel.square().sum() for kernel in kernels]).sum()
        return margin_loss(self(features).lengths, labels, positive_weight) + penalty
