"""A model's scores for labelled recordings, spliced into one long reel, on which a trial takes milliseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats
from streamsed.audio.media import read_audio
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.engine import Engine
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.scores import FrameScores

SPLICE_SECONDS = 3.0  # of zeros between recordings, so that no event runs on into the next
NAME = "reel"


@dataclass(frozen=True)
class Reel:
    classes: Sequence[str]
    truth: list[Label]
    scores: Floats
    early_scores: Floats | None
    frame_seconds: float
    early_lead: int

    def truth_of(self, label: str) -> dict[str, list[Label]]:
        return {NAME: [sound for sound in self.truth if sound.label == label]}

    def table(self, scores: Floats) -> dict[str, FrameScores]:
        return {NAME: FrameScores(Clock(self.frame_seconds).edges(0, len(scores)), scores)}

    def events(self, label: str, settings: DecoderSettings) -> dict[str, list[ReportedEvent]]:
        """One class's events, with the time at which enough sound had come in to report each end."""
        column = [self.classes.index(label)]
        decoder = Decoder({label: settings}, Clock(self.frame_seconds), self.early_lead)
        rows = np.hstack([each[:, column] for each in (self.scores, self.early_scores) if each is not None])
        decided = decoder.push(rows, np.zeros(len(rows), np.float32))
        times = [(frame + 1 + self.early_lead) * self.frame_seconds for frame, _ in decided]
        closed = [event for _, event in decided[1::2]]
        return {
            NAME: [
                ReportedEvent(event.onset, event.offset or 0.0, label, began, ended)
                for event, began, ended in zip(closed, times[::2], times[1::2], strict=True)
            ]
        }


def record_reel(engine: Engine, truth: Mapping[str, Sequence[Label]], audio: Path) -> Reel:
    rate, classes = engine.model.sample_rate, engine.model.classes
    splice = np.zeros((round(SPLICE_SECONDS / engine.frame_seconds), len(classes)), np.float32)
    sounds, scores, early, frames = [], [], [], 0
    for name, labels in truth.items():
        stream = engine.open(rate, StreamOptions(labels=classes))
        update = engine.step({stream: read_audio(audio / name, rate)}, ending=[stream])[stream]
        start = frames * engine.frame_seconds
        sounds += [
            Label(start + each.onset, start + each.offset, each.label) for each in labels if each.label in classes
        ]
        scores += [update.scores, splice]
        early += [] if update.early_scores is None else [update.early_scores, splice]
        frames += len(update.scores) + len(splice)
    early_scores = np.concatenate(early) if early else None
    return Reel(classes, sounds, np.concatenate(scores), early_scores, engine.frame_seconds, engine.early_lead)
