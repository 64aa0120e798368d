"""Every detection that any threshold can give, found without trying thresholds.

As the threshold falls past a frame's score, that frame forms a detection which reaches to the nearest lower frame on
either side. It lasts until the threshold passes the higher of those two, whose own detection swallows it. So n frames
give n detections in all, and a count at any threshold is a running sum of what they add and take away.
"""

from dataclasses import dataclass

import numpy as np

from streamsed.arrays import Doubles
from streamsed.evaluation.timeline import Flags, Ints, Spans


def _previous_lower(values: Doubles, frames: Ints, lower: np.ufunc) -> Ints:
    """The nearest place before each frame that holds a lower value. The first value must be lower than all frames.

    Climbs a pyramid of block minima until a block to the left holds one, then descends into that block.
    """
    found = np.empty_like(frames)
    pyramid, waiting, own, blocks = [values], np.arange(len(frames)), values[frames], frames
    while len(waiting):
        top = pyramid[-1]
        is_near = lower(top[blocks - 1], own)
        near, far = np.flatnonzero(is_near), np.flatnonzero(~is_near)
        places, near_values = blocks[near] - 1, own[near]
        for level in reversed(pyramid[:-1]):
            places = 2 * places + lower(level[2 * places + 1], near_values)
        found[waiting[near]] = places
        waiting, own, blocks = waiting[far], own[far], blocks[far] >> 1
        pyramid.append(np.minimum(top[:-1:2], top[1::2]))
    return found


@dataclass(frozen=True)
class Sweep:
    """One class's detections. Each exists from the frame `born` down to the frame `swallowed`, by their scores."""

    scores: Doubles
    times: Ints
    detections: Spans
    born: Ints
    swallowed: Ints

    @classmethod
    def of(cls, scores: Doubles, times: Ints) -> "Sweep":
        """`times` has each frame's onset. Frames of score -inf stand at both ends and between files."""
        changes = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1]])
        scores, times = scores[changes], times[changes]
        frames, last = np.flatnonzero(scores > -np.inf), len(scores) - 1
        before = _previous_lower(scores, frames, np.less)
        # Of two equal scores the later counts as lower. No threshold falls between them, so any order would do.
        after = last - _previous_lower(scores[::-1].copy(), last - frames, np.less_equal)
        swallowed = np.where(scores[before] >= scores[after], before, after)
        return cls(scores, times, Spans(times[before + 1], times[after]), frames, swallowed)

    def changes(self, chosen: Ints, amounts: Ints | None = None) -> tuple[Ints, Doubles]:
        """The frames at whose scores the count of the chosen detections changes, and by how much."""
        frames = np.r_[self.born[chosen], self.swallowed[chosen]]
        amounts = np.ones(len(chosen), np.int64) if amounts is None else amounts
        net = np.bincount(frames, np.r_[amounts, -amounts])
        changed = np.flatnonzero(net)
        return changed, net[changed].astype(np.float64)

    def found_changes(self, truth: Spans, passing: Flags, fraction: float) -> tuple[Ints, Doubles]:
        """The same for the count of true events of which passing detections cover a fraction."""
        chosen = np.flatnonzero(passing)
        detections = self.detections[chosen]
        first, stop = truth.overlapping(detections)
        # A detection finds alone the events that lie wholly inside it. Only those at its two ends need adding up.
        inner_frames, inner_amounts = self.changes(chosen, np.maximum(stop - first - 2, 0))
        with_two = np.flatnonzero(stop - first > 1)
        events, owners = np.r_[first, stop[with_two] - 1], np.r_[chosen, chosen[with_two]]
        ends, parts = truth[events], self.detections[owners]
        overlaps = np.minimum(ends.offsets, parts.offsets) - np.maximum(ends.onsets, parts.onsets)

        events, frames = np.r_[events, events], np.r_[self.born[owners], self.swallowed[owners]]
        order = np.lexsort((-self.scores[frames], events))
        # Each event's cover is back at zero when its last detection is swallowed, so one sum serves them all.
        cover = np.cumsum(np.r_[overlaps, -overlaps][order])
        steps = np.diff((cover >= truth.share(fraction)[events[order]]).astype(np.float64), prepend=0)
        net = np.bincount(np.r_[frames[order], inner_frames], np.r_[steps, inner_amounts])
        changed = np.flatnonzero(net)
        return changed, net[changed].astype(np.float64)
