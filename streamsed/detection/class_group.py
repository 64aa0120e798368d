"""The classes of one stream that the same members score. They wait for those members, and for no other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Floats
from streamsed.detection.card import DecoderSettings
from streamsed.detection.clock import Clock
from streamsed.detection.decoder import Decided, Decoder
from streamsed.detection.frame_queue import FrameQueue


class GroupInputs(NamedTuple):
    """What a group's scores are made from: a queue for each of its members."""

    numbers: Sequence[int]  # of the members
    late: Sequence[FrameQueue]
    early: Sequence[FrameQueue]  # none, if the classes have no early onsets
    early_lead: int
    to_scores: Callable[[Sequence[Floats]], Floats]


class ClassGroup:
    """It holds its scores until the stream's other groups have them too."""

    def __init__(
        self, inputs: GroupInputs, settings: Mapping[str, DecoderSettings], clock: Clock, levels: FrameQueue
    ) -> None:
        self.inputs, self._levels = inputs, levels
        self.decoder = Decoder(settings, clock, inputs.early_lead)
        self.scores = FrameQueue(np.zeros((0, len(settings)), np.float32))
        self._early_scores = FrameQueue(np.zeros((inputs.early_lead, len(settings)), np.float32))

    def advance(self, final_length: int | None) -> Decided:
        """Scores and decodes the frames that its members have finished."""
        _, late, early, lead, to_scores = self.inputs
        first, stop = self.scores.ready, final_length
        if stop is None:
            stop = min(self._levels.ready, *[each.ready for each in late], *[each.ready - lead for each in early])
        if stop <= first:
            return []
        scores, ahead = to_scores([each.read(first, stop) for each in late]), None
        if early and final_length is None:
            ahead = to_scores([each.read(first + lead, stop + lead) for each in early])
        elif early:  # there is no sound after the end
            ahead = np.zeros_like(scores)
            ahead[: max(0, len(ahead) - lead)] = to_scores([each.read(first + lead, stop) for each in early])
        self.scores.add(scores)
        if ahead is not None:
            self._early_scores.add(ahead)
        decided = self.decoder.push(scores, ahead, self._levels.read(first, stop))
        for place, (frame, event) in enumerate(decided):
            if event.offset is None:  # an early onset is about sound whose level the decoder has not yet seen
                level = float(self._levels.read(frame, frame + lead + 1).max())
                decided[place] = frame, replace(event, level_dbfs=max(event.level_dbfs, level))
        return decided

    def take(self, first: int, stop: int) -> tuple[Floats, Floats]:
        """Scores and early scores, which are 0 if it has none."""
        scores = self.scores.take(first, stop)
        return scores, self._early_scores.take(first, stop) if self.inputs.early else np.zeros_like(scores)
