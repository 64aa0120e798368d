"""Measures the A-weighted levels of a stretch of a file, as detection would with a bundled model."""

import logging
import math
from pathlib import Path

import numpy as np

from streamsed.audio.media import Media
from streamsed.detection.features import SILENCE_DBFS, FrontEndSettings
from streamsed.detection.intake import Intake
from streamsed.detection.loudness import BACKGROUND_SECONDS, LevelMeter, Levels
from streamsed.errors import AudioError, UsageError
from streamsed.recordings.scan import checked_blocks

RATE = FrontEndSettings.sample_rate
CLIPPED = 0.999  # of full scale
log = logging.getLogger(__name__)


def measure_file(
    path: Path,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    calibration_db: float | None = None,
) -> Levels:
    """`start` and `end` are seconds into it."""
    meter, intake, peak = LevelMeter(RATE, calibration_db=calibration_db), None, 0.0
    with Media(path) as media:
        for block in checked_blocks(media, channel):
            first, stop = (
                round(np.clip(time - block.start_seconds, 0, block.seconds) * block.sample_rate)
                for time in (start, math.inf if end is None else end)
            )
            if first < stop:
                if intake is None:
                    intake, rate = Intake(block.sample_rate, [RATE]), block.sample_rate
                if block.sample_rate != rate:
                    raise AudioError(f"{path} changes its rate at {block.start_seconds:.1f} s; give --to before that")
                samples = intake.checked(block.samples[first:stop])
                meter.add(intake.push(samples, False)[RATE])
                peak = max(peak, float(np.abs(samples).max()))
                if intake.seconds > BACKGROUND_SECONDS + 1:
                    raise UsageError(f"choose at most {BACKGROUND_SECONDS:g} seconds of {path}, with --from and --to")
            if end is not None and block.end_seconds >= end:
                break
    if intake is not None:
        meter.add(intake.push(intake.checked([]), True)[RATE], last=True)
    levels = meter.measure_recent(BACKGROUND_SECONDS)
    if levels is None or levels.laeq <= SILENCE_DBFS + (calibration_db or 0):
        raise AudioError(f"{path} has no sound in that stretch; check --from and --to, and that it was not muted")
    if peak >= CLIPPED:
        log.warning("streamsed: %s reaches full scale, so the true levels may be higher; record with less gain", path)
    return levels
