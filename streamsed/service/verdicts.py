"""Stores what users say of events, and keeps each stream's corrections equal to it. Event loop only."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from streamsed.arrays import Floats
from streamsed.detection.corrections import Corrections, LabelCorrections
from streamsed.detection.gate import NEVER_HELD_BACK
from streamsed.errors import DataError
from streamsed.service.hub import Hub
from streamsed.service.messages import Message, utc_text
from streamsed.service.storage.history import History
from streamsed.service.storage.history_file import Verdict

RETRY_SECONDS = 5.0
RECENT_EMBEDDINGS = 256


class Verdicts:
    def __init__(self, hub: Hub, history: History) -> None:
        self._hub, self._history = hub, history
        self._given: dict[str, Verdict] = {}
        self._is_loaded = False
        # An event's embedding may grow while its verdict is being saved.
        self._recent: dict[str, Message] = {}

    async def load(self) -> None:
        with suppress(DataError):  # the history has reported it
            self._given = {each.id: each for each in await self._history.verdicts()}
            self._is_loaded = True
            self._correct_all()

    async def keep_up(self) -> None:
        while not self._is_loaded:
            await asyncio.sleep(RETRY_SECONDS)
            await self.load()

    def add(self, messages: list[Message]) -> None:
        for message in messages:
            if message["type"] == "settings":
                self._correct_all()
            elif message["type"] == "embedding":
                self._recent[message["id"]] = message
                if len(self._recent) > RECENT_EMBEDDINGS:
                    del self._recent[next(iter(self._recent))]
                if given := self._given.get(message["id"]):
                    self._keep(given)

    async def give(self, event_id: str, verdict: str | None) -> Message | None:
        """Returns its description, or None if there is no such event."""
        if not (given := await self._history.save_verdict(event_id, verdict)):
            return None
        given = self._keep(given)
        if verdict == "wrong" and event_id in self._hub.active and not self._find_obstacle(given):
            self._hub.streams[given.stream].judge_again(given.label)
        self._hub.publish([{"type": "verdict", **(described := self._describe(given))}])
        return described

    def describe_all(self) -> list[Message]:
        return [self._describe(each) for each in sorted(self._given.values(), key=lambda each: -each.start)]

    def _describe(self, given: Verdict) -> Message:
        obstacle = self._find_obstacle(given) if given.verdict else None
        about = {"id": given.id, "stream": given.stream, "label": given.label, "time": utc_text(given.start)}
        return {**about, "verdict": given.verdict, "applies": bool(given.verdict and not obstacle), "detail": obstacle}

    def _find_obstacle(self, given: Verdict) -> str | None:
        """Why a verdict has no effect on later events."""
        stream = self._hub.streams.get(given.stream)
        if given.label == NEVER_HELD_BACK:
            return "smoke alarms are never held back"
        if not stream or given.label not in stream.labels:
            return "the stream no longer listens for this label" if stream else "the stream is gone"
        if not (space := stream.setup.model.space):
            return "the model has no reference sounds"
        if not given.vectors:
            return "the event has no embedding"
        return None if given.space == space.id else "it was given under another model"

    def _keep(self, given: Verdict) -> Verdict:
        if record := self._recent.get(given.id):
            given = given._replace(space=record["space"], vectors=record["vectors"])
        self._given[given.id] = given
        if not given.verdict:
            del self._given[given.id]
        self._correct(given.stream, {given.label})
        return given

    def _correct_all(self) -> None:
        for name, stream in self._hub.streams.items():
            space, corrections = stream.setup.model.space, stream.corrections
            # The labels that are done stay, unless the space has changed.
            done = corrections.by_label.keys() if space and corrections and corrections.space is space else set()
            self._correct(name, set(stream.labels) - done)

    def _correct(self, name: str, labels: set[str]) -> None:
        """Works out the stream's corrections of these labels anew."""
        if not (stream := self._hub.streams.get(name)) or not (space := stream.setup.model.space):
            return
        examples: dict[tuple[str, str | None], dict[str, Floats]] = defaultdict(dict)
        for each in self._given.values():
            if each.stream == name and each.label in labels and each.vectors and not self._find_obstacle(each):
                examples[each.label, each.verdict][each.id] = space.from_bytes(each.vectors)
        earlier = stream.corrections.by_label if stream.corrections and stream.corrections.space is space else {}
        by_label = {label: each for label, each in earlier.items() if label not in labels and label in stream.labels}
        for label in labels:
            if wrong := examples[label, "wrong"]:
                by_label[label] = LabelCorrections(space, label, wrong, examples[label, "right"])
        stream.corrections = Corrections(space, by_label)
