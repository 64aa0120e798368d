"""A mixer's renderings, end to end in a few tensors, so that a whole batch of sounds is read at once."""

from collections.abc import Mapping, Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from streamsed.arrays import Floats, Indices
from streamsed.training.data.augmenter import Rendering
from streamsed.training.data.labelling import Labelling
from streamsed.training.upload import upload

EDGE_FRAMES = 6  # a rendering fades in and out at its ends, which a loop must leave out
ARRAYS_AT_ONCE = 500


def starts_of(lengths: Sequence[int] | Indices) -> Indices:
    """Where each begins, if they lie end to end."""
    starts: Indices = np.cumsum(lengths) - lengths
    return starts


def _joined(arrays: Sequence[Floats], device: torch.device) -> Tensor:
    """In bfloat16, which has the range that power needs, and is right to 0.02 dB."""
    joined = torch.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), dtype=torch.bfloat16, device=device)
    start = 0
    for some in batched(arrays, ARRAYS_AT_ONCE):
        part = torch.from_numpy(np.concatenate(some))
        joined[start : start + len(part)] = part.to(device)
        start += len(part)
    return joined


def _loop(active: Floats) -> tuple[int, int]:
    """The first and last frame of the part in which the sound is on."""
    first, last = np.flatnonzero(active >= active.max() / 2)[[0, -1]]
    edge = min(EDGE_FRAMES, (last - first) // 4)
    return first + edge, last - edge


class RenderingTable:
    """A row for each rendering. Arrays serve the planning of scenes, and tensors the mixing."""

    def __init__(self, labellings: Mapping[Rendering, Labelling], outputs: int, device: torch.device) -> None:
        self.rows = {rendering: row for row, rendering in enumerate(labellings)}
        self.lengths: Indices = np.array([len(each.active) for each in labellings])
        self.starts = starts_of(self.lengths)
        self.active_shares = np.array([each.active.mean() for each in labellings])
        self.loops: Indices = np.array([_loop(each.active) for each in labellings])
        self.spectra = _joined([each.spectra for each in labellings], device)
        self.band_power = _joined([np.einsum("tb->b", each.spectra)[None] for each in labellings], device)

        units = max((each.embeddings.shape[1] for each in labellings if each.embeddings is not None), default=0)
        none = np.zeros((0, units), np.float32)
        embeddings = [none if each.embeddings is None else each.embeddings for each in labellings]
        self.embedding_counts: Indices = np.array([*map(len, embeddings)])
        self.embedding_starts = starts_of(self.embedding_counts)
        self.embeddings = _joined(embeddings, device)

        # A track is one output's activity. Those that a row lacks go to a further output, which is dropped.
        tracks = max(len(own.active) for own in labellings.values())
        self.track_outputs: Indices = np.full((len(labellings), tracks), outputs)
        self.track_starts: Indices = np.zeros_like(self.track_outputs)
        unsure, activity, start = np.zeros((len(labellings), outputs), bool), [], 0
        for row, own in enumerate(labellings.values()):
            unsure[row, own.unsure] = True
            for track, (output, active) in enumerate(own.active.items()):
                self.track_outputs[row, track], self.track_starts[row, track] = output, start
                activity.append(active)
                start += len(active)
        self.unsure = upload(unsure, device)
        self.activity = _joined([*activity, np.zeros(self.lengths.max(), np.float32)], device)
