"""Lays planned sounds into scenes that lie end to end: which frame of the table goes to which frame of a scene."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from streamsed.arrays import Indices
from streamsed.training.data.scene_plan import Sounds
from streamsed.training.data.settings import SLOT_FRAMES
from streamsed.training.data.table import RenderingTable, starts_of
from streamsed.training.upload import upload


def spread(counts: Indices, device: torch.device) -> tuple[Tensor, Tensor]:
    """For the items of groups of these sizes: the number of each one's group, and its own number within that."""
    total = int(counts.sum())
    groups = torch.repeat_interleave(upload(counts, device), output_size=total)
    return groups, torch.arange(total, device=device) - upload(starts_of(counts), device)[groups]


class Placement:
    """Its tensors have an item for each heard frame of each sound."""

    def __init__(self, sounds: Sounds, frames: Indices, table: RenderingTable, random: np.random.Generator) -> None:
        self._sounds, self._table, self._device = sounds, table, table.spectra.device
        self._upload = partial(upload, device=self._device)
        first = sounds.start.clip(0)
        self._counts = np.minimum(sounds.start + sounds.length, frames[sounds.scene]) - first
        self._firsts = starts_of(frames)[sounds.scene] + first
        self.sound, self.step = spread(self._counts, self._device)
        self.scene_frame = self._upload(self._firsts)[self.sound] + self.step

        # A loop goes to and fro, from anywhere.
        low, high = table.loops[sounds.row].T
        skipped = np.where(sounds.looped, random.integers(2 * (high - low) + 1), first - sounds.start)
        columns = np.stack([skipped, high, high - low, table.lengths[sounds.row] - 1, sounds.looped])
        skip, top, reach, last, looped = self._upload(columns)[:, self.sound]
        time = self.step + skip
        once = (time * self._upload(sounds.tempo)[self.sound]).long().minimum(last)
        self.own_frame = torch.where(looped > 0, top - (time % (2 * reach).clamp(min=1) - reach).abs(), once)

    def spectra(self) -> Tensor:
        starts = self._upload(self._table.starts[self._sounds.row])
        return self._table.spectra.index_select(0, starts[self.sound] + self.own_frame).float()

    def labels(self, frames: int) -> tuple[Tensor, Tensor]:
        """Both (frames, outputs): the share of a frame in which a sound is on, and whether one may be."""
        table, sounds = self._table, self._sounds
        outputs = table.unsure.shape[1]
        by_sound = np.where(sounds.background[:, None], outputs, table.track_outputs[sounds.row])
        tracks = self._upload(by_sound)[self.sound]
        active = table.activity[self._upload(table.track_starts[sounds.row])[self.sound] + self.own_frame[:, None]]
        on = torch.zeros(frames, outputs + 1, device=self._device)
        places = self.scene_frame[:, None] * (outputs + 1) + tracks
        on.view(-1).scatter_reduce_(0, places.flatten(), active.flatten().float(), "amax")
        doubts = table.unsure[self._upload(sounds.row)].float().index_select(0, self.sound)
        return on[:, :-1], on.new_zeros(frames, outputs).index_add_(0, self.scene_frame, doubts) > 0

    def embeddings(self, power: Tensor, slots: int) -> tuple[Tensor, Tensor]:
        """For each slot: the sum of its sounds' embeddings, weighted by their `power`; and the sum of the weights."""
        table, rows = self._table, self._sounds.row
        sums, weights = power.new_zeros(slots, table.embeddings.shape[1]), power.new_zeros(slots)
        if not len(table.embeddings):
            return sums, weights
        # A piece is what one sound has of one slot.
        first_slots = self._firsts // SLOT_FRAMES
        counts = (self._firsts + self._counts - 1) // SLOT_FRAMES + 1 - first_slots
        piece = self._upload(starts_of(counts) - first_slots)[self.sound] + self.scene_frame // SLOT_FRAMES
        sound, number = spread(counts, self._device)
        by_piece = power.new_zeros(len(sound)).index_add_(0, piece, power)
        columns = [first_slots, self._firsts, self._counts, starts_of(self._counts)]
        columns += [table.embedding_starts[rows], table.embedding_counts[rows], table.lengths[rows]]
        first_slot, first, heard, item, start, count, length = self._upload(np.stack(columns))[:, sound]
        slot = first_slot + number
        middle = self.own_frame[item + (slot * SLOT_FRAMES + SLOT_FRAMES // 2 - first).clamp(min=0).minimum(heard - 1)]
        own = table.embeddings.index_select(0, start + middle * count // length)
        return sums.index_add_(0, slot, own * by_piece[:, None]), weights.index_add_(0, slot, by_piece)
