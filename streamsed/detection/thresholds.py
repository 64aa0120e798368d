"""Lays a stream's choice of labels and thresholds over the model's own."""

from dataclasses import replace

from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.options import StreamOptions
from streamsed.errors import SettingsError
from streamsed.label_names import find_label, suggestion


def _known(label: str, card: Card) -> str:
    if known := find_label(label, card.decoder):
        return known
    raise SettingsError(f"the model {card.name} has no label {label!r}: {suggestion(label, card.classes)}")


def with_odds(score: float, factor: float) -> float:
    """The score whose odds are `factor` times as high."""
    return score * factor / (score * factor + 1 - score)


def with_threshold(settings: DecoderSettings, threshold: float) -> DecoderSettings:
    """The early threshold's odds move by the same factor, so that a lower threshold never finds less."""
    own, early = min(max(settings.threshold, 1e-6), 1 - 1e-6), settings.early_threshold
    if 0 < early < 1 and threshold != settings.threshold:
        early = with_odds(threshold, early / (1 - early) * (1 - own) / own)
    return replace(settings, threshold=threshold, early_threshold=early)


def decoder_settings(card: Card, options: StreamOptions) -> dict[str, DecoderSettings]:
    """For each label that the stream reports, in the model's order."""
    chosen = set(card.on_by_default if options.labels is None else (_known(label, card) for label in options.labels))
    if not chosen:
        raise SettingsError(f"no label was chosen: name some, such as {', '.join(card.on_by_default[:3])}")
    overrides = options.thresholds_by_class(card.classes, lambda label: _known(label, card))
    for label in (_known(label, card) for label in options.thresholds):
        if label in card.off_by_default and label not in chosen:
            raise SettingsError(f"{label} has a threshold, but it is off by default: name it among the labels too")
    return {
        label: with_threshold(card.decoder[label], overrides[label]) if label in overrides else card.decoder[label]
        for label in card.classes
        if label in chosen
    }
