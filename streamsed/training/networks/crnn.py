"""The convolutional recurrent network: blocks, a GRU and its heads, windowed or causal."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamsed.detection.features import FrontEndSettings
from streamsed.errors import SettingsError
from streamsed.training.networks.base import Network, Prediction
from streamsed.training.networks.convolution import Convolution, Pointwise
from streamsed.training.networks.dynamic import DynamicBranch, DynamicBranches
from streamsed.training.networks.scaling import contrast_planes, minmax_plane
from streamsed.training.networks.settings import BlockSettings, NetworkSettings
from streamsed.training.networks.timeline import Clip, StreamMemory, Timeline

ATTENTION_FLOOR = 1e-7
PROJECTED_UNITS = 256


class ConvBlock(nn.Module):
    def __init__(self, inputs: int, block: BlockSettings, settings: NetworkSettings) -> None:
        super().__init__()
        self.pool = block.pool
        static = block.static_channels
        self.static = Convolution(inputs, static, block.stride, bias=not block.branches) if static else None
        self.branches = DynamicBranches(DynamicBranch(inputs, block, branch, settings) for branch in block.branches)
        self.norm = nn.BatchNorm2d(block.channels, eps=1e-3, momentum=settings.norm_momentum)
        self.gate = Pointwise(block.channels, block.channels) if settings.activation == "gate" else None
        self.dropout = nn.Dropout(settings.block_dropout)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        parts = ([self.static(x, timeline)] if self.static else []) + self.branches(x, timeline)
        y = self.norm(torch.cat(parts, dim=1) if len(parts) > 1 else parts[0])
        x = self.dropout(y * self.gate(y).sigmoid() if self.gate else y.relu_())
        return x if self.pool == (1, 1) else functional.avg_pool2d(x, self.pool)


class Crnn(Network):
    def __init__(self, settings: NetworkSettings, front_end: FrontEndSettings, classes: int) -> None:
        super().__init__()
        self.settings = settings
        self.classes = classes
        channels, bands = front_end.channels * (2 if settings.scaling == "contrast" else 1), front_end.bands
        self.stem = Convolution(channels, settings.stem_channels) if settings.stem_channels else None
        channels = settings.stem_channels or channels
        self.blocks, sizes = nn.ModuleList(), []
        for block in settings.blocks:
            self.blocks.append(ConvBlock(channels, block, settings))
            channels, bands = block.channels, -(-bands // block.stride[1]) // block.pool[1]
            sizes.append(channels * bands)
        if not bands:
            raise SettingsError(f"the blocks pool all {front_end.bands} bands away: pool less, or use more mels")
        units, causal, scores = settings.gru_units, settings.causal, settings.scores_per_step * classes
        self.gru = nn.GRU(channels * bands, units, settings.gru_layers, batch_first=True, bidirectional=not causal)
        self.dropout = nn.Dropout(settings.head_dropout)
        if causal:
            self.early_head = nn.Linear(units, scores)
            self.late = nn.Conv2d(units, causal.late_units, (causal.lookahead_steps + 1, 1))
            self.strong_head = nn.Linear(causal.late_units, scores)
        else:
            self.strong_head = nn.Linear(2 * units, scores)
            self.attention_head = nn.Linear(2 * units, scores)
        if hidden := settings.projector_units:
            embedded = sum(sizes[-settings.embedded_blocks :]) + units * (1 if causal else 2)
            self.embedding_head = nn.Sequential(
                nn.Linear(embedded, hidden), nn.ReLU(), nn.Linear(hidden, PROJECTED_UNITS)
            )

    def mix_evenly(self, evenly: bool) -> None:
        self.evenly_mixed = evenly
        for layer in self.modules():
            if isinstance(layer, DynamicBranches):
                layer.evenly_mixed = evenly

    def forward(self, features: Tensor, stream_memory: StreamMemory | None = None) -> Prediction:
        """(B, channels, frames, bands) log spectra. A causal network takes whole cells, and starts cold by default."""
        causal = self.settings.causal
        with torch.autocast(features.device.type, torch.bfloat16, enabled=self.mixed_precision and self.training):
            if not causal:
                return self._windowed_heads(self._convolve(features, Clip()))
            stream_memory = stream_memory or StreamMemory(causal)
            stream_memory.cells = features.shape[2] // self.settings.cell_frames
            return self._causal_heads(self._convolve(features, stream_memory), stream_memory)

    def _convolve(self, features: Tensor, timeline: Timeline) -> list[Tensor]:
        """What the blocks of the embedding give, each as (B, steps, units). The last is the GRU's input."""
        x = contrast_planes(features, timeline) if self.settings.scaling == "contrast" else minmax_plane(features)
        x = x.contiguous(memory_format=torch.channels_last)
        maps = [self.stem(x, timeline) if self.stem else x]
        for block in self.blocks:
            maps.append(block(maps[-1], timeline))
        return [x.permute(0, 2, 3, 1).flatten(2).float() for x in maps[-self.settings.embedded_blocks :]]

    def _recur(self, x: Tensor, hidden: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """cuDNN may take float16 under autocast, in which the gradients of a large batch vanish."""
        with torch.autocast("cuda", enabled=False):
            states, last = self.gru(x, hidden)
        return states, last

    def _frames(self, head: nn.Linear, x: Tensor) -> Tensor:
        logits: Tensor = head(x)
        return logits.float().reshape(len(x), -1, self.classes)

    def _windowed_heads(self, convolved: list[Tensor]) -> Prediction:
        states = self.dropout(self._recur(convolved[-1])[0])
        strong = self._frames(self.strong_head, states)
        attention = self._frames(self.attention_head, states).softmax(2).clamp(min=ATTENTION_FLOOR)
        weak = (strong.sigmoid() * attention).sum(1) / attention.sum(1)
        return Prediction(strong, torch.cat([*convolved, states], dim=2), weak=weak.clamp(max=1))

    def _causal_heads(self, convolved: list[Tensor], stream_memory: StreamMemory) -> Prediction:
        hidden = stream_memory.memory.get(self.gru)
        present, hidden = self._recur(convolved[-1], None if hidden is None else hidden.transpose(0, 1).contiguous())
        stream_memory.memory[self.gru] = hidden.transpose(0, 1).detach()
        present = self.dropout(present)
        ahead = stream_memory.settings.lookahead_steps
        recent = stream_memory.with_past(self.late, present.transpose(1, 2)[..., None], ahead)[..., 0].transpose(1, 2)
        # As a matrix product: torch's convolution takes three times as long on a single band.
        seen = torch.cat([recent[:, step : step + present.shape[1]] for step in range(ahead + 1)], dim=2)
        late = functional.linear(seen, self.late.weight[..., 0].mT.flatten(1), self.late.bias).relu()
        strong, early = self._frames(self.strong_head, late), self._frames(self.early_head, present)
        return Prediction(strong, torch.cat([*convolved, present], dim=2), early=early)
