"""Pairs the true labels with what a detector gave, and says what was left over on either side."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from streamsed.errors import DataError
from streamsed.evaluation.labels import Label, read_labels, recording_named_by
from streamsed.evaluation.names import match_classes, match_files, some_of
from streamsed.label_names import spelling

log = logging.getLogger(__name__)


class Truth:
    """The labels of each file that is still to be scored, and the names of those that are not."""

    def __init__(self, path: Path, label_column: str | None, renamed: Mapping[str, str], skip_missing: bool) -> None:
        self.path, self._renamed, self._skip_missing = path, renamed, skip_missing
        self.labels = read_labels(path, label_column)
        self.missing: list[str] = []
        self.unlabelled: list[str] = []

    @property
    def classes(self) -> list[str]:
        return sorted({event.label for events in self.labels.values() for event in events})

    def match(self, found: Collection[str], place: Path) -> dict[str, str]:
        """The found name of each labelled file that has one. Two spellings of a name become one file."""
        matches = match_files(self.labels, found)
        # A single track from Audacity names no recording, so it is about the only one there is.
        if not matches and len(found) == 1 and list(self.labels) == [recording_named_by(Path(self.path.name))]:
            matches = dict(zip(self.labels, found, strict=True))
            log.warning("%s names no recording, and is taken to be about %s", self.path, *found)
        if found and not matches and not self.missing:
            raise DataError(
                f"{self.path} names {some_of(list(self.labels), 2)}, but {place} has {some_of(list(found), 2)}: "
                "they must be about the same recordings"
            )
        first_names: dict[str, str] = {}
        for name, match in matches.items():
            if first_names.setdefault(match, name) != name:
                self.labels[first_names[match]] += self.labels.pop(name)
        return {name: match for match, name in first_names.items()}

    def require(self, found: Collection[str], place: Path, what: str) -> dict[str, str]:
        """As `match`, where a labelled file that is not found is missing. `what` says what it then lacks."""
        matches = self.match(found, place)
        if lacking := [name for name in self.labels if name not in matches]:
            self.skip(lacking, f"{place} has no {what} for {some_of(lacking)}")
        return matches

    def skip(self, names: Sequence[str], cause: str) -> None:
        if len(names) == len(self.labels):
            raise DataError(f"nothing can be scored: {cause}")
        if not self._skip_missing:
            raise DataError(f"{cause} (--skip-missing scores the rest)")
        log.warning("Not scored: %s", cause)
        self.missing += names
        for name in names:
            del self.labels[name]

    def note_unlabelled(self, found: Collection[str], used: Collection[str]) -> None:
        used = {*used, *match_files(self.missing, found).values()}
        self.unlabelled = [name for name in found if name not in used]
        if self.unlabelled:
            log.warning("Not scored, as %s does not list them: %s", self.path, some_of(self.unlabelled))

    def rename(self, classes: Sequence[str]) -> None:
        """Gives the labels the detector's names for them."""
        own = self.classes
        keys = set(map(spelling, own))
        if strays := [label for label in self._renamed if spelling(label) not in keys]:
            log.warning("--map has no effect on %s, which %s does not hold", some_of(strays), self.path)
        names = match_classes(own, classes, self._renamed)
        for events in self.labels.values():
            for number, (onset, offset, label) in enumerate(events):  # in place, since there may be millions
                if names[label] != label:
                    events[number] = Label(onset, offset, names[label])

    def check_classes(self, known: Sequence[str], scored: Sequence[str]) -> None:
        """Reports the classes that are on one side alone. `scored` is a choice among the detector's `known` ones."""
        own = self.classes
        lacking = [label for label in own if label not in known]
        if own and lacking == own:
            raise DataError(
                f"none of the labels in {self.path} ({some_of(own)}) is a class of the detector "
                f"({some_of(known, 20)}): pair them with --map THEIRS=OURS"
            )
        if lacking:
            log.warning("Not scored, as the detector has no such class (see --map): %s", some_of(lacking, 20))
        if absent := [label for label in scored if label not in own]:
            log.warning("No true events, so every detection counts as false (see --labels): %s", some_of(absent, 20))

    def check_times(self, durations: Mapping[str, float]) -> None:
        late = [file for file, events in self.labels.items() for event in events if event.onset >= durations[file]]
        cause = f"labels in {self.path} begin after their recording has ended ({len(late)} of them)"
        if 2 * len(late) > sum(map(len, self.labels.values())):
            raise DataError(f"{cause}: times must be seconds from the start of each recording")
        if late:
            log.warning("%s, and count as missed: %s", cause, some_of(list(dict.fromkeys(late))))
