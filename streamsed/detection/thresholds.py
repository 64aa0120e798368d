"""Lays a stream's choice of labels and thresholds over the model's own."""

import difflib
from dataclasses import replace

from streamsed.detection.card import Card, DecoderSettings
from streamsed.detection.options import StreamOptions
from streamsed.errors import SettingsError


def spelling(label: str) -> str:
    """The same for all the ways in which a label may be typed."""
    return str(label).strip().casefold().replace(" ", "_")


def _known(label: str, card: Card) -> str:
    spelt, key = {spelling(name): name for name in card.classes}, spelling(label)
    if label in card.classes or key in spelt:
        return label if label in card.classes else spelt[key]
    close = difflib.get_close_matches(key, spelt, n=1)
    remedy = f"did you mean {spelt[close[0]]}?" if close else f"choose from {', '.join(card.classes)}"
    raise SettingsError(f"the model {card.name} has no label {label!r}: {remedy}")


def with_threshold(settings: DecoderSettings, threshold: float) -> DecoderSettings:
    """The early threshold keeps its place between the threshold and 1. One that was tuned lower is raised to it."""
    headroom = (1 - settings.early_threshold) / max(1e-6, 1 - settings.threshold)
    return replace(settings, threshold=threshold, early_threshold=max(threshold, 1 - headroom * (1 - threshold)))


def decoder_settings(card: Card, options: StreamOptions) -> dict[str, DecoderSettings]:
    """For each label that the stream reports, in the model's order."""
    chosen = set(card.on_by_default if options.labels is None else (_known(label, card) for label in options.labels))
    if not chosen:
        raise SettingsError(f"no label was chosen: name some of {', '.join(card.classes)}")
    overrides = {} if options.threshold is None else dict.fromkeys(card.classes, options.threshold)
    overrides |= {_known(label, card): threshold for label, threshold in options.thresholds.items()}
    for label in (_known(label, card) for label in options.thresholds):
        if label in card.off_by_default and label not in chosen:
            raise SettingsError(f"{label} has a threshold, but it is off by default: name it among the labels too")
    for threshold in overrides.values():
        if not 0 <= threshold <= 1:
            raise SettingsError(f"a threshold must be from 0 to 1, not {threshold:g}")
    return {
        label: with_threshold(card.decoder[label], overrides[label]) if label in overrides else card.decoder[label]
        for label in card.classes
        if label in chosen
    }
