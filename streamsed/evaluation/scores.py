"""Frame scores of one file, and the tables that hold them."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamsed.arrays import Doubles, Floats, find_runs
from streamsed.errors import DataError
from streamsed.evaluation.labels import Label
from streamsed.evaluation.timeline import MAX_DAYS, MAX_SECONDS, TICKS_PER_SECOND, Flags, SoundsByFile

DEFAULT_THRESHOLD = 0.5
PEAK_QUANTILES = np.linspace(0, 1, 41)


class FrameScores(NamedTuple):
    edges: Doubles  # (frames + 1,) seconds
    scores: Floats | Doubles  # (frames, classes)


def events_above(table: FrameScores, thresholds: Mapping[str, float]) -> list[Label]:
    """Each run of frames above its class's threshold. `thresholds` names the columns, in their order."""
    edges, scores = table
    # The classes are searched in one row, with a frame that is off after each: a call for each class is slow.
    above = np.zeros((len(thresholds), len(scores) + 1), bool)
    above[:, :-1] = np.array(list(thresholds.values()))[:, None] < scores.T
    columns, frames = np.divmod(find_runs(above.ravel()), len(scores) + 1)
    labels, (onsets, offsets) = list(thresholds), np.asarray(edges)[frames].T.tolist()
    return list(map(Label, onsets, offsets, [labels[column] for column in columns[:, 0]]))


def peak_scores(truth: SoundsByFile, tables: Mapping[str, FrameScores], classes: Sequence[str]) -> list[list[float]]:
    """By class, evenly spaced quantiles of the highest score in each true event: recall against threshold, in short."""
    peaks: dict[str, list[float]] = {label: [] for label in classes}
    for file, sounds in truth.items():
        edges, scores = tables[file]
        for sound in sounds:
            if sound.label in peaks and sound.offset is not None:
                first, stop = np.searchsorted(edges, sound.onset, "right") - 1, np.searchsorted(edges, sound.offset)
                peaks[sound.label].append(
                    float(scores[max(0, first) : stop, classes.index(sound.label)].max(initial=0))
                )
    return [np.quantile(own, PEAK_QUANTILES).round(4).tolist() if own else [] for own in peaks.values()]


def read_score_table(path: Path) -> tuple[list[str], FrameScores]:
    """The classes and scores of a table in sed_scores_eval's format."""
    try:
        header, *lines = path.read_text(encoding="utf-8-sig").strip().split("\n")
        names = [name.strip() for name in next(csv.reader([header], delimiter="\t"))]
        if [name.lower() for name in names[:2]] != ["onset", "offset"] or len(names) < 3:
            raise ValueError("its header must be onset, offset and the classes, with tabs between")
        rows = np.loadtxt(lines, delimiter="\t", ndmin=2) if lines else np.zeros((0, len(names)))
        if rows.shape[1] != len(names) or len(set(names)) != len(names):
            raise ValueError("its header must name each column, and each only once")
    except (ValueError, csv.Error) as error:
        cause = str(error).partition("; use `usecols`")[0].rstrip(".")
        raise DataError(f"{path} is no score table ({cause}): write it with `streamsed tag --scores`") from None

    def refuse(is_wrong: Flags | np.bool_, cause: str) -> None:
        if is_wrong.any():
            raise DataError(f"{path}, frame {is_wrong.argmax() + 1}: {cause}")

    onsets, offsets = rows[:, 0], rows[:, 1]
    refuse(~np.isfinite(rows).all(axis=1), "a value is NaN or infinite; every one must be a number")
    refuse(
        (onsets < 0) | (offsets > MAX_SECONDS), f"times must be seconds from the file's start, up to {MAX_DAYS} days"
    )
    refuse(offsets < onsets, "it ends before it begins; the first two columns must be onset and offset")
    gaps = np.abs(onsets - np.r_[onsets[:1], offsets[:-1]])
    refuse(gaps > 2 / TICKS_PER_SECOND, "it must begin where the frame before it ends, with no gap or overlap")
    return names[2:], FrameScores(np.r_[onsets, offsets[-1] if len(rows) else 0], rows[:, 2:])
