"""What a stream detects, and with what. It never changes: a running stream is given a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property

from streamsed.detection.embedding_space import EmbeddingSpace
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.service.settings import Rule


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model that is ready to run, and to embed its events if it can."""

    engine: Engine
    space: EmbeddingSpace | None
    run: RunOptions

    @classmethod
    def of(cls, model: Model, run: RunOptions) -> "LoadedModel":
        space = EmbeddingSpace.of(model)
        return cls(Engine(model, run, embed=frozenset([space.member] if space else [])), space, run)

    @property
    def channels(self) -> int:
        return max(member.front_end.channels for member in self.engine.model.card.members)


@dataclass(frozen=True)
class StreamSetup:
    model: LoadedModel
    options: StreamOptions
    rules: Mapping[str, Rule] = field(default_factory=dict)
    zone: tzinfo | None = None  # of quiet hours; None is the machine's
    muted: frozenset[str] = frozenset()
    enabled: bool = True

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """Of the labels that the stream reports."""
        decoder = decoder_settings(self.model.engine.model.card, self.options)
        return {label: each.threshold for label, each in decoder.items()}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.thresholds)

    @cached_property
    def masking_labels(self) -> frozenset[str]:
        return frozenset(label for rule in self.rules.values() for label in rule.not_while)

    @cached_property
    def scored(self) -> StreamOptions:
        """With the labels that only a rule listens for."""
        return replace(self.options, labels=sorted({*self.labels, *self.masking_labels}))

    def needs_new_run(self, running: "StreamSetup") -> bool:
        """Thresholds and rules can change under a running network. Nothing else can."""
        return (self.model, self.labels, self.scored.labels, self.options.calibration_db) != (
            running.model,
            running.labels,
            running.scored.labels,
            running.options.calibration_db,
        )
