"""Reads a data set in DESED's layout. Every copy lacks some clips, so those are reported and left out."""

import hashlib
import json
import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track

from streamsed.arrays import Floats, Indices
from streamsed.atomic import written_whole
from streamsed.audio.media import read_audio
from streamsed.detection.features import FrontEnd
from streamsed.errors import AudioError, DataError
from streamsed.evaluation.labels import Label
from streamsed.evaluation.names import match_classes, match_files, some_of
from streamsed.evaluation.tables import Columns, Table
from streamsed.fingerprints import change_stamp
from streamsed.training.data.array_files import write_array
from streamsed.training.data.settings import Subset
from streamsed.training.progress import CONSOLE

CACHE_FORMAT = 1
CLIPS_AT_A_TIME = 256
SYNTHETIC_FOLDER = "dcase_synth"  # where some downloads keep the synthetic subsets
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clips:
    """A weak label lasts the whole clip."""

    names: list[str]
    labels: list[list[Label]]
    rows: Indices  # in `spectra`
    spectra: Floats  # (clips, channels, frames, bands), linear, with zeros after the end of a short clip

    def spectra_of(self, chosen: Indices) -> Floats:
        return self.spectra[self.rows[chosen]]


def locate(folder: Path, subset: Subset) -> tuple[Path, Path]:
    for root in (folder, folder / SYNTHETIC_FOLDER):
        if (root / subset.labels).is_file() and (root / subset.audio).is_dir():
            return root / subset.labels, root / subset.audio
    lacking = folder / (subset.audio if (folder / subset.labels).is_file() else subset.labels)
    raise DataError(f"{lacking} is missing: --data must name DESED's folder, which holds audio/ and metadata/")


def _clip_columns(cells: Sequence[str]) -> Columns | None:
    keys = [cell.casefold() for cell in cells]
    return {key: keys.index(key) for key in ("filename", "event_labels") if key in keys} if "filename" in keys else None


def read_clip_labels(path: Path, weak: bool) -> dict[str, list[Label]]:
    table = Table(path, _clip_columns, lambda _: None, "the header must have `filename`, and `event_labels` if weak")
    if weak and "event_labels" not in table.columns:
        raise DataError(f"{path} has no column `event_labels`: add it to the header")
    clips: dict[str, list[Label]] = {}
    for row in table:
        names = filter(None, map(str.strip, row.get("event_labels", "").split(",")))
        clips.setdefault(row["filename"], []).extend(Label(0.0, math.inf, name) for name in names)
    return clips


def find_clips(
    listed: Mapping[str, list[Label]], audio: Path, classes: Sequence[str]
) -> dict[str, tuple[Path, list[Label]]]:
    """Each listed clip that is there, with its labels spelt as the recipe's classes."""
    spelt = match_classes({sound.label for sounds in listed.values() for sound in sounds}, classes, {})
    if strange := sorted(label for label, name in spelt.items() if name not in classes):
        raise DataError(f"the labels of {audio} name {some_of(strange)}: add that to the recipe's classes")
    matches = match_files(listed, [path.name for path in audio.iterdir()])
    if not matches:
        raise DataError(f"{audio} holds none of the {len(listed)} clips listed for it: download them")
    if missing := [name for name in listed if name not in matches]:
        log.warning("%s lacks %d of %d clips: %s", audio, len(missing), len(listed), some_of(missing, 3))
    return {
        name: (audio / found, [sound._replace(label=spelt[sound.label]) for sound in listed[name]])
        for name, found in matches.items()
    }


def _analyse(paths: Sequence[Path], front_end: FrontEnd, frames: int, target: Path) -> list[float]:
    """Writes the spectra, and gives each clip's seconds: 0 for one that cannot be read."""
    settings = front_end.settings
    shape = settings.channels, frames, settings.bands
    seconds = [0.0] * len(paths)

    def analyse(row: int) -> Floats:
        spectra = np.zeros(shape, np.float32)
        with suppress(AudioError):
            samples = read_audio(paths[row], settings.sample_rate)
            # Clips are mixed with each other, so they must be equally loud.
            own = front_end.spectrogram(samples / (np.abs(samples).max(initial=0) + np.float32(1e-10)))[:, :frames]
            spectra[:, : own.shape[1]] = own
            seconds[row] = len(samples) / settings.sample_rate
        return spectra

    with ThreadPoolExecutor() as pool:
        # A few at a time, so that a slow disk leaves few waiting in memory.
        rows = range(len(paths))
        parts = (
            part for first in rows[::CLIPS_AT_A_TIME] for part in pool.map(analyse, rows[first:][:CLIPS_AT_A_TIME])
        )
        write_array(
            target, (len(paths), *shape), track(parts, f"Reading {paths[0].parent.name}", len(paths), console=CONSOLE)
        )
    return seconds


def load_clips(found: Mapping[str, tuple[Path, list[Label]]], front_end: FrontEnd, frames: int, cache: Path) -> Clips:
    names, paths = list(found), [path for path, _ in found.values()]
    stamps = [(str(path.resolve()), change_stamp(path.stat())) for path in paths]
    key = hashlib.sha256(repr((CACHE_FORMAT, front_end.settings, frames, stamps)).encode()).hexdigest()[:16]
    spectra_path, seconds_path = cache / f"clips-{key}.npy", cache / f"clips-{key}.json"
    if not seconds_path.exists():
        with written_whole(seconds_path) as partial_seconds, written_whole(spectra_path) as partial_spectra:
            partial_seconds.write_text(json.dumps(_analyse(paths, front_end, frames, partial_spectra)), "utf-8")
    seconds = json.loads(seconds_path.read_bytes())
    rows = [row for row, length in enumerate(seconds) if length]
    if unreadable := [name for name, length in zip(names, seconds, strict=True) if not length]:
        log.warning("%s has %d clips that cannot be read: %s", paths[0].parent, len(unreadable), some_of(unreadable, 3))
    kept = [names[row] for row in rows]
    spectra = np.asarray(np.load(spectra_path, mmap_mode="r"))
    return Clips(kept, [found[name][1] for name in kept], np.array(rows), spectra)


def label_frames(sounds: Sequence[Label], classes: Sequence[str], frames: int, frame_seconds: float) -> Floats:
    """A sound fills every frame that it touches."""
    labels = np.zeros((frames, len(classes)), np.float32)
    for onset, offset, label in sounds:
        labels[int(onset / frame_seconds) : math.ceil(min(offset / frame_seconds, frames)), classes.index(label)] = 1
    return labels
