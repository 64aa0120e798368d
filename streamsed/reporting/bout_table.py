"""Writes the bouts as csv, a row for each."""

import math
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import TextIO

import numpy as np

from streamsed.arrays import Doubles
from streamsed.reporting.diary import Diary, lengths
from streamsed.reporting.observations import Scale
from streamsed.spreadsheets import format_row, guard_file_name, guard_text, quote_cell

FIELDS = (
    *("start", "end", "source", "label", "events", "seconds", "level"),
    *("level_unit", "laeq", "la90", "sounding_seconds", "score", "confirmed", "clip"),
)
BOUTS_AT_ONCE = 20_000
QUARTER_HOUR_MS = 900_000  # a zone's offset changes only at these


def iso_times(unix_seconds: Doubles, zone: tzinfo) -> list[str]:
    """As `iso_time` gives each, in a tenth of the time."""
    milliseconds = np.rint(1000 * unix_seconds).astype(np.int64)
    quarters, places = np.unique(milliseconds // QUARTER_HOUR_MS, return_inverse=True)
    clocks = [datetime.fromtimestamp(quarter * QUARTER_HOUR_MS // 1000, zone) for quarter in quarters.tolist()]
    offsets = np.array([clock.utcoffset() for clock in clocks], "timedelta64[ms]")
    endings = np.array([clock.isoformat()[19:] for clock in clocks])
    local = np.datetime_as_string(milliseconds.astype("datetime64[ms]") + offsets[places])
    texts: list[str] = np.strings.add(local, endings[places]).tolist()
    return texts


def _decimals(values: np.ndarray, digits: int) -> list[str]:
    """Formats each different value once. NaN is an empty cell."""
    different, places = np.unique(values.astype(float).round(digits) + 0.0, return_inverse=True)
    texts = np.array(["" if math.isnan(value) else f"{value:.{digits}f}" for value in different.tolist()], object)
    return list(texts[places])


def write_bout_table(file: TextIO, diary: Diary, clip_by_number: Mapping[int, str]) -> None:
    """`source` is the stream, or the recording in which the bout began."""
    sources = np.array([quote_cell(guard_file_name(origin.name)) for origin in diary.found.origins], object)
    labels = np.array([quote_cell(guard_text(series.label)) for series in diary.series], object)
    units = np.array([scale.unit for scale in Scale], object)
    clips = {bout: quote_cell(guard_file_name(name)) for bout, name in clip_by_number.items()}
    file.write(format_row(FIELDS))
    for first in range(0, len(diary.bouts), BOUTS_AT_ONCE):
        bouts = diary.bouts[first : first + BOUTS_AT_ONCE]
        columns = (
            *(iso_times(bouts[field], diary.zone) for field in ("start", "end")),
            *(sources[bouts["origin"]], labels[bouts["series"]], _decimals(bouts["events"], 0)),
            *(_decimals(lengths(bouts), 3), _decimals(bouts["level"], 1), units[bouts["scale"]]),
            *(_decimals(bouts["laeq"], 1), _decimals(bouts["la90"], 1), _decimals(bouts["sounding_seconds"], 3)),
            *(_decimals(bouts["score"], 3), _decimals(bouts["confirmed"], 0)),
            [clips.get(number, "") for number in bouts["number"].tolist()],
        )
        file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
