"""Keeps takes on disk, and maps them back into memory."""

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
from streamsed.training.data.augmenter import Bank, Take

CACHE_FORMAT = 3


class Entry(NamedTuple):
    group: str
    kind: str
    source: str
    take: Take


def as_bank(entries: Iterable[Entry]) -> Bank:
    kinds: dict[tuple[str, str], dict[str, list[Take]]] = defaultdict(lambda: defaultdict(list))
    for group, kind, source, take in entries:
        kinds[group, kind][source].append(take)
    bank: Bank = {}
    for (group, kind), sources in kinds.items():
        bank.setdefault(group, {})[kind] = list(sources.values())
    return bank


def _save(entries: list[Entry], array_path: Path, index_path: Path) -> None:
    """The array is flat: each take's activity, spectra and embeddings, end to end."""
    parts = [[take.active, take.spectra, *([] if take.embeddings is None else [take.embeddings])] for *_, take in entries]
    index = [[*entry[:3], entry.take.unsure, [each.shape for each in own]] for entry, own in zip(entries, parts, strict=True)]
    flat = [each for own in parts for each in own]
    with written_whole(index_path) as partial_index, written_whole(array_path) as partial_array:
        write_array(partial_array, (sum(each.size for each in flat),), flat)
        partial_index.write_text(json.dumps(index), encoding="utf-8")


def cached_entries(key: object, make: Callable[[], Iterable[Entry]], cache: Path) -> list[Entry]:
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
        entries.append(Entry(group, kind, source, Take(parts[1], parts[0], {}, tuple(unsure), *parts[2:])))
    return entries
