"""What may be changed in a running stream, and how such overrides are laid over its settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from streamsed.detection.gate import NEVER_HELD_BACK
from streamsed.detection.options import StreamOptions
from streamsed.errors import SettingsError
from streamsed.service.assembly import by_spelt, spelt, spelt_rules
from streamsed.service.settings import Rule
from streamsed.service.storage.overrides import StreamOverrides
from streamsed.service.streams.setup import StreamSetup


class StreamChange(BaseModel):
    """The body of `PATCH /streams/<name>`. What is left out stays, and null goes back to the settings."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    enabled: StrictBool | None = None
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1, strict=True)] | None] | None = None
    muted: list[str] | None = None
    rules: dict[str, Rule | None] | None = None


def _merged[Value](
    key: str, earlier: Mapping[str, Value], given: Mapping[str, Value | None], setup: StreamSetup
) -> dict[str, Value]:
    merged = {**earlier, **by_spelt(key, given, [*setup.labels, *earlier])}
    return {label: value for label, value in merged.items() if value is not None}


def changed(earlier: StreamOverrides, change: StreamChange, setup: StreamSetup) -> StreamOverrides:
    """`setup` is the stream's without any override. Raises SettingsError for a change that does not fit it."""
    fields: dict[str, Any] = {key: getattr(StreamOverrides(), key) for key in change.model_fields_set}
    if change.enabled not in (None, setup.enabled):
        fields["enabled"] = change.enabled
    if change.thresholds is not None:
        fields["thresholds"] = _merged("thresholds", earlier.thresholds, change.thresholds, setup)
    if change.muted is not None:
        fields["muted"] = tuple(sorted(set(spelt("muted", change.muted, [*setup.labels, *earlier.muted]))))
        if NEVER_HELD_BACK in fields["muted"]:
            raise SettingsError(f"muted: {NEVER_HELD_BACK} is never held back; take it out of `labels` in the settings")
    if change.rules is not None:
        given = {label: rule for label, rule in change.rules.items() if rule}
        checked = spelt_rules("rules", given, setup.model.engine.model.classes)
        cleared = {label: None for label in change.rules if label not in given}
        fields["rules"] = _merged("rules", earlier.rules, {**cleared, **checked}, setup)
    return earlier.model_copy(update=fields)


def with_overrides(setup: StreamSetup, overrides: StreamOverrides) -> StreamSetup:
    """Those that name a label which the stream has lost are passed over."""
    labels, classes = set(setup.labels), set(setup.model.engine.model.classes)
    thresholds = {label: value for label, value in overrides.thresholds.items() if label in labels}
    rules = {label: rule for label, rule in overrides.rules.items() if label in labels and {*rule.not_while} <= classes}
    return replace(
        setup,
        options=StreamOptions(thresholds=thresholds).over(setup.options),
        rules={label: rule for label, rule in {**setup.rules, **rules}.items() if rule != Rule()},
        muted=frozenset(labels.intersection(overrides.muted)),
        enabled=setup.enabled if overrides.enabled is None else overrides.enabled,
    )
