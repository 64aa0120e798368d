"""One unbroken stretch of a stream through one model: the engine's updates in, messages out. Detection thread only."""

import time
import uuid
from collections.abc import Iterable
from dataclasses import replace

from streamsed.audio.blocks import Block
from streamsed.detection.corrections import Corrections
from streamsed.detection.embedding_space import quantise
from streamsed.detection.event_embeddings import EventEmbedder
from streamsed.detection.events import Event, Update
from streamsed.detection.gate import HoldBackGate
from streamsed.detection.recent_frames import RecentFrames
from streamsed.service.messages import Message, encode, unix_of_instant, utc_text
from streamsed.service.streams.clock import StreamClock
from streamsed.service.streams.rules import StreamJudge
from streamsed.service.streams.setup import StreamSetup


class DetectionRun:
    def __init__(self, name: str, setup: StreamSetup, clock: StreamClock, first: Block) -> None:
        self.setup, self.engine = setup, setup.model.engine
        self.stream = self.engine.open(first.sample_rate, setup.scored, first.start_seconds)
        self._name, self._clock, self._space = name, clock, setup.model.space
        scored = self.stream.labels
        self._columns = None if scored == setup.labels else list(map(scored.index, setup.labels))
        self._frames, self._judge = RecentFrames(), StreamJudge(setup)
        self._gate = HoldBackGate(self._judge, self._frames)
        self._embedder = EventEmbedder[str](self._space, self._frames, scored) if self._space else None
        self._open: dict[str, tuple[str, float]] = {}  # by label: the event's id and the instant that it began
        self._listening_since = self._unix_seconds(first.start_seconds)

    def adopt(self, setup: StreamSetup, at_seconds: float, messages: list[Message]) -> None:
        """Takes new thresholds, rules and muted labels, with no break in detection."""
        if setup.thresholds != self.setup.thresholds:
            self.engine.set_thresholds(self.stream, setup.scored)
            messages.append(record := self.record_listening(at_seconds))
            self._listening_since = record["stop"]
        newly_muted = setup.muted - self.setup.muted
        self.setup = self._judge.setup = setup
        self.judge_again(newly_muted, messages)

    def judge_again(self, labels: Iterable[str], messages: list[Message]) -> None:
        messages += [self._announce(event, "ended") for label in labels for event in self._gate.judge_again(label)]

    def absorb(self, update: Update, corrections: Corrections | None, reason: str, messages: list[Message]) -> Update:
        """`reason` is given to the events that end. Returns the update with the reported labels' scores alone."""
        self._frames.push(update)
        events, ended = update.events, self.stream.ended
        # While a new model takes over, the corrections are already those of its space.
        fits = corrections and self._space and corrections.space.id == self._space.id
        self._judge.corrections = corrections if fits else None
        if events:
            self._judge.note(events)
            events = [event for event in events if event.label in self.setup.thresholds]
        # An event that had ended, and was only waiting at the gate, was not cut short.
        cut = {(event.label, event.offset) for event in events} if ended else ()
        for event in self._gate.push(events, ended):
            messages.append(self._announce(event, reason if (event.label, event.offset) in cut else "ended"))
        if self._embedder and self._space:
            for event_id, vectors in self._embedder.collect(ended):
                embedding = {"space": self._space.id, "vectors": quantise(vectors).tobytes()}
                messages.append({"type": "embedding", "id": event_id, **embedding})
        return update if self._columns is None else replace(update, scores=update.scores[:, self._columns])

    def record_listening(self, until_seconds: float) -> Message:
        """For the history: since when, and with what, the stream has been heard."""
        return {
            "type": "listening",
            "stream": self._name,
            "start": self._listening_since,
            "stop": max(self._listening_since, self._unix_seconds(until_seconds)),
            "model": self.engine.model.name,
            "thresholds": encode({label: round(each, 3) for label, each in self.setup.thresholds.items()}),
        }

    def _unix_seconds(self, seconds: float) -> float:
        return round(unix_of_instant(self._clock.instant(seconds)), 3)

    def _announce(self, event: Event, reason: str) -> Message:
        if event.offset is None:
            event_id, instant = self._open[event.label] = uuid.uuid4().hex, self._clock.instant(event.onset)
            ending, measures = {}, {}
        else:
            event_id, began = self._open.pop(event.label)
            instant = max(began, self._clock.instant(event.offset))
            ending = {"offset": round(event.offset, 3), "reason": reason}
            measures = {**event.level_fields(), "early_only": event.early_only}
        if self._embedder:
            self._embedder.follow(event_id, event)
        marks = {"held_back": event.held_back, "held_back_by": event.held_back_by} if event.held_back else {}
        return {
            "type": "offset" if ending else "onset",
            "seq": None,  # the hub's to give
            "id": event_id,
            "stream": self._name,
            "label": event.label,
            "onset": round(event.onset, 3),
            **ending,
            "time": utc_text(unix_of_instant(instant)),
            "detected": utc_text(time.time()),
            "score": round(event.score, 3),
            "level_dbfs": round(event.level_dbfs, 1),
            **measures,
            **marks,
        }
