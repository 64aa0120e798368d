"""Checks the settings against the models, and makes the streams."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

from streamsed.detection.card import Card
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import SettingsError
from streamsed.label_names import spelling, suggestion
from streamsed.service.inputs import Input, blaming, located
from streamsed.service.settings import Settings
from streamsed.service.streams.stream import LiveStream

Value = TypeVar("Value")


@dataclass(frozen=True)
class Plan:
    """The settings file, with the flags laid over it."""

    settings: Settings
    file: Path | None
    inputs: Sequence[Input]
    run: RunOptions
    model_flag: str | None = None
    with_flags: Callable[[StreamOptions], StreamOptions] = lambda options: options


def _spelt(key: str, labels: Collection[str], known: Sequence[str]) -> list[str]:
    """As the models spell them."""
    spellings = {spelling(label): label for label in known}

    def spelt(label: str) -> str:
        if (typed := spelling(label)) in spellings:
            return label if label in known else spellings[typed]
        raise SettingsError(f"{key}: there is no label {label!r}; {suggestion(label, known)}")

    return list(map(spelt, labels))


def _by_spelt(key: str, by_label: Mapping[str, Value], known: Sequence[str]) -> dict[str, Value]:
    spelt = dict(zip(_spelt(key, by_label, known), by_label.values(), strict=True))
    if len(spelt) < len(by_label):
        raise SettingsError(f"{key}: a label comes twice, in two spellings; keep one")
    return spelt


def _check_on(key: str, labels: Iterable[str], on: Collection[str]) -> None:
    for label in labels:
        if label not in on:
            raise SettingsError(f"{key}: {label} is off, so this would do nothing; add it to `labels`")


def _model_of(plan: Plan, given: Input) -> tuple[str | Path | None, str | None]:
    """A stream's model, and the key that names it."""
    own, general = given.settings.model, plan.settings.model
    if plan.model_flag or not (named := own or general):
        return plan.model_flag, None
    is_file = Path(named).suffix == ".onnx" or len(Path(named).parts) > 1
    return located(named, plan.file) if is_file else named, f"{given.key}.model" if own else f"{plan.file}: model"


def _labels_of(plan: Plan, given: Input, card: Card) -> tuple[Sequence[str], Sequence[str]]:
    """A stream's labels by the settings file alone, and with the flags."""
    own, general = given.settings.labels, plan.settings.labels
    key = f"{given.key}.labels" if own else f"{plan.file}: labels"
    in_file = _spelt(key, own or general or card.on_by_default, card.classes)
    return in_file, list(decoder_settings(card, StreamOptions(plan.with_flags(StreamOptions(in_file)).labels)))


def _options_of(plan: Plan, given: Input, card: Card, general_thresholds: Mapping[str, float]) -> StreamOptions:
    own, key = given.settings, f"{given.key}.thresholds"
    in_file, labels = _labels_of(plan, given, card)
    thresholds = _by_spelt(key, own.thresholds, card.classes)
    _check_on(key, thresholds, {*card.on_by_default, *in_file, *labels})
    if own.threshold is None:
        thresholds = {**general_thresholds, **thresholds}
    # The others are meant for another stream, or were switched off by a flag.
    thresholds = {label: value for label, value in thresholds.items() if label in labels}
    threshold = plan.settings.threshold if own.threshold is None else own.threshold
    return plan.with_flags(StreamOptions(labels, threshold, thresholds))


def _with_spelt_labels(plan: Plan, cards: Sequence[Card]) -> Settings:
    """Checks the labels in the sections that all streams share. `cards` has one for each stream."""
    settings, file = plan.settings, plan.file
    classes = list(dict.fromkeys(label for card in cards for label in card.classes))
    on = {label for pair in zip(plan.inputs, cards, strict=True) for label in chain(*_labels_of(plan, *pair))}
    thresholds = _by_spelt(f"{file}: thresholds", settings.thresholds, classes)
    _check_on(f"{file}: thresholds", thresholds, on.union(*(card.on_by_default for card in cards)))
    changes: dict[str, object] = {"thresholds": thresholds}
    if settings.clips and settings.clips.labels:
        labels = _spelt(f"{file}: clips.labels", settings.clips.labels, classes)
        _check_on(f"{file}: clips.labels", labels, on)
        changes["clips"] = settings.clips.model_copy(update={"labels": tuple(labels)})
    if settings.mqtt:
        alerts = _by_spelt(f"{file}: mqtt.alerts", settings.mqtt.alerts, classes)
        _check_on(f"{file}: mqtt.alerts", alerts, on)
        changes["mqtt"] = settings.mqtt.model_copy(update={"alerts": alerts})
    return settings.model_copy(update=changes)


def assemble(plan: Plan, wake: threading.Event) -> tuple[list[LiveStream], Settings]:
    """The streams, and the settings with their labels as the models spell them."""
    sources = [given.settings.source for given in plan.inputs]
    if sum(source is not None and source.get_secret_value() == "-" for source in sources) > 1:
        raise SettingsError("only one stream can read standard input")
    by_model: dict[str | Path | None, Engine] = {}
    engines = []
    for given in plan.inputs:
        if given.settings.ingest and not plan.settings.server.enabled:
            raise SettingsError(f"{given.key}.ingest needs the server, which is switched off")
        model, key = _model_of(plan, given)
        if model not in by_model:
            with blaming(key):
                by_model[model] = Engine(load_model(model), plan.run)
        engines.append(by_model[model])
    settings = _with_spelt_labels(plan, [engine.model.card for engine in engines])
    streams = [
        LiveStream(given, engine, _options_of(plan, given, engine.model.card, settings.thresholds), wake)
        for given, engine in zip(plan.inputs, engines, strict=True)
    ]
    return streams, settings
