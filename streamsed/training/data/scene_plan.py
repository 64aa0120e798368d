"""Decides which sounds a batch of scenes holds, where, and how loud."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Doubles, Indices
from streamsed.training.data.augmenter import UNLABELLED, Bank, Sources
from streamsed.training.data.settings import SceneSettings
from streamsed.training.data.table import RenderingTable

USUAL_CLIP_FRAMES = 250
LEAD_IN_FRAMES = 175  # sounds may have begun before the scene
MOST_COUNTED_SOURCES = 40
UNBROKEN_SHARE = 0.7  # a rendering whose sound is on for less of it is not looped
DENSITIES = (0, 0.3, 0.6, 1.0, 1.0, 1.3, 1.5, 1.8)  # factors on a scene's sounds per minute
SILENT_SHARE, NOISE_SHARE, QUIET_SHARE = 0.04, 0.08, 0.2  # of the backgrounds
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Sounds:
    """Each field has an item for each sound."""

    scene: Indices
    start: Indices  # frames after the scene's, or before it
    length: Indices
    row: Indices  # of the table
    kin: Indices  # another row of its kind, towards which it is varied; -1 if it is not varied
    bout: Indices  # the sounds of one bout have one colour
    power: Doubles  # as a multiple of a usual background's
    tempo: Doubles
    looped: Mask
    swells: Mask
    background: Mask

    def __getitem__(self, which: Mask) -> Self:
        return type(self)(*(each[which] for each in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class _Kind:
    name: str
    recorded: Sources
    synthetic: Sources


def kinds_of(bank: Bank, *groups: str) -> dict[str, Sources]:
    return {kind: sources for group in groups for kind, sources in bank.get(group, {}).items()}


def _kinds(banks: Sequence[Bank], *groups: str) -> list[_Kind]:
    recorded, synthetic = (kinds_of(bank, *groups) for bank in banks)
    return [_Kind(name, recorded.get(name, []), synthetic.get(name, [])) for name in recorded | synthetic]


def _shares(weights: Doubles) -> Doubles:
    return weights / float(weights.sum() or 1)


class ScenePlanner:
    """It draws a kind, then a source, then a rendering, so that a long recording does not outweigh the rest."""

    def __init__(
        self,
        banks: tuple[Bank, Bank],
        classes: Sequence[str],
        table: RenderingTable,
        settings: SceneSettings,
        frame_seconds: float,
    ) -> None:
        """`banks` are the recorded one and the synthetic one."""
        self._table, self._settings, self._frame_seconds = table, settings, frame_seconds
        pools = [_kinds(banks, "other", "events"), _kinds(banks, UNLABELLED), _kinds(banks, "backgrounds")]
        kinds = [kind for pool in pools for kind in pool]
        labelled, unlabelled, beds = np.repeat(np.eye(len(pools), dtype=bool), [*map(len, pools)], axis=1)
        names = np.array([kind.name for kind in kinds])
        is_class = labelled & np.isin(names, classes)

        # Sources go by number. A group is the recorded or the synthetic ones of a kind.
        groups = [sources for kind in kinds for sources in (kind.recorded, kind.synthetic)]
        self._group_bounds = np.cumsum([0, *map(len, groups)])
        self._first_rows = np.array([table.rows[renderings[0]] for sources in groups for renderings in sources])
        self._row_counts = np.array([len(renderings) for sources in groups for renderings in sources])
        self._synthetic_shares = np.array(
            [(settings.synthetic[kind.name] if kind.recorded else 1) if kind.synthetic else 0 for kind in kinds]
        )

        weights = np.array([settings.weights.get(kind.name, 1.0) for kind in kinds])
        # A kind with a single recording should not be heard as often as one with fifty.
        by_variety = weights * np.minimum(np.diff(self._group_bounds[::2]), MOST_COUNTED_SOURCES) ** 0.5
        self._per_minute = (
            settings.events_per_minute * _shares(weights * is_class)
            + settings.others_per_minute * _shares(by_variety * (labelled & ~is_class))
            + settings.unlabelled_per_minute * _shares(by_variety * unlabelled)
        )
        self._bed_weights = by_variety * beds
        self._sustained, self._repeated = np.isin(names, settings.sustained), np.isin(names, settings.repeated)
        self._lasting_weights = np.where(is_class, 4.0, 1.0) * (self._sustained & labelled)

    def plan(self, frames: Indices, random: np.random.Generator) -> tuple[Sounds, Doubles]:
        """For scenes of so many `frames`: the sounds that reach into them, and the power of each one's plain noise."""
        count, choice = len(frames), random.random(len(frames))
        levels = np.where(random.random(count) < QUIET_SHARE, 10 ** random.uniform(-3.5, -0.5, count), 1)
        levels *= choice >= SILENT_SHARE
        # After a lasting sound has outlived the network's memory of the background, later ones must be heard over it.
        lasting, gains = self._lasting(frames, random), np.ones(count)
        gains[lasting.scene] = (1 + lasting.power) ** -random.uniform(0.5, 1, len(lasting.scene))
        lasting, levels = replace(lasting, power=lasting.power * gains[lasting.scene]), levels * gains

        with_bed = (choice >= SILENT_SHARE + NOISE_SHARE) & self._bed_weights.any()
        scenes = np.flatnonzero(with_bed)
        beds = replace(
            self._looped(self._bed_weights, scenes, random),
            length=frames[scenes],
            power=levels[scenes],
            swells=random.random(len(scenes)) < self._settings.swelling,
            background=np.ones(len(scenes), bool),
        )
        lasting = replace(lasting, bout=lasting.bout + count)
        sounds = Sounds.joined([beds, lasting, *self._bouts(frames, 2 * count, random)])
        return sounds[sounds.start + sounds.length > 0], levels * ~with_bed

    def _draw_kinds(self, weights: Doubles, count: int, random: np.random.Generator) -> tuple[Indices, Indices]:
        """Kinds, and a group of each."""
        kinds = random.choice(len(weights), count, p=_shares(weights)) if count else np.zeros(0, np.intp)
        return kinds, 2 * kinds + (random.random(count) < self._synthetic_shares[kinds])

    def _draw_sources(self, groups: Indices, random: np.random.Generator) -> Indices:
        sources: Indices = random.integers(self._group_bounds[groups], self._group_bounds[groups + 1])
        return sources

    def _draw_sounds(self, scenes: Indices, groups: Indices, sources: Indices, random: np.random.Generator) -> Sounds:
        """A rendering of each source, played once from its scene's start."""
        settings, count = self._settings, len(scenes)
        rows, kin = (
            self._first_rows[each] + random.integers(self._row_counts[each])
            for each in (sources, self._draw_sources(groups, random))
        )
        # A synthetic sound is one rendering, with the very pitch that it was meant to have.
        varied = (self._row_counts[sources] > 1) & (random.random(count) < settings.varied)
        tempo, none = np.exp(random.triangular(-1, 0, 1, count) * settings.stretch), np.zeros(count, bool)
        length = np.ceil(self._table.lengths[rows] / tempo).astype(np.intp)
        power = 10 ** (random.uniform(*settings.snr_db, count) / 10)
        return Sounds(scenes, 0 * scenes, length, rows, np.where(varied, kin, -1), scenes, power, tempo, *[none] * 3)

    def _looped(self, weights: Doubles, scenes: Indices, random: np.random.Generator) -> Sounds:
        _, groups = self._draw_kinds(weights, len(scenes), random)
        sounds = self._draw_sounds(scenes, groups, self._draw_sources(groups, random), random)
        return replace(sounds, looped=np.ones(len(scenes), bool))

    def _unbroken(self, sounds: Sounds) -> Mask:
        unbroken: Mask = self._table.active_shares[sounds.row] > UNBROKEN_SHARE
        return unbroken

    def _lasting(self, frames: Indices, random: np.random.Generator) -> Sounds:
        """Sounds that go on through most of a scene."""
        scenes = np.flatnonzero((random.random(len(frames)) < self._settings.lasting) & self._lasting_weights.any())
        start = random.uniform(-LEAD_IN_FRAMES, frames[scenes] / 3).astype(np.intp)
        length = (random.uniform(0.6, 1.3, len(scenes)) * (frames[scenes] - start)).astype(np.intp)
        sounds = self._looped(self._lasting_weights, scenes, random)
        sounds = replace(sounds, start=start, length=length, swells=random.random(len(scenes)) < 0.5)
        return sounds[self._unbroken(sounds)]

    def _bouts(self, frames: Indices, first_bout: int, random: np.random.Generator) -> list[Sounds]:
        """A bout is one sound, or several in a row, as in talk or a fit of crying. Each round adds one to each."""
        minutes = (frames + LEAD_IN_FRAMES) * self._frame_seconds / 60 * random.choice(DENSITIES, len(frames))
        scenes = np.repeat(np.arange(len(frames)), random.poisson(self._per_minute.sum() * minutes))
        kinds, groups = self._draw_kinds(self._per_minute, len(scenes), random)
        sources, starts = self._draw_sources(groups, random), random.integers(-LEAD_IN_FRAMES, frames[scenes])
        going_on = self._repeated[kinds] & (random.random(len(scenes)) < 0.15)
        left, rounds = np.arange(len(scenes)), list[Sounds]()
        while count := len(left):
            sounds = self._draw_sounds(scenes[left], groups[left], sources[left], random)
            looped = self._sustained[kinds[left]] & self._unbroken(sounds) & (random.random(count) < 0.33)
            length = np.where(looped, (USUAL_CLIP_FRAMES * random.uniform(0.3, 2, count)).astype(int), sounds.length)
            power = rounds[0].power[left] if rounds else sounds.power
            rounds.append(
                replace(sounds, start=starts[left], length=length, bout=first_bout + left, power=power, looped=looped)
            )
            starts[left] += length + (random.uniform(0.2, 1.2, count) / self._frame_seconds).astype(np.intp)
            again = random.random(count) < np.where(going_on[left], 0.8, 0.15)
            left = left[again & (starts[left] < frames[scenes[left]])]
            changing = left[going_on[left] & (random.random(len(left)) < 0.4)]
            sources[changing] = self._draw_sources(groups[changing], random)
        return rounds
