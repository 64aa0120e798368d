"""What a folder of recordings holds: a folder for each class, or recordings with tables of labels."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from streamsed.errors import DataError
from streamsed.evaluation.labels import LABEL_SUFFIXES, Label, read_labels
from streamsed.evaluation.names import match_classes, match_files, some_of
from streamsed.fingerprints import content_digest
from streamsed.label_names import spelling
from streamsed.recordings.inputs import find_recordings

BACKGROUND = "background"
BACKGROUND_KEYS = (BACKGROUND, "backgrounds")
NO_LABELS = ("readme", "license", "licence", "credits", "notes", "config")  # the last is AudioMoth's
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LibraryEntry:
    """A recording. In a class's folder it has a `kind`, and its labels are set by its level as it is read."""

    name: str
    path: Path
    labels: Sequence[Label] = ()
    kind: str | None = None

    @property
    def source(self) -> str:
        """Clips named `<source>__<n>` were cut from one recording."""
        stem = Path(self.name).stem
        return stem.partition("__")[0] if "__" in stem else self.name

    @property
    def classes(self) -> set[str]:
        return {self.kind} if self.kind else {sound.label for sound in self.labels}


def _top_folder(name: str) -> str | None:
    return name.partition("/")[0] if "/" in name else None


def _is_background(label: str | None) -> bool:
    return spelling(label or "") in BACKGROUND_KEYS


def _tables(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in LABEL_SUFFIXES
        and path.stem.casefold() not in NO_LABELS
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _listed(folder: Path, tables: Sequence[Path], found: Sequence[str], column: str | None) -> dict[str, list[Label]]:
    rows: list[tuple[str, str, list[Label]]] = []
    for table in tables:
        try:
            own = read_labels(table, column)
        except DataError as error:
            raise DataError(f"{error} (if it holds no labels, move it out of {folder})") from None
        rows += [((table.parent.relative_to(folder) / name).as_posix(), name, sounds) for name, sounds in own.items()]
    # A table speaks first of the recordings beside it, and then of any with such a name.
    beside = match_files([near for near, _, _ in rows], found)
    anywhere = match_files([name for near, name, _ in rows if near not in beside], found)
    labels: dict[str, set[Label]] = defaultdict(set)
    missing = []
    for near, name, sounds in rows:
        if match := beside.get(near) or anywhere.get(name):
            labels[match].update(sounds)
        else:
            missing.append(name)
    if not labels:
        raise DataError(f"the labels in {folder} name {some_of(missing, 3)}, but it has {some_of(found, 3)}")
    if missing:
        log.warning("Left out, as %s has no audio for them: %s", folder, some_of(missing))
    return {name: sorted(sounds) for name, sounds in labels.items()}


def _with_one_spelling(entries: Sequence[LibraryEntry]) -> list[LibraryEntry]:
    commonest = [label for label, _ in Counter(label for each in entries for label in each.classes).most_common()]
    spelt = match_classes(commonest, [], {}) | {label: BACKGROUND for label in commonest if _is_background(label)}
    return [
        LibraryEntry(
            each.name,
            each.path,
            [sound._replace(label=spelt[sound.label]) for sound in each.labels],
            each.kind and spelt[each.kind],
        )
        for each in entries
    ]


class Library:
    def __init__(self, folder: Path, label_column: str | None) -> None:
        recordings, tables = find_recordings([folder]), _tables(folder)
        if failed := [each for each in recordings if each.error]:
            raise DataError(f"{failed[0].path}: {failed[0].error}")
        if not recordings:
            raise DataError(f"{folder} holds no recordings: give it a folder for each class, or recordings with labels")
        listed = _listed(folder, tables, [each.name for each in recordings], label_column) if tables else {}
        entries, self.left_out = [], []
        for each in recordings:
            top = _top_folder(each.name)
            if each.name in listed:
                entries.append(LibraryEntry(each.name, each.path, listed[each.name]))
            elif _is_background(top) or (top and not tables):
                entries.append(LibraryEntry(each.name, each.path, kind=top))
            else:
                self.left_out.append(each.name)
        self.folder, self.by_folder, self.entries = folder, not tables, _with_one_spelling(entries)
        self.classes = sorted({label for each in self.entries for label in each.classes} - {BACKGROUND})
        if not self.classes:
            raise DataError(
                f"{folder} has no class: put its recordings in a folder for each class, or add their labels"
            )

    @cached_property
    def digest(self) -> str:
        """Of the names, sizes and labels, and then of the contents. Early checkpoints have the first half alone."""
        listing = [(each.name, each.path.stat().st_size, each.kind, each.labels) for each in self.entries]
        contents = [content_digest(each.path) for each in self.entries]
        return "".join(hashlib.sha256(repr(part).encode()).hexdigest()[:16] for part in (listing, contents))

    @property
    def has_background(self) -> bool:
        return any(BACKGROUND in each.classes for each in self.entries)

    def split(self, held_out_share: float) -> tuple[list[LibraryEntry], list[LibraryEntry]]:
        """To train on, and to measure on. A recording is on one side alone, and every class keeps one to train on."""
        classes_of: dict[str, set[str]] = defaultdict(set)
        for each in self.entries:
            classes_of[each.source] |= each.classes or {BACKGROUND}
        totals = Counter(label for own in classes_of.values() for label in own)
        left, held_out = totals.copy(), set()
        # By a hash of the name, so that adding a recording moves few of the others.
        order = sorted(classes_of, key=lambda source: hashlib.sha256(source.encode()).digest())
        for label in sorted(totals, key=lambda label: (totals[label], label)):
            for source in order:
                if totals[label] - left[label] >= max(1, round(held_out_share * totals[label])):
                    break
                own = classes_of[source]
                if label in own and source not in held_out and all(left[each] > 1 for each in own):
                    held_out.add(source)
                    left.subtract(own)
        entries = self.entries
        return [each for each in entries if each.source not in held_out], [
            each for each in entries if each.source in held_out
        ]
