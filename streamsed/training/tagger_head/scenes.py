"""Short scenes as waveforms, as unlike the bank's clean clips as real rooms and microphones are."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from streamsed.arrays import Doubles, Floats
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.simulation.microphones import add_microphone, equalise
from streamsed.simulation.rooms import add_room
from streamsed.simulation.synthesis import noise
from streamsed.training.data.augmenter import pick
from streamsed.training.data.bank import source_of

RATE, SECONDS = 16_000, 8
MOST_COUNTED_SOURCES = 40
SPEED_SPREAD = 0.18  # natural logarithm
SOUND_COUNTS = (0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4)
SNR_DB = (2.0, 32.0)
ClipsBySource = list[list[Path]]  # the clips of one kind, by the recording that they were cut from


@dataclass(frozen=True)
class WaveScene:
    samples: Floats
    spans: list[tuple[str, float, float]]  # a kind, and the seconds between which it is on


def by_kind(clips: Iterable[Path]) -> dict[str, ClipsBySource]:
    kinds: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        kinds[clip.parent.name][source_of(clip)].append(clip)
    return {kind: list(sources.values()) for kind, sources in kinds.items()}


class _Pool:
    """Draws a kind, then a source, then a clip. A kind with one recording is not heard as often as one with fifty."""

    def __init__(
        self,
        recorded: Mapping[str, ClipsBySource],
        synthetic: Mapping[str, float],
        weights: Mapping[str, float],
        read: Callable[[Path], Floats],
    ) -> None:
        self._read = read
        choices = [(kind, sources, min(len(sources), MOST_COUNTED_SOURCES)) for kind, sources in recorded.items()]
        made: list[tuple[str, ClipsBySource, float]] = [(kind, [], worth) for kind, worth in synthetic.items()]
        self._choices = [*choices, *made]
        shares = np.array([count**0.5 * weights.get(kind, 1.0) for kind, _, count in self._choices])
        self._shares = shares / shares.sum()

    def bout(self, random: np.random.Generator) -> tuple[str, Callable[[], tuple[Floats, Doubles]]]:
        """A kind, and what draws sounds of one of its sources, with the spans in which they are on."""
        kind, sources, _ = self._choices[random.choice(len(self._choices), p=self._shares)]
        if not sources:
            made = KINDS[kind].draw(RATE, random)
            return kind, lambda: made
        clips, speed = pick(sources, random), np.exp(SPEED_SPREAD * random.triangular(-1, 0, 1))

        def draw() -> tuple[Floats, Doubles]:
            clip = self._read(pick(clips, random))
            clip = clip[random.integers(max(1, len(clip) - SECONDS * RATE)) :][: SECONDS * RATE]
            samples = soxr.resample(clip, round(RATE * speed, -2), RATE, quality="LQ")
            return samples, active_spans(samples, RATE)

        return kind, draw


class WindowSceneMixer:
    """`synthetic` says for how many recordings each synthetic kind counts."""

    def __init__(
        self,
        sounds: Mapping[str, ClipsBySource],
        beds: Mapping[str, ClipsBySource],
        rooms: Sequence[Floats],
        synthetic: Mapping[str, float],
        weights: Mapping[str, float],
        read: Callable[[Path], Floats],
    ) -> None:
        made_beds = {kind: worth for kind, worth in synthetic.items() if KINDS[kind].group == "backgrounds"}
        made_sounds = {kind: worth for kind, worth in synthetic.items() if kind not in made_beds}
        self._sounds, self._beds = _Pool(sounds, made_sounds, weights, read), _Pool(beds, made_beds, weights, read)
        self._rooms = rooms

    def draw(self, random: np.random.Generator) -> WaveScene:
        scene = WaveScene(np.zeros(SECONDS * RATE, np.float32), [])
        self._add_bed(scene, random)
        for _ in range(pick(SOUND_COUNTS, random)):
            self._add_bout(scene, random)
        return WaveScene(add_microphone(scene.samples, RATE, random), scene.spans)

    def _add_bed(self, scene: WaveScene, random: np.random.Generator) -> None:
        choice, length = random.random(), len(scene.samples)
        if choice < 0.12:
            return
        if choice < 0.27:
            bed = noise(length, random).astype(np.float32)
        else:
            kind, draw = self._beds.bout(random)
            bed = np.pad(equalise(draw()[0], 3, random), (0, length), "symmetric")[:length]
            scene.spans.append((kind, 0, SECONDS))
        scene.samples[:] = bed / (bed.std() + 1e-9) * (0.1 if random.random() < 0.2 else 1)

    def _add_bout(self, scene: WaveScene, random: np.random.Generator) -> None:
        """One sound, or several of one source in a row."""
        kind, draw = self._sounds.bout(random)
        dry, start, spans = np.zeros(2 * len(scene.samples), np.float32), random.uniform(0, 0.6 * SECONDS), []
        lead = random.uniform(0, 0.25 * SECONDS)  # it may have begun before the scene
        while start < SECONDS:
            samples, own = draw()
            part = dry[round(start * RATE) :][: len(samples)]
            part += samples[: len(part)]
            spans.append(own + start)
            start += len(samples) / RATE + random.exponential(0.4) if random.random() < 0.55 else SECONDS
        every = np.concatenate(spans)
        level = np.concatenate([dry[first:stop] for first, stop in (every * RATE).astype(int)]).std()
        heard = dry[round(lead * RATE) :][: len(scene.samples)]
        if heard.any():
            wet = equalise(add_room(heard, self._rooms, RATE, random)[: len(heard)], 3.5, random)
            gain = 10 ** (random.uniform(*SNR_DB) / 20) * heard.std() / (level * wet.std() + 1e-12)
            scene.samples[:] += wet * np.float32(gain)
            scene.spans.extend((kind, onset, offset) for onset, offset in (every - lead).tolist())
