"""Mixes batches of labelled scenes by adding power spectra, on the device that trains."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from streamsed.arrays import Indices
from streamsed.detection.features import FrontEnd
from streamsed.errors import DataError
from streamsed.training.data.augmenter import Bank
from streamsed.training.data.channel import Channel
from streamsed.training.data.device_random import DeviceRandom
from streamsed.training.data.dropouts import draw_dropouts
from streamsed.training.data.labelling import label_renderings
from streamsed.training.data.placement import Placement, spread
from streamsed.training.data.scene_plan import ScenePlanner, Sounds, kinds_of
from streamsed.training.data.settings import SLOT_FRAMES, SceneSettings
from streamsed.training.data.table import RenderingTable
from streamsed.training.data.variation import Variation
from streamsed.training.upload import upload

TINY = 1e-20
UNSURE = -1.0  # in place of a label


class Scenes(NamedTuple):
    """They lie end to end, or side by side along a further, first axis."""

    spectra: Tensor  # (frames, bands) linear power
    labels: Tensor  # (frames, outputs) the share of each frame in which a sound is on, or UNSURE
    embeddings: Tensor  # (slots, units) the teacher's, of the sounds in each slot, averaged by their power
    covered: Tensor  # (slots,) the share of each slot's power that `embeddings` stand for

    def side_by_side(self, count: int) -> "Scenes":
        return Scenes(*(each.unflatten(0, (count, len(each) // count)) for each in self))


class SceneMixer:
    """The outputs are the classes, then the banks' other kinds: naming those teaches a network what to ignore."""

    def __init__(
        self,
        recorded: Bank,
        synthetic: Bank,
        classes: Sequence[str],
        front_end: FrontEnd,
        settings: SceneSettings,
        device: torch.device,
    ) -> None:
        self._synthetic, self._classes, self._settings, self._device = synthetic, classes, settings, device
        self._frame_seconds, self._upload = front_end.settings.frame_seconds, partial(upload, device=device)
        other_kinds = sorted(self._labelled_kinds(recorded) - set(classes))
        self.outputs = [*classes, *other_kinds]
        labellings = label_renderings([recorded, synthetic], classes, other_kinds, settings)
        self._table = RenderingTable(labellings, len(self.outputs), device)
        self._planner = self._planner_of(recorded)
        self._channel = Channel(front_end, settings, device)

    def restricted(self, recorded: Bank) -> Self:
        """A mixer that shares this one's memory, and draws on some of its recorded sources alone."""
        mixer = copy.copy(self)
        mixer._planner = self._planner_of(recorded)
        return mixer

    def _labelled_kinds(self, recorded: Bank) -> set[str]:
        return {kind for bank in (recorded, self._synthetic) for kind in kinds_of(bank, "other", "events")}

    def _planner_of(self, recorded: Bank) -> ScenePlanner:
        if missing := sorted(set(self._classes) - self._labelled_kinds(recorded)):
            raise DataError(f"the sound bank has no events/{missing[0]}: add it, or take the class out of the recipe")
        banks = recorded, self._synthetic
        return ScenePlanner(banks, self._classes, self._table, self._settings, self._frame_seconds)

    def clips(self, count: int, frames: int, random: np.random.Generator) -> Scenes:
        """Equally long scenes, side by side."""
        scenes = self.draw(np.full(count, frames + -frames % SLOT_FRAMES), random).side_by_side(count)
        return scenes._replace(spectra=scenes.spectra[:, :frames], labels=scenes.labels[:, :frames])

    def draw(self, frames: Indices, random: np.random.Generator) -> Scenes:
        """Scenes of so many `frames` each, end to end. They must add up to whole slots."""
        count, total, channel = len(frames), int(frames.sum()), self._channel
        sounds, noise_power = self._planner.plan(frames, random)
        placement, (scene, _) = Placement(sounds, frames, self._table, random), spread(frames, self._device)
        on_device = DeviceRandom(random, self._device)
        noise_gains = channel.noise_colours(count, on_device) * self._upload(noise_power)[:, None]
        spectra = channel.noise(total, on_device).mul_(noise_gains.index_select(0, scene))
        heard = self._shaped(sounds, placement, on_device) if len(sounds.row) else spectra[:0].clone()
        spectra.index_add_(0, placement.scene_frame, heard)
        sums, weights = placement.embeddings(heard.sum(1), total // SLOT_FRAMES)
        covered = weights / (spectra.view(len(weights), -1).sum(1) + TINY)
        on, unsure = placement.labels(total)

        gains, kept = map(self._upload, draw_dropouts(frames, self._frame_seconds, random))
        residues = channel.residues(count, on_device) * on_device.chance(0.5, count, 1)
        spectra = channel.recorded(spectra, scene, count, on_device).mul_(gains[:, None])
        return Scenes(
            spectra.add_(residues.index_select(0, scene)),
            torch.where(on > 0, on, unsure * UNSURE).mul_(kept[:, None]),
            sums / (weights[:, None] + TINY),
            covered * kept.view(len(weights), -1).amax(1),
        )

    def _shaped(self, sounds: Sounds, placement: Placement, random: DeviceRandom) -> Tensor:
        """The sounds' frames, each sound with its own pitch, colour and power."""
        channel, sound = self._channel, placement.sound
        count, bouts = len(sounds.row), int(sounds.bout.max()) + 1
        variation = Variation(sound, placement.step, self._upload(sounds.kin >= 0), random)
        by_bout = channel.colours(bouts, random) * channel.pass_bands(bouts, random, 0.6)
        background, bout = self._upload(sounds.background), self._upload(sounds.bout)
        colours = torch.where(background[:, None], channel.colours(count, random, 1.25), by_bout[bout])
        own, kin = (self._table.band_power[self._upload(rows)].float() for rows in (sounds.row, sounds.kin))
        colours *= variation.borrowed_colours(own, kin)
        plain = placement.spectra()
        shaped = variation.moved(variation.with_contrast(plain), self._settings.band_shift)
        shaped *= colours.index_select(0, sound)
        before, after = (plain.new_zeros(count).index_add_(0, sound, each.sum(1)) for each in (plain, shaped))
        shaped *= (self._upload(sounds.power) * before / (after + TINY))[sound, None]
        return shaped.mul_(variation.level_changes(self._upload(sounds.swells), plain.shape[1]))
