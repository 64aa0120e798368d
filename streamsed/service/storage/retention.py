"""How much is kept. The limits are stored with what they apply to, and only a setting changes them."""

import logging
from collections.abc import Mapping

DEFAULT_KEEP_DAYS, MAX_KEEP_DAYS = 30, 36_500
DAY_SECONDS = 86_400
log = logging.getLogger(__name__)

# By the name of the setting.
Limits = dict[str, float]


def first_limits(size_name: str, used: float, room: float, keep_days: float = DEFAULT_KEEP_DAYS) -> Limits:
    """For a store that has none. What it holds already was kept under limits that nobody knows, so none of it goes."""
    return {"keep_days": MAX_KEEP_DAYS if used else keep_days, size_name: used + room}


def limits_in_force(part: str | None, stored: Limits, settings: Mapping[str, float | None]) -> Limits:
    """They are logged under the name `part`, since the settings file alone does not show them."""
    limits = {name: stored[name] if value is None else value for name, value in settings.items()}
    if part:
        log.info("%s: kept by %s", part, ", ".join(f"{name} {value:.10g}" for name, value in limits.items()))
    return limits
