"""Adds the history that `listen` keeps to the observations."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from streamsed.detection.loudness import CALIBRATED
from streamsed.recordings.manifest import Method
from streamsed.reporting.observations import (
    EVENT,
    ROWS_AT_ONCE,
    EventClip,
    Numbering,
    Observations,
    Origin,
    Records,
    Verdict,
    set_levels,
)
from streamsed.service.storage.reading import EventFilter, EventRow, open_history

COLUMN_BY_FIELD = {"start": "start", "end": "stop", "score": "score", "laeq": "laeq", "la90": "la90"}
Cells = Mapping[str, Sequence[Any]]  # by column


def _convert_events(cells: Cells) -> Records:
    events = np.zeros(len(cells["id"]), EVENT)
    for field, column in COLUMN_BY_FIELD.items():
        events[field] = np.array(cells[column], float)
    is_calibrated = np.array(cells["level_unit"], object) == CALIBRATED
    set_levels(events, np.array(cells["lafmax"], float), np.array(cells["level_dbfs"], float), is_calibrated)
    verdicts, is_held_back = np.array(cells["verdict"], object), np.array(cells["held_back"], object).astype(bool)
    events["verdict"] = np.select(
        [verdicts == "right", verdicts == "wrong", is_held_back], [Verdict.RIGHT, Verdict.WRONG, Verdict.HELD_BACK]
    )
    return events


def _add_clips(cells: Cells, path_by_id: Mapping[str, Path], clips: list[EventClip]) -> Iterator[int]:
    """Gives each event's place among the `clips`, or -1."""
    for event_id, start, lead_in in zip(cells["id"], cells["start"], cells["clip_lead_in"], strict=True):
        if lead_in is None or event_id not in path_by_id:
            yield -1
        else:
            yield len(clips)
            clips.append(EventClip(path_by_id[event_id], start - lead_in))


def add_history(found: Observations, path: Path, start: float | None, end: float | None, with_clips: bool) -> None:
    """Events that are still sounding are left for a later report."""
    streams, first_origin = Numbering(), len(found.origins)
    with open_history(path) as history:
        folder = history.clips_folder() if with_clips else None
        path_by_id = {clip.stem: clip for clip in folder.glob("*.wav")} if folder else {}
        rows = history.events(EventFilter(start=start, stop=end))
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            cells = dict(zip(EventRow._fields, zip(*chunk, strict=True), strict=True))
            events = _convert_events(cells)
            events["origin"] = first_origin + streams.numbers(cells["stream"])
            events["label"] = found.labels.numbers(cells["label"])
            events["clip"] = list(_add_clips(cells, path_by_id, found.clips)) if path_by_id else -1
            found.parts.append(events[~np.isnan(events["end"])])
        listening = history.listening()
    found.origins += [Origin(stream, stream) for stream in streams]
    found.origins += [
        Origin(each.stream, each.stream, [(each.start, each.stop)], Method(each.model, each.thresholds))
        for each in listening
    ]
