"""Changes a running service, one change at a time: overrides, taught sounds, and new settings or models."""

import asyncio
import logging
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from queue import Full

from streamsed.errors import DataError, UsageError
from streamsed.service.assembly import Assembly, ModelCache, Plan, assemble
from streamsed.service.changes import StreamChange, changed, with_overrides
from streamsed.service.hub import Hub
from streamsed.service.messages import Message
from streamsed.service.mqtt.checks import checked_mqtt
from streamsed.service.settings import Settings
from streamsed.service.storage.overrides import Overrides
from streamsed.service.storage.taught_sounds import TaughtSound, TaughtSounds
from streamsed.service.streams.group import StreamGroup, wait_until
from streamsed.service.streams.setup import LoadedModel, StreamSetup
from streamsed.service.worker import Worker

DISK_SECONDS = 10.0
log = logging.getLogger(__name__)


def _with_sounds(setup: StreamSetup, sounds: Sequence[TaughtSound]) -> StreamSetup:
    """Sounds that were taught to another model are passed over."""
    model, labels = setup.model.engine.model, []
    for sound in sounds:
        if added := sound.added_to(model):
            model = added
            labels.append(sound.taught.label)
    if not labels:
        return setup
    options = replace(setup.options, labels=[*setup.labels, *labels])
    return replace(setup, model=LoadedModel.of(model, setup.model.run), options=options)


class Control:
    """Event loop only. A stream's setup is that of the settings, then its taught sounds, then its overrides."""

    def __init__(
        self, assembly: Assembly, models: ModelCache, hub: Hub, group: StreamGroup, history: Path | None
    ) -> None:
        self.assembly, self._models, self._hub, self._group = assembly, models, hub, group
        self._overrides, self._sounds = Overrides(history), TaughtSounds(history)
        self._with_sounds = {name: self._add_sounds(name, setup) for name, setup in assembly.setups.items()}
        self._lock = asyncio.Lock()
        # Apart, so that a pause never waits for a model.
        self._disk, self._loading = Worker("overrides", backlog=16), Worker("models", backlog=4)
        self._loading_lock = asyncio.Lock()
        for name, stream in hub.streams.items():
            stream.configure(self._setup_of(name))
        hub.describe_changes = self._describe

    async def change(self, name: str, change: StreamChange) -> None:
        """Returns once it is stored and in force. A disk that fails raises DataError, with the change in force."""
        async with self._lock:
            self._check_known(name)
            self._overrides.set(name, changed(self._overrides.of(name), change, self._with_sounds[name]))
            self._put_in_force(name)
            stream = self._hub.streams[name]
            if "enabled" in change.model_fields_set:  # which overrules a command over MQTT too
                stream.set_enabled(stream.setup.enabled)
            await self._store(self._overrides.save, "the change is in force until a restart")
            is_paused = not stream.enabled.is_set()
            await wait_until(
                lambda: (state := self._hub.statuses[name]["state"]) == "ended" or is_paused == (state == "paused")
            )

    def command_enabled(self, name: str, enabled: bool) -> None:
        """Obeys MQTT, whose broker does the remembering. An override that says otherwise is dropped."""
        if name not in self._hub.streams:
            return
        if self._overrides.of(name).enabled == (not enabled):
            self._overrides.set(name, self._overrides.of(name).model_copy(update={"enabled": None}))
            self._put_in_force(name)
            self._disk.submit(self._overrides.save)
        self._hub.streams[name].set_enabled(enabled)

    async def teach(self, name: str, label: str, recordings: Callable[[Path], list[Path]]) -> Message:
        """`recordings` gives their paths. It is called on another thread, with a folder to write any in."""
        async with self._loading_lock:
            self._check_known(name)
            base, loaded = self.assembly.setups[name], self._with_sounds[name].model

            def learn() -> tuple[TaughtSound, str]:
                from streamsed.teaching.reference import has_reference, teaching_member
                from streamsed.teaching.report import summarise
                from streamsed.teaching.teach import teach

                model = loaded.engine.model
                if not has_reference(model, model.card.members[teaching_member(model)]):
                    raise UsageError(f"{model.name} has no reference sounds; teach it with `streamsed teach` instead")
                with tempfile.TemporaryDirectory() as folder:
                    result = teach(model, label, recordings(Path(folder)), options=loaded.run)
                return TaughtSound.of(name, result.model, result.taught), summarise(result)

            sound, summary = await self._load(learn)
            await self._store(lambda: self._sounds.add(sound), "nothing was taught")
            await self._renew_sounds(name, base)
        return {"label": sound.taught.label, "clips": len(sound.taught.clips), "detail": summary}

    async def forget(self, name: str, label: str) -> None:
        async with self._loading_lock:
            self._check_known(name)
            if all(sound.taught.label != label for sound in self._sounds.of(name)):
                raise UsageError(f"{name} was taught no sound {label!r}")
            await self._store(lambda: self._sounds.remove(name, label), "nothing was forgotten")
            await self._renew_sounds(name, self.assembly.setups[name])

    async def reload(self, make_plan: Callable[[], Plan], adopt: Callable[[Settings], Awaitable[None]]) -> None:
        """All that can fail comes first, so that an error leaves everything as it was. `adopt` renews the outputs."""

        def prepare() -> tuple[Assembly, dict[str, StreamSetup]]:
            assembly = assemble(make_plan(), self._models)
            checked_mqtt(assembly.settings, assembly.plan.file)
            for given in assembly.plan.inputs:
                if not self._group.can_keep(given, assembly.setups[given.name]):
                    self._group.check_new(given)
            return assembly, {name: self._add_sounds_again(name, setup) for name, setup in assembly.setups.items()}

        async with self._loading_lock:
            assembly, with_sounds = await self._load(prepare)
            async with self._lock:
                setups = {name: with_overrides(each, self._overrides.of(name)) for name, each in with_sounds.items()}
                await self._group.become(assembly.plan.inputs, setups)
                self.assembly, self._with_sounds = assembly, with_sounds
                self._models.keep_only(setup.model for setup in assembly.setups.values())
                self._hub.announce_settings()
                await adopt(assembly.settings)

    def _add_sounds(self, name: str, setup: StreamSetup) -> StreamSetup:
        return _with_sounds(setup, self._sounds.of(name))

    def _add_sounds_again(self, name: str, setup: StreamSetup) -> StreamSetup:
        """A stream whose settings are the same keeps its engine, and with it its open events."""
        return self._with_sounds[name] if self.assembly.setups.get(name) == setup else self._add_sounds(name, setup)

    async def _renew_sounds(self, name: str, base: StreamSetup) -> None:
        self._with_sounds[name] = await self._load(lambda: self._add_sounds(name, base))
        self._put_in_force(name)

    def _setup_of(self, name: str) -> StreamSetup:
        return with_overrides(self._with_sounds[name], self._overrides.of(name))

    def _put_in_force(self, name: str) -> None:
        self._hub.streams[name].configure(self._setup_of(name))
        self._hub.announce_settings()

    def _describe(self, name: str) -> Message:
        """What hello's `inputs` say of the changes to a stream."""
        setup = self._with_sounds.get(name) or self._hub.streams[name].setup
        directions = {each.label: each.direction for each in setup.model.engine.model.card.taught}
        return {
            "overrides": self._overrides.of(name).model_dump(mode="json", exclude_defaults=True),
            "configured_thresholds": {
                label: round(setup.thresholds[label], 3)
                for label in self._overrides.of(name).thresholds
                if label in setup.thresholds
            },
            "taught": {
                taught.label: {"clips": len(taught.clips), "applies": directions.get(taught.label) == taught.direction}
                for taught in (sound.taught for sound in self._sounds.of(name))
            },
        }

    def _check_known(self, name: str) -> None:
        if name not in self._hub.streams:
            raise UsageError(f"there is no stream {name!r}")

    async def _load[Result](self, job: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._loading.submit(job))

    async def _store(self, job: Callable[[], None], outcome: str) -> None:
        try:
            async with asyncio.timeout(DISK_SECONDS):
                await asyncio.wrap_future(self._disk.submit(job))
        except (Full, OSError) as error:
            cause = getattr(error, "strerror", None) or "the disk does not answer"
            raise DataError(f"cannot write beside the history ({cause}); {outcome}") from None
