"""Watches the settings file and the model files, and has them loaded again when one changes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from streamsed.errors import SettingsError, StreamsedError
from streamsed.fingerprints import change_stamp
from streamsed.service.assembly import Plan, model_files
from streamsed.service.control import Control
from streamsed.service.hub import Hub
from streamsed.service.settings import Settings
from streamsed.service.worker import Worker

POLL_SECONDS = 0.5
NEED_A_RESTART = ("server", "history")
log = logging.getLogger(__name__)


def _stamp(path: Path) -> str | None:
    with suppress(OSError):
        return change_stamp(path.stat())
    return None


class Reloader:
    """It polls, which works alike on every system and mount, and through the links that Kubernetes swaps."""

    def __init__(self, plan: Plan, make_plan: Callable[[], Plan]) -> None:
        """Make it before the models are loaded, so that no change slips in between."""
        self._first, self._make_plan = plan, make_plan
        self._file = plan.file if plan.file and plan.file.is_file() else None  # a pipe can be read only once
        self._stamps = {path: _stamp(path) for path in filter(None, [self._file, *model_files(plan)])}

    async def keep_up(self, control: Control, hub: Hub, adopt: Callable[[Settings], Awaitable[None]]) -> None:
        worker, seen = Worker("settings", backlog=1), self._stamps
        while True:
            await asyncio.sleep(POLL_SECONDS)
            earlier, seen = seen, await asyncio.wrap_future(worker.submit(self._read_stamps))
            if seen != self._stamps and seen == earlier:  # or else it may be half written
                self._stamps = seen
                hub.set_problem("settings", await self._reload(control, adopt))

    def _read_stamps(self) -> dict[Path, str | None]:
        return {path: _stamp(path) for path in self._stamps}

    def _next_plan(self) -> Plan:
        plan = self._first if self._first.file and not self._file else self._make_plan()
        # Watched even if the plan is refused, since the fault may lie in one of them.
        self._stamps = {**{path: _stamp(path) for path in model_files(plan)}, **self._stamps}
        if self._first.settings.streams and not plan.settings.streams:
            # Going on would open the default microphone, which nobody asked for.
            raise SettingsError(f"{plan.file} names no streams")
        return plan

    async def _reload(self, control: Control, adopt: Callable[[Settings], Awaitable[None]]) -> str | None:
        """Returns what the user must know, if anything."""
        try:
            await control.reload(self._next_plan, adopt)
        except Exception as error:
            if not isinstance(error, StreamsedError | OSError):
                log.exception("loading the settings failed")
            return f"{error}. The change is refused, and the earlier settings and models run on"
        log.info("loaded the changed settings or model")
        before, now = self._first.settings, control.assembly.settings
        waiting = [f"`{key}`" for key in NEED_A_RESTART if getattr(before, key) != getattr(now, key)]
        return f"the change to {' and '.join(waiting)} takes effect at the next start" if waiting else None
