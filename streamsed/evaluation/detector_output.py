"""What a detector gave for the labelled files: from its score tables, or from its list of events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamsed.detection.options import StreamOptions
from streamsed.errors import DataError, SettingsError
from streamsed.evaluation.labels import find_tables, read_events
from streamsed.evaluation.names import match_classes, some_of
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.scores import DEFAULT_THRESHOLD, FrameScores, events_above, read_score_table
from streamsed.evaluation.timeline import SoundsByFile


@dataclass
class DetectorOutput:
    """Files go by their names in the labels."""

    classes: Sequence[str]  # those to score, and the columns of the scores
    events: SoundsByFile
    scores: dict[str, FrameScores] | None = None
    durations: dict[str, float] | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def _choose_classes(options: StreamOptions, known: Sequence[str]) -> dict[str, float]:
    """The classes to score, each with its threshold."""
    names = match_classes([*(options.labels or ()), *options.thresholds], known, {})
    if unknown := [label for label, name in names.items() if name not in known]:
        raise SettingsError(f"there is no class {unknown[0]!r}: choose from {some_of(known, 20)}")
    thresholds = dict.fromkeys(known, DEFAULT_THRESHOLD) | options.thresholds_by_class(known, names.__getitem__)
    chosen = {names[label] for label in options.labels} if options.labels else known
    return {label: threshold for label, threshold in thresholds.items() if label in chosen}


def read_score_tables(truth: Truth, source: Path, options: StreamOptions) -> DetectorOutput:
    """`source` is a folder of tables, or one table."""
    folder, paths = (source, find_tables(source, (".tsv",))) if source.is_dir() else (source.parent, [source])
    source.stat()  # so that a mistyped path is reported as that
    found = {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}
    matches = truth.require(found, source, "score table")
    truth.note_unlabelled(found, matches.values())
    tables = {file: read_score_table(found[name]) for file, name in matches.items()}
    first = next(iter(tables))
    known = tables[first][0]
    thresholds = _choose_classes(options, known)
    classes = list(thresholds)
    scores = {}
    for file, name in matches.items():
        names, (edges, values) = tables.pop(file)
        if set(names) != set(known):
            raise DataError(f"{found[name]} has other classes than {found[matches[first]]}: use one model's tables")
        scores[file] = FrameScores(edges, values[:, [names.index(label) for label in classes]])
    truth.rename(known)
    truth.check_classes(known, classes)
    events = {file: events_above(table, thresholds) for file, table in scores.items()}
    durations = {file: float(edges[-1] - edges[0]) for file, (edges, _) in scores.items()}
    return DetectorOutput(classes, events, scores, durations, {"scores": str(source), "thresholds": thresholds})


def read_event_list(truth: Truth, source: Path, options: StreamOptions) -> DetectorOutput:
    """A labelled file that the list does not mention is one in which nothing was heard."""
    found = read_events(source)
    if not any(found.values()):
        found = {}  # an empty list need not name the recordings
    matches = truth.match(found, source)
    truth.note_unlabelled(found, matches.values())
    events = {file: found[name] for file, name in matches.items()}
    detected = sorted({event.label for each in events.values() for event in each})
    truth.rename(detected)
    known = sorted({*detected, *truth.classes})
    if not known:
        raise DataError(f"neither {truth.path} nor {source} holds an event, so there is nothing to score")
    classes = list(_choose_classes(options, known))
    truth.check_classes(known, classes)
    return DetectorOutput(classes, events, settings={"events": str(source)})
