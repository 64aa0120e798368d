"""Draws a recording: its spectrogram, and under it a lane of scores and events for each class that was heard."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import soxr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from streamsed.arrays import Floats
from streamsed.audio.media import Block
from streamsed.detection.events import Event
from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.recordings.progress import format_duration
from streamsed.tagging.overview import Overview

FEWEST_LANES, MOST_LANES = 3, 20
SPECTROGRAM_INCHES, LANE_INCHES = 2.8, 0.42
WIDTH_INCHES, DPI = 14, 110
TICKS_HZ = (250, 500, 1000, 2000, 4000, 7000)
CLOCK_STEPS_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
RANGE_NEPERS = 16  # of power: about 70 dB


def _spectrogram(front_end: FrontEnd, blocks: Iterable[Block]) -> Overview:
    settings = front_end.settings
    overview = Overview(settings.bands)
    for block in blocks:
        if block.start_seconds > overview.edges[-1] + settings.frame_seconds:
            overview.add(np.array([0, block.start_seconds]), np.zeros((1, settings.bands), np.float32))
        samples = np.nan_to_num(block.samples, posinf=0, neginf=0)
        samples = soxr.resample(samples - samples.mean(axis=0), block.sample_rate, settings.sample_rate)
        if len(samples):
            power = sum(front_end.spectrogram(channel)[0] for channel in samples.T)
            assert isinstance(power, np.ndarray)
            overview.add(np.linspace(block.start_seconds, block.end_seconds, len(power) + 1), power)
    return overview


def _draw_spectrogram(axes: Axes, blocks: Iterable[Block]) -> None:
    front_end = FrontEnd(FrontEndSettings())
    overview = _spectrogram(front_end, blocks)
    overview.thin()
    levels: Floats = front_end.compress(overview.values)
    bands = np.arange(front_end.settings.bands + 1)
    if len(levels):
        top = float(levels.max())
        axes.pcolorfast(overview.edges, bands, levels.T, cmap="magma", vmin=top - RANGE_NEPERS, vmax=top)
    axes.set_yticks(np.interp(TICKS_HZ, front_end.band_hz, bands[:-1] + 0.5), [f"{hz / 1000:g}" for hz in TICKS_HZ])
    axes.set_ylabel("kHz")


def _choose_lanes(labels: Sequence[str], scores: Overview, events: Sequence[Event]) -> list[int]:
    """The classes that were heard, or else came closest."""
    heard = {event.label for event in events}
    peaks = scores.values.max(axis=0, initial=0)
    ranked = sorted(range(len(labels)), key=lambda column: (labels[column] not in heard, -peaks[column]))
    return sorted(ranked[: min(max(len(heard), FEWEST_LANES), MOST_LANES)])


def draw_plot(
    path: Path,
    title: str,
    blocks: Iterable[Block],
    scores: Overview,
    events: Sequence[Event],
    thresholds: Mapping[str, float],
) -> None:
    """`thresholds` is in the order of the scores' columns."""
    labels = list(thresholds)
    lanes = _choose_lanes(labels, scores, events)
    heights = [SPECTROGRAM_INCHES] + [LANE_INCHES] * len(lanes)
    inches = sum(heights) + 1.3
    figure = Figure(figsize=(WIDTH_INCHES, inches), dpi=DPI)
    margins = {"left": 0.1, "right": 0.965, "top": 1 - 0.4 / inches, "bottom": 0.55 / inches, "hspace": 0.1}
    above, *below = figure.subplots(len(heights), sharex=True, height_ratios=heights, gridspec_kw=margins)
    above.set_title(title, loc="left", parse_math=False)
    _draw_spectrogram(above, blocks)
    for lane, (axes, column) in enumerate(zip(below, lanes, strict=True)):
        label, colour = labels[column], f"C{lane}"
        spans = [(it.onset, it.offset - it.onset) for it in events if it.label == label and it.offset is not None]
        axes.broken_barh(spans, (0, 1.05), color=colour, alpha=0.3, linewidth=0.5)
        axes.stairs(scores.values[:, column], scores.edges, color=colour, baseline=None)
        axes.axhline(thresholds[label], color="0.4", linestyle=":", linewidth=0.8)
        axes.set(ylim=(0, 1.05), yticks=[])
        axes.set_ylabel(label, rotation=0, ha="right", va="center", parse_math=False)
    _label_time(below[-1], float(scores.edges[-1]))
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(path, format="png")


def is_as_drawn(path: Path) -> bool:
    """Whether it is a plot straight from `draw_plot`. An editor that saves a picture puts its own name in it."""
    with path.open("rb") as file:
        head = file.read(128)
    return head[12:20] == b"IHDR" + (WIDTH_INCHES * DPI).to_bytes(4) and b"tEXtSoftware\0Matplotlib" in head


def _label_time(axes: Axes, seconds: float) -> None:
    axes.set_xlim(0, seconds)
    if seconds > 120:
        step = next((step for step in CLOCK_STEPS_SECONDS if seconds / step <= 12), 86_400)
        axes.xaxis.set_major_locator(MultipleLocator(step))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: format_duration(time)))
    unit = "h:mm:ss" if seconds > 120 else "seconds"
    axes.set_xlabel(f"{unit}    (line: score from 0 to 1; dotted: threshold; shaded: event)")
