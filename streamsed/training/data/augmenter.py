"""Turns a clip into renderings: its spectra at other speeds and in other rooms.

Scenes are then mixed from spectra, which is many times quicker than mixing and analysing waveforms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import soxr

from streamsed.arrays import Doubles, Floats
from streamsed.detection.features import FrontEnd
from streamsed.simulation.rooms import CLIPPED_SHARE, add_room
from streamsed.training.data.pretrained import PretrainedTeacher

RENDERINGS_PER_KIND = {"events": 700, "other": 110, "backgrounds": 50}
MOST_RENDERINGS_PER_CLIP = 26
UNLABELLED, ALTERED = "unlabelled", "altered"  # a group, and the kind in it that is made of all the others
SPEED_SPREAD = 0.2  # natural logarithm
SURE_SCORE = 0.8  # from which a teacher casts doubt on a label's silence about another class


@dataclass(frozen=True, eq=False)
class Rendering:
    spectra: Floats  # (frames, bands) power, scaled to a mean frame sum of 1 while the sound is on
    active: Floats  # (frames,) the share of each frame in which it is on
    also: Mapping[str, Floats] = field(default_factory=dict)  # the same, for other classes that can be heard in it
    unsure: tuple[str, ...] = ()  # kinds that it may or may not be; of an altered one, the last is what it was
    embeddings: Floats | None = None  # a pretrained teacher's, evenly spread over it


Sources = list[list[Rendering]]  # the renderings of one kind of sound, by the recording that they came from
Bank = dict[str, dict[str, Sources]]  # by group (events, other, backgrounds), then by kind


def pick[Choice](choices: Sequence[Choice], random: np.random.Generator) -> Choice:
    return choices[int(random.integers(len(choices)))]


def renderings_per_clip(group: str, clips: int, scale: float) -> int:
    return max(1, round(scale * np.clip(RENDERINGS_PER_KIND[group] // clips, 2, MOST_RENDERINGS_PER_CLIP)))


@dataclass(frozen=True)
class Augmenter:
    front_end: FrontEnd
    rooms: Sequence[Floats]
    random: np.random.Generator
    speed_spread: float = SPEED_SPREAD
    teacher: PretrainedTeacher | None = None
    unsure_score: float = SURE_SCORE
    clipped_share: float = CLIPPED_SHARE

    def render(self, samples: Floats, spans: Doubles, also: Mapping[str, Doubles] | None = None) -> Rendering:
        """Spans are (events, 2) onsets and offsets in seconds."""
        settings, random = self.front_end.settings, self.random
        rate, hop = settings.sample_rate, settings.hop_size
        speed = float(np.exp(self.speed_spread * random.triangular(-1, 0, 1)))
        lead = int(random.integers(hop, 2 * hop))  # silence first, so that a sudden start is analysed like any other
        samples = soxr.resample(samples, round(rate * speed, -1), rate, "LQ")
        samples = add_room(samples, self.rooms, rate, random, self.clipped_share)
        samples = np.pad(samples, (lead, max(hop, int(spans.max() * rate / speed) - len(samples))))
        spectra = self.front_end.spectrogram(samples)[0] ** (2 // settings.power)
        starts = np.arange(len(spectra))[:, None] * hop

        def shares(own: Doubles) -> Floats:
            onsets, offsets = own.T * rate / speed + lead
            overlap = (np.minimum(offsets, starts + hop) - np.maximum(onsets, starts)) / hop
            return np.asarray(overlap.clip(0).sum(1).clip(0, 1), np.float32)

        active = shares(spans)
        level = np.float32(np.average(spectra.sum(1), weights=active))
        rendering = Rendering(spectra / level, active, {label: shares(own) for label, own in (also or {}).items()})
        if not self.teacher:
            return rendering
        embeddings, peaks = self.teacher.score(samples, rate)
        unsure = tuple(label for label, peak in peaks.items() if peak >= self.unsure_score)
        return replace(rendering, unsure=unsure, embeddings=embeddings)
