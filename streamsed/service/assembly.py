"""Checks the settings against the models, and works out each stream's setup."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from streamsed.detection.card import Card
from streamsed.detection.gate import NEVER_HELD_BACK
from streamsed.detection.model import load_model, model_path
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import ModelError, SettingsError
from streamsed.fingerprints import change_stamp
from streamsed.label_names import TOPIC_NAMES, find_label, suggestion
from streamsed.local_time import find_zone
from streamsed.service.inputs import Input, blaming, located
from streamsed.service.settings import Rule, Settings
from streamsed.service.streams.setup import LoadedModel, StreamSetup


@dataclass(frozen=True)
class Plan:
    """The settings file, with the flags laid over it."""

    settings: Settings
    file: Path | None
    inputs: Sequence[Input]
    run: RunOptions
    model_flag: str | None = None
    with_flags: Callable[[StreamOptions], StreamOptions] = lambda options: options


class Assembly(NamedTuple):
    plan: Plan
    settings: Settings  # with the labels as the models spell them
    setups: dict[str, StreamSetup]


class ModelCache:
    """A model is loaded once for all its streams, and again only when its file has changed."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[Path, str, RunOptions], LoadedModel] = {}

    def load(self, name_or_path: str | Path | None, run: RunOptions) -> LoadedModel:
        path = model_path(name_or_path)
        if (key := (path.resolve(), change_stamp(path.stat()), run)) not in self._loaded:
            self._loaded[key] = LoadedModel.of(load_model(path), run)
        return self._loaded[key]

    def keep_only(self, models: Iterable[LoadedModel]) -> None:
        kept = set(models)
        self._loaded = {key: each for key, each in self._loaded.items() if each in kept}


def spelt(key: str, labels: Collection[str], known: Sequence[str]) -> list[str]:
    """As the models spell them."""

    def find(label: str) -> str:
        if found := find_label(label, known):
            return found
        raise SettingsError(f"{key}: there is no label {label!r}; {suggestion(label, known)}")

    return list(map(find, labels))


def by_spelt[Value](key: str, by_label: Mapping[str, Value], known: Sequence[str]) -> dict[str, Value]:
    respelt = dict(zip(spelt(key, by_label, known), by_label.values(), strict=True))
    if len(respelt) < len(by_label):
        raise SettingsError(f"{key}: a label comes twice, in two spellings; keep one")
    return respelt


def spelt_rules(key: str, rules: Mapping[str, Rule], known: Sequence[str]) -> dict[str, Rule]:
    checked = {}
    for label, rule in by_spelt(key, rules, known).items():
        not_while = tuple(spelt(f"{key}.{label}.not_while", rule.not_while, known))
        if label == NEVER_HELD_BACK:
            raise SettingsError(f"{key}: {label} is never held back, so it takes no rule")
        if label in not_while:
            raise SettingsError(f"{key}.{label}.not_while: name other labels than {label} itself")
        checked[label] = rule.model_copy(update={"not_while": not_while})
    return checked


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


def model_files(plan: Plan) -> set[Path]:
    """Those that the plan names, whether or not they exist."""
    files = set()
    for named in {_model_of(plan, given)[0] for given in plan.inputs}:
        try:
            files.add(model_path(named))
        except ModelError:
            files.add(Path(named or ""))
    return files


def _labels_of(plan: Plan, given: Input, card: Card) -> tuple[Sequence[str], Sequence[str]]:
    """A stream's labels by the settings file alone, and with the flags."""
    own, general = given.settings.labels, plan.settings.labels
    key = f"{given.key}.labels" if own else f"{plan.file}: labels"
    in_file = spelt(key, own or general or card.on_by_default, card.classes)
    return in_file, list(decoder_settings(card, StreamOptions(plan.with_flags(StreamOptions(in_file)).labels)))


def _setup_of(plan: Plan, given: Input, model: LoadedModel, general: Settings) -> StreamSetup:
    """Of the `general` thresholds and rules, some are meant for another stream, or were switched off by a flag."""
    own, card = given.settings, model.engine.model.card
    in_file, labels = _labels_of(plan, given, card)
    thresholds = by_spelt(f"{given.key}.thresholds", own.thresholds, card.classes)
    _check_on(f"{given.key}.thresholds", thresholds, {*card.on_by_default, *in_file, *labels})
    own_options = StreamOptions(labels, own.threshold, _only(thresholds, labels), own.calibration_db)
    options = own_options.over(StreamOptions(None, general.threshold, _only(general.thresholds, labels)))
    own_rules = spelt_rules(f"{given.key}.rules", own.rules, card.classes)
    _check_on(f"{given.key}.rules", own_rules, {*in_file, *labels})
    shared = {label: rule for label, rule in _only(general.rules, labels).items() if label not in own_rules}
    rules = {**spelt_rules(f"{plan.file}: rules", shared, card.classes), **_only(own_rules, labels)}
    if general.mqtt and (clashes := set(labels) & set(TOPIC_NAMES)):
        raise SettingsError(f"mqtt: the label {clashes.pop()!r} is also the name of a topic; leave it out")
    zone = find_zone(general.timezone) if general.timezone else None
    setup = StreamSetup(model, plan.with_flags(options), rules, zone, enabled=own.enabled)
    model.engine.open(model.engine.model.sample_rate, setup.scored)  # so that detection meets no fault in them
    return setup


def _only[Value](by_label: Mapping[str, Value], labels: Collection[str]) -> dict[str, Value]:
    return {label: value for label, value in by_label.items() if label in labels}


def _with_spelt_labels(plan: Plan, cards: Sequence[Card]) -> Settings:
    """Checks the labels in the sections that all streams share. `cards` has one for each stream."""
    settings, file = plan.settings, plan.file
    classes = list(dict.fromkeys(label for card in cards for label in card.classes))
    on = {label for pair in zip(plan.inputs, cards, strict=True) for label in chain(*_labels_of(plan, *pair))}
    thresholds = by_spelt(f"{file}: thresholds", settings.thresholds, classes)
    _check_on(f"{file}: thresholds", thresholds, on.union(*(card.on_by_default for card in cards)))
    rules = spelt_rules(f"{file}: rules", settings.rules, classes)
    _check_on(f"{file}: rules", rules, on)
    changes: dict[str, object] = {"thresholds": thresholds, "rules": rules}
    if settings.clips and settings.clips.labels:
        labels = spelt(f"{file}: clips.labels", settings.clips.labels, classes)
        _check_on(f"{file}: clips.labels", labels, on)
        changes["clips"] = settings.clips.model_copy(update={"labels": tuple(labels)})
    if settings.mqtt:
        alerts = by_spelt(f"{file}: mqtt.alerts", settings.mqtt.alerts, classes)
        _check_on(f"{file}: mqtt.alerts", alerts, on)
        changes["mqtt"] = settings.mqtt.model_copy(update={"alerts": alerts})
    return settings.model_copy(update=changes)


def assemble(plan: Plan, models: ModelCache) -> Assembly:
    sources = [given.settings.source for given in plan.inputs]
    if sum(source is not None and source.get_secret_value() == "-" for source in sources) > 1:
        raise SettingsError("only one stream can read standard input")
    loaded = []
    for given in plan.inputs:
        if given.settings.ingest and not plan.settings.server.enabled:
            raise SettingsError(f"{given.key}.ingest needs the server, which is switched off")
        model, key = _model_of(plan, given)
        with blaming(key):
            loaded.append(models.load(model, plan.run))
    settings = _with_spelt_labels(plan, [each.engine.model.card for each in loaded])
    pairs = zip(plan.inputs, loaded, strict=True)
    return Assembly(plan, settings, {given.name: _setup_of(plan, given, each, settings) for given, each in pairs})
