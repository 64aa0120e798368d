"""Reads whatever `report` is given: tables, folders of tables, manifests and histories."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from streamsed.errors import DataError, UsageError
from streamsed.label_names import spelling
from streamsed.recordings.inputs import MANIFEST_SUFFIX
from streamsed.recordings.manifest import manifest_path, read_manifest
from streamsed.reporting.from_history import add_history
from streamsed.reporting.from_tables import add_tables
from streamsed.reporting.observations import Numbering, Observations, Verdict
from streamsed.reporting.sources import name_sources
from streamsed.service.storage.reading import is_history

TABLE_SUFFIXES = ".csv", ".jsonl"


def _list_tables(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (tables := sorted(each for each in path.rglob("[!.]*") if each.suffix.lower() in TABLE_SUFFIXES)):
        raise DataError(f"{path} holds no table of events; make one with `streamsed tag {path} --output events.csv`")
    return tables


def _pair_with_manifests(paths: Sequence[Path]) -> dict[Path, Path | None]:
    """An input's manifest is the one that is named right after it, or else the one that lies beside it."""
    manifests: dict[Path, Path | None] = {}
    for before, path in zip([None, *paths], paths, strict=False):
        if not path.name.endswith(MANIFEST_SUFFIX):
            manifests[path] = beside if (beside := manifest_path(path)).is_file() else None
        elif before in manifests:
            manifests[before] = path
        else:
            raise UsageError(f"{path} lists recordings, not events: name its table first")
    return manifests


def _mark_repeated_recordings(found: Observations) -> None:
    """One recording with the same events in two tables counts once."""
    counts, last_ends = np.zeros(len(found.origins), int), np.zeros(len(found.origins))
    for events in found.parts:
        np.add.at(counts, events["origin"], 1)
        np.fmax.at(last_ends, events["origin"], events["end"])
    firsts: dict[object, list[int]] = defaultdict(list)
    repeated = np.zeros(len(counts), bool)
    for number, origin in enumerate(found.origins):
        if origin.start is not None:
            twins = firsts[origin.name, round(origin.start), counts[number], round(last_ends[number], 1)]
            for twin in (found.origins[each] for each in twins):
                if None in (origin.method, twin.method) or (origin.path, origin.method) == (twin.path, twin.method):
                    repeated[number], origin.spans = True, []
            twins.append(number)
    for events in found.parts if repeated.any() else ():
        events["verdict"][repeated[events["origin"]]] = Verdict.REPEATED


def _merge_spellings(found: Observations) -> None:
    """A label that was typed in several ways takes the model's spelling, or else the commonest."""
    listened_for = {label for origin in found.origins if origin.method for label in origin.method.thresholds}
    found.labels.numbers(sorted(listened_for))
    counts = sum(
        (np.bincount(events["label"], minlength=len(found.labels)) for events in found.parts),
        np.zeros(len(found.labels)),
    )
    usual = sorted(found.labels, key=lambda label: (label in listened_for, counts[found.labels[label]]))
    best, merged = {spelling(label.rstrip(".")): label for label in usual}, Numbering()
    numbers = merged.numbers([best[spelling(label.rstrip("."))] for label in found.labels])
    for events in found.parts:
        events["label"] = numbers[events["label"]]
    found.labels = merged


def read_inputs(
    paths: Sequence[Path], zone: tzinfo | None, start: float | None, end: float | None, with_clips: bool
) -> Observations:
    """`zone` is for times that have no offset. What lies outside `start` and `end` may be left out."""
    found = Observations()
    for path, manifest in _pair_with_manifests(paths).items():
        if is_history(path):
            add_history(found, path, start, end, with_clips)
        else:
            add_tables(found, path, _list_tables(path), read_manifest(manifest) if manifest else None, zone)
    _merge_spellings(found)
    _mark_repeated_recordings(found)
    name_sources([origin for origin in found.origins if origin.table])
    return found
