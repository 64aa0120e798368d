"""A model's scores for labelled recordings, spliced into one long reel, on which a trial takes milliseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decoder
from streamsed.detection.engine import Engine
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.scores import FrameScores
from streamsed.recordings.inputs import Recording
from streamsed.recordings.score_set import scan_recordings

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
        ahead = None if self.early_scores is None else np.roll(self.early_scores[:, column], -self.early_lead, axis=0)
        decided = decoder.push(self.scores[:, column], ahead, np.zeros(len(self.scores), np.float32))
        times = [(frame + 1 + self.early_lead) * self.frame_seconds for frame, _ in decided]
        closed = [event for _, event in decided[1::2]]
        return {
            NAME: [
                ReportedEvent(event.onset, event.offset or 0.0, label, began, ended)
                for event, began, ended in zip(closed, times[::2], times[1::2], strict=True)
            ]
        }


def record_reel(engine: Engine, truth: Mapping[str, Sequence[Label]]) -> Reel:
    """`truth` goes by the recordings' paths."""
    classes, lead, frame_seconds = engine.model.classes, engine.early_lead, engine.frame_seconds
    recordings = {name: Recording(Path(name), name, Path(name).stat().st_size) for name in truth}
    sounds, parts, frames = [], [], 0
    for scan in scan_recordings(engine, recordings, StreamOptions(classes)):
        if scan.error:
            raise scan.error
        start, own = frames * frame_seconds, [each for each in truth[scan.file] if each.label in classes]
        sounds += [Label(start + each.onset, start + each.offset, each.label) for each in own]
        length = round((scan.duration_seconds + SPLICE_SECONDS) / frame_seconds)
        parts.append(np.zeros((2, length, len(classes)), np.float32))
        for stretch in scan.stretches:
            first = round(stretch.clock.start_seconds / frame_seconds)
            late, early = parts[-1][:, first : first + len(stretch.scores)]
            late[:], early[:] = stretch.scores, 0 if stretch.early_scores is None else stretch.early_scores
        frames += length
    scores, early_scores = np.concatenate(parts, axis=1)
    return Reel(classes, sounds, scores, early_scores if lead else None, frame_seconds, lead)
