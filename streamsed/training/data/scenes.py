"""Draws labelled scenes from banks of renderings, by adding power spectra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamsed.arrays import Doubles, Floats, Indices
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.simulation.activity import LONGEST_GAP_SECONDS
from streamsed.training.data.augmenter import ALTERED, UNLABELLED, Bank, Rendering, Sources, pick
from streamsed.training.data.channel import Channel
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.variation import swelling, varied

EDGE_FRAMES = 6  # a rendering fades in and out at its ends, which a loop must leave out
USUAL_CLIP_FRAMES = 250
MOST_COUNTED_SOURCES = 40
UNBROKEN_SHARE = 0.7  # a rendering whose sound is on for less of it is not looped
TINY = np.float32(1e-20)
UNSURE = -1.0  # in place of a label
SLOT_FRAMES = 32  # share one of the teacher's embeddings


@dataclass(frozen=True)
class Scene:
    spectra: Floats  # (frames, bands) linear power
    labels: Floats  # (frames, outputs) the share of each frame in which a sound is on, or UNSURE
    embeddings: Floats  # (slots, units) the teacher's, of the sounds in each slot, averaged by their power
    covered: Floats  # (slots,) the share of each slot's power that `embeddings` stand for

    def split(self, count: int) -> list["Scene"]:
        return list(map(Scene, *(np.split(each, count) for each in vars(self).values())))


@dataclass(frozen=True)
class _Bout:
    """What the renderings of one bout have in common."""

    kind: str
    colour: Floats  # (bands,) gains
    power: float  # as a multiple of the background's


def _kinds(bank: Bank, *groups: str) -> dict[str, Sources]:
    return {kind: sources for group in groups for kind, sources in bank.get(group, {}).items()}


class SceneMixer:
    """The outputs are the classes, then the banks' other kinds: naming those teaches a network what to ignore."""

    def __init__(
        self, recorded: Bank, synthetic: Bank, classes: Sequence[str], front_end: FrontEnd, settings: SceneSettings
    ) -> None:
        sounds = [_kinds(bank, "other", "events") for bank in (recorded, synthetic)]
        unlabelled = _kinds(recorded, UNLABELLED)
        beds = [_kinds(bank, "backgrounds") for bank in (recorded, synthetic)]
        if missing := sorted(set(classes).difference(*sounds)):
            raise DataError(f"the sound bank has no events/{missing[0]}: add it, or take the class out of the recipe")
        self.outputs = [*classes, *sorted(set(sounds[0] | sounds[1]) - set(classes))]
        self._columns = {name: column for column, name in enumerate(self.outputs)}
        self._settings, self._sounds, self._beds = settings, [unlabelled | sounds[0], sounds[1]], beds
        self._bed_names = list(beds[0] | beds[1])
        self._class_count, others = len(classes), self.outputs[len(classes) :]
        pools = (
            (settings.events_per_minute, {name: settings.weights.get(name, 1.0) for name in classes}),
            (settings.others_per_minute, {name: self._variety(name, sounds) for name in others}),
            (settings.unlabelled_per_minute, {name: self._variety(name, [unlabelled]) for name in unlabelled}),
        )
        self._names = [name for _, weights in pools for name in weights]
        self._per_minute = np.concatenate([rate * _shares([*weights.values()]) for rate, weights in pools])
        embeddings = next(iter((sounds[0] | sounds[1]).values()))[0][0].embeddings
        self._units = 0 if embeddings is None else embeddings.shape[1]
        self._bed_shares = _shares([self._variety(name, beds) for name in self._bed_names])
        self._lasting_outputs = [index for index, name in enumerate(self.outputs) if name in settings.sustained]
        self._lasting_shares = _shares([4 if index < len(classes) else 1 for index in self._lasting_outputs])
        self._channel = Channel(front_end, settings)
        self._rate = 1 / front_end.settings.frame_seconds

    def _variety(self, name: str, banks: Sequence[dict[str, Sources]]) -> float:
        """A kind with a single recording should not be heard as often as one with fifty."""
        count = min(MOST_COUNTED_SOURCES, sum(len(bank.get(name, ())) for bank in banks))
        return float(count**0.5) * self._settings.weights.get(name, 1.0)

    def _sources(self, name: str, banks: Sequence[dict[str, Sources]], random: np.random.Generator) -> Sources:
        recorded, synthetic = (bank.get(name, []) for bank in banks)
        return (
            synthetic if not recorded or (synthetic and random.random() < self._settings.synthetic[name]) else recorded
        )

    def _pick_rendering(
        self, renderings: Sequence[Rendering], sources: Sources, random: np.random.Generator
    ) -> Rendering:
        rendering = pick(renderings, random)
        # A synthetic sound is one rendering, with the very pitch that it was meant to have.
        if len(renderings) == 1 or random.random() >= self._settings.varied:
            return rendering
        return replace(
            rendering, spectra=varied(rendering.spectra, pick(pick(sources, random), random).spectra, random)
        )

    def draw(self, frames: int, random: np.random.Generator) -> Scene:
        slots = -(-frames // SLOT_FRAMES)
        shapes = (frames, len(self._channel.band_hz)), (frames, len(self.outputs)), (slots, self._units), (slots,)
        scene = Scene(*(np.zeros(shape, np.float32) for shape in shapes))
        self._add_background(scene, random)
        lead_in = USUAL_CLIP_FRAMES * 0.7  # sounds may have begun before the scene
        if len(self._lasting_shares) and random.random() < self._settings.lasting:
            self._add_lasting(scene, int(random.uniform(-lead_in, frames / 3)), random)
        minutes = (frames + lead_in) / self._rate / 60 * random.choice([0, 0.3, 0.6, 1.0, 1.0, 1.3, 1.5, 1.8])
        for name in random.permutation(np.repeat(self._names, random.poisson(self._per_minute * minutes))).tolist():
            self._add_bout(scene, name, int(random.uniform(-lead_in, frames)), random)
        scene.embeddings[:] /= scene.covered[:, None] + TINY
        scene.covered[:] /= np.add.reduceat(scene.spectra.sum(1), range(0, frames, SLOT_FRAMES)) + TINY
        scene = replace(scene, spectra=self._channel.recorded(scene.spectra, random))
        if random.random() < 0.15:
            self._interrupt(scene, random)
        if random.random() < 0.5:
            scene.spectra[:] += self._channel.residue(random)
        return scene

    def recoloured(self, scene: Scene, random: np.random.Generator) -> Scene:
        return replace(
            scene, spectra=self._channel.shifted(scene.spectra, random, 0.5) * self._channel.colour(random, 0.6)
        )

    def _interrupt(self, scene: Scene, random: np.random.Generator) -> None:
        """Lost packets, a codec's priming, a noise gate, a mute button, or the padding of an edited clip."""
        for _ in range(random.integers(1, 4)):
            start = 0 if random.random() < 0.35 else random.integers(len(scene.spectra))
            length = int(np.exp(random.uniform(0, np.log(0.8 * USUAL_CLIP_FRAMES))))
            scene.spectra[start : start + length] *= 0 if random.random() < 0.6 else 10 ** random.uniform(-7, -4)
            scene.spectra[start + length : start + length + 1] *= 10 ** random.uniform(-4, 0)
            if length > LONGEST_GAP_SECONDS * self._rate or start == 0:
                scene.labels[start : start + length] = 0
                scene.covered[start // SLOT_FRAMES : (start + length) // SLOT_FRAMES] = 0

    def _add_background(self, scene: Scene, random: np.random.Generator) -> None:
        choice, channel, frames = random.random(), self._channel, len(scene.spectra)
        if choice < 0.04:
            return
        rendering = None
        if choice < 0.12 or not self._bed_names:
            bed = channel.noise(frames, random) * (channel.band_hz ** -random.uniform(0, 2.5)).astype(np.float32)
        else:
            name = self._bed_names[random.choice(len(self._bed_names), p=self._bed_shares)]
            sources = self._sources(name, self._beds, random)
            rendering = self._pick_rendering(pick(sources, random), sources, random)
            order = _looped(rendering, frames, random)
            bed = channel.shifted(rendering.spectra[order], random)
        if random.random() < self._settings.swelling:
            bed = swelling(bed, random)
        bed = bed * channel.colour(random, 1.25)
        level = 10 ** random.uniform(-3.5, -0.5) if random.random() < 0.2 else 1
        scene.spectra[:] = bed * np.float32(level / (bed.sum(1).mean() + TINY))
        if rendering:
            self._mark_unsure(scene.labels, name, rendering)
            _add_embeddings(scene, rendering, order, 0, scene.spectra)

    def _mark_unsure(self, labels: Floats, kind: str, rendering: Rendering) -> None:
        """A clip with no label may be any of the kinds that are no class, since the teacher was not asked of those."""
        names = [*rendering.unsure, *self._settings.unsure.get(rendering.unsure[-1] if kind == ALTERED else kind, ())]
        columns = [self._columns[name] for name in names if name in self._columns]
        if kind not in self._columns and kind not in self._bed_names:
            columns += range(self._class_count, len(self.outputs))
        if columns:
            own = labels[:, columns]
            labels[:, columns] = np.where(own > 0, own, np.float32(UNSURE))

    def _add_lasting(self, scene: Scene, start: int, random: np.random.Generator) -> None:
        """A sound that outlasts the network's memory of the background. Later sounds must be heard over it."""
        name = self.outputs[random.choice(self._lasting_outputs, p=self._lasting_shares)]
        sources = self._sources(name, self._sounds, random)
        rendering = self._pick_rendering(pick(sources, random), sources, random)
        if rendering.active.mean() < UNBROKEN_SHARE:
            return
        order = _looped(rendering, int(random.uniform(0.6, 1.3) * (len(scene.spectra) - start)), random)
        bout = self._draw_bout(name, random)
        self._place(scene, bout, rendering, order, start, random, swells=random.random() < 0.5)
        gain = np.float32((1 + bout.power) ** -random.uniform(0.5, 1))
        for sums in (scene.spectra, scene.embeddings, scene.covered):
            sums *= gain

    def _add_bout(self, scene: Scene, name: str, start: int, random: np.random.Generator) -> None:
        """One sound, or several in a row, as in talk or a fit of crying."""
        sources = self._sources(name, self._sounds, random)
        renderings = pick(sources, random)
        bout = self._draw_bout(name, random)
        going_on = name in self._settings.repeated and random.random() < 0.15
        while start < len(scene.spectra):
            rendering = self._pick_rendering(renderings, sources, random)
            order = self._frame_order(rendering, name in self._settings.sustained, random)
            self._place(scene, bout, rendering, order, start, random)
            if random.random() > (0.8 if going_on else 0.15):
                return
            start += len(order) + int(random.uniform(0.2, 1.2) * self._rate)
            renderings = pick(sources, random) if going_on and random.random() < 0.4 else renderings

    def _draw_bout(self, name: str, random: np.random.Generator) -> _Bout:
        colour = self._channel.colour(random) * self._channel.pass_band(random, 0.6)
        return _Bout(name, colour, 10 ** (random.uniform(*self._settings.snr_db) / 10))

    def _place(
        self,
        scene: Scene,
        bout: _Bout,
        rendering: Rendering,
        order: Indices,
        start: int,
        random: np.random.Generator,
        swells: bool = False,
    ) -> None:
        heard = order[max(0, -start) : len(scene.spectra) - start]
        if not len(heard):
            return
        where = slice(max(0, start), max(0, start) + len(heard))
        by_band = rendering.spectra[::4].sum(0) + np.float32(1e-20)
        gain = np.float32(bout.power * by_band.sum() / (by_band @ bout.colour))
        spectra = self._channel.shifted(rendering.spectra[heard], random) * (bout.colour * gain)
        spectra = swelling(spectra, random) if swells else spectra
        scene.spectra[where] += spectra
        _add_embeddings(scene, rendering, heard, where.start, spectra)
        self._mark_unsure(scene.labels[where], bout.kind, rendering)
        own = [name for name in self._settings.labels_of(bout.kind) if name in self._columns]
        for label, active in {**rendering.also, **dict.fromkeys(own, rendering.active)}.items():
            column, on = scene.labels[where, self._columns[label]], active[heard]
            np.maximum(column, on, out=column, where=on > 0)

    def _frame_order(self, rendering: Rendering, sustained: bool, random: np.random.Generator) -> Indices:
        length = len(rendering.active)
        if sustained and rendering.active.mean() > UNBROKEN_SHARE and random.random() < 0.33:
            return _looped(rendering, int(USUAL_CLIP_FRAMES * random.uniform(0.3, 2)), random)
        tempo = np.exp(random.triangular(-1, 0, 1) * self._settings.stretch)
        return np.arange(0, length, tempo).astype(np.intp).clip(max=length - 1)


def _add_embeddings(scene: Scene, rendering: Rendering, order: Indices, start: int, spectra: Floats) -> None:
    """`spectra` are the rendering's frames in `order`, as they lie in the scene from `start` on."""
    if rendering.embeddings is None:
        return
    firsts = np.arange(-(start % SLOT_FRAMES), len(order), SLOT_FRAMES)
    power = np.add.reduceat(spectra.sum(1), firsts.clip(0))
    middles = order[(firsts + SLOT_FRAMES // 2).clip(0, len(order) - 1)]
    slots = slice(start // SLOT_FRAMES, start // SLOT_FRAMES + len(firsts))
    scene.embeddings[slots] += (
        power[:, None] * rendering.embeddings[middles * len(rendering.embeddings) // len(rendering.active)]
    )
    scene.covered[slots] += power


def _shares(weights: Sequence[float]) -> Doubles:
    return np.array(weights, np.float64) / float(sum(weights) or 1)


def _looped(rendering: Rendering, frames: int, random: np.random.Generator) -> Indices:
    """Goes to and fro over the part of a rendering in which the sound is on."""
    on = np.flatnonzero(rendering.active >= rendering.active.max() / 2)
    edge = min(EDGE_FRAMES, (on[-1] - on[0]) // 4)
    forth = np.arange(on[0] + edge, on[-1] - edge + 1)
    cycle = np.concatenate([forth, forth[-2:0:-1]])
    return cycle[(np.arange(frames) + random.integers(len(cycle))) % len(cycle)]
