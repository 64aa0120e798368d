"""Keeps a model's card true when its thresholds change."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from streamsed.detection.card import Card, DecoderSettings
from streamsed.evaluation.report import METRICS

TUNED_NOTE = "`streamsed tune` has since set thresholds for one place. Figures that no longer hold are left out."
_OF_THRESHOLDS = {*METRICS, "detections"} - {"psds1", "psds2"}


def lasting_notes(card: Card) -> tuple[str, ...]:
    """The card's notes that still hold once it has been fitted and measured anew."""
    return tuple(note for note in card.notes if note != TUNED_NOTE)


def _blank_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    intervals = {name: ends for name, ends in figures.get("intervals", {}).items() if name not in _OF_THRESHOLDS}
    return {**figures, **dict.fromkeys(_OF_THRESHOLDS), "intervals": intervals}


def with_decoder(card: Card, decoder: Mapping[str, DecoderSettings]) -> Card:
    changed = [label for label, settings in decoder.items() if settings != card.decoder[label]]
    if not changed:
        return card
    evaluation = {name: value for name, value in card.evaluation.items() if name != "held_out"}
    if evaluation:
        by_class = dict(evaluation["classes"])
        for label in changed:
            # However often it is tuned, deafness is judged from the threshold at which it was measured.
            by_class[label] = {"measured_threshold": card.decoder[label].threshold} | _blank_figures(
                by_class.get(label, {})
            )
        evaluation = _blank_figures(evaluation) | {"classes": by_class}
    notes = tuple(dict.fromkeys([*card.notes, TUNED_NOTE]))
    return replace(card, decoder={**card.decoder, **decoder}, evaluation=evaluation, notes=notes)
