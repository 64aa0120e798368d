"""Keeps renderings on disk, and maps them back into memory."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamsed.atomic import written_whole
from streamsed.training.data.array_files import write_array
from streamsed.training.data.augmenter import Bank, Rendering

CACHE_FORMAT = 4


class CachedRendering(NamedTuple):
    group: str
    kind: str
    source: str
    rendering: Rendering


def as_bank(entries: Iterable[CachedRendering]) -> Bank:
    kinds: dict[tuple[str, str], dict[str, list[Rendering]]] = defaultdict(lambda: defaultdict(list))
    for group, kind, source, rendering in entries:
        kinds[group, kind][source].append(rendering)
    bank: Bank = {}
    for (group, kind), sources in kinds.items():
        bank.setdefault(group, {})[kind] = list(sources.values())
    return bank


def _save(entries: list[CachedRendering], array_path: Path, index_path: Path) -> None:
    """The array is flat: each rendering's activity, spectra and embeddings, end to end."""
    parts = [
        [rendering.active, rendering.spectra, *([] if rendering.embeddings is None else [rendering.embeddings])]
        for *_, rendering in entries
    ]
    index = [
        [*entry[:3], entry.rendering.unsure, [each.shape for each in own]]
        for entry, own in zip(entries, parts, strict=True)
    ]
    flat = [each for own in parts for each in own]
    with written_whole(index_path) as partial_index, written_whole(array_path) as partial_array:
        write_array(partial_array, (sum(each.size for each in flat),), flat)
        partial_index.write_text(json.dumps(index), encoding="utf-8")


def cached_entries(key: object, make: Callable[[], Iterable[CachedRendering]], cache: Path) -> list[CachedRendering]:
    """`make` is called only if the cache has nothing for `key`."""
    digest = hashlib.sha256(repr((CACHE_FORMAT, key)).encode()).hexdigest()[:16]
    array_path, index_path = cache / f"takes-{digest}.npy", cache / f"takes-{digest}.json"
    if not index_path.exists():
        _save(list(make()), array_path, index_path)
    rest, entries = np.asarray(np.load(array_path, mmap_mode="r")), []
    for group, kind, source, unsure, shapes in json.loads(index_path.read_bytes()):
        parts = []
        for shape in shapes:
            size = math.prod(shape)
            parts.append(rest[:size].reshape(shape))
            rest = rest[size:]
        entries.append(
            CachedRendering(group, kind, source, Rendering(parts[1], parts[0], {}, tuple(unsure), *parts[2:]))
        )
    return entries
