"""Checks the settings against the models, and makes the streams."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import SettingsError
from streamsed.service.inputs import Input, blaming, located
from streamsed.service.settings import Settings
from streamsed.service.streams.stream import LiveStream


@dataclass(frozen=True)
class Plan:
    """The settings file, with the flags laid over it."""

    settings: Settings
    file: Path | None
    inputs: Sequence[Input]
    run: RunOptions
    model_flag: str | None = None
    with_flags: Callable[[StreamOptions], StreamOptions] = lambda options: options


def _check_labels(key: str, labels: Iterable[str], known: Sequence[str]) -> None:
    for label in labels:
        if label not in known:
            raise SettingsError(f"{key}: there is no label {label!r}; choose from {', '.join(known)}")


def _model_of(plan: Plan, given: Input) -> tuple[str | Path | None, str | None]:
    """A stream's model, and the key that names it."""
    own, general = given.settings.model, plan.settings.model
    if plan.model_flag or not (named := own or general):
        return plan.model_flag, None
    is_file = Path(named).suffix == ".onnx" or len(Path(named).parts) > 1
    return located(named, plan.file) if is_file else named, f"{given.key}.model" if own else f"{plan.file}: model"


def _options_of(plan: Plan, given: Input, classes: Sequence[str]) -> StreamOptions:
    own, general = given.settings, plan.settings
    labels = own.labels or general.labels
    _check_labels(f"{given.key}.labels" if own.labels else f"{plan.file}: labels", labels or (), classes)
    _check_labels(f"{given.key}.thresholds", own.thresholds, classes)
    if own.threshold is not None:
        return plan.with_flags(StreamOptions(labels, own.threshold, own.thresholds))
    # A general threshold may be meant for another stream's model.
    inherited = {label: value for label, value in general.thresholds.items() if label in classes}
    return plan.with_flags(StreamOptions(labels, general.threshold, {**inherited, **own.thresholds}))


def make_streams(plan: Plan, wake: threading.Event) -> list[LiveStream]:
    settings = plan.settings
    sources = [given.settings.source for given in plan.inputs]
    if sum(source is not None and source.get_secret_value() == "-" for source in sources) > 1:
        raise SettingsError("only one stream can read standard input")
    engines: dict[str | Path | None, Engine] = {}
    streams = []
    for given in plan.inputs:
        if given.settings.ingest and not settings.server.enabled:
            raise SettingsError(f"{given.key}.ingest needs the server, which is switched off")
        model, key = _model_of(plan, given)
        if model not in engines:
            with blaming(key):
                engines[model] = Engine(load_model(model), plan.run)
        streams.append(LiveStream(given, engines[model], _options_of(plan, given, engines[model].model.classes), wake))
    classes = list(dict.fromkeys(label for engine in engines.values() for label in engine.model.classes))
    _check_labels(f"{plan.file}: thresholds", settings.thresholds, classes)
    _check_labels(f"{plan.file}: clips.labels", (settings.clips and settings.clips.labels) or (), classes)
    _check_labels(f"{plan.file}: mqtt.alerts", settings.mqtt.alerts if settings.mqtt else (), classes)
    return streams
