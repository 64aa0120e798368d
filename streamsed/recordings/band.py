"""Refuses a sound that lies mostly above the band that a model hears."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from streamsed.arrays import Doubles, Floats
from streamsed.audio.media import Block, Media, mix_down
from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.errors import AudioError

MOSTLY = 0.75  # of the power: a hiss recorded at 48 kHz has two thirds above 8 kHz, and can be heard well enough
MOST_FILES = 20
SECONDS_PER_FILE = 30.0
FRAME_SECONDS = 0.016
TONE_BINS = 15
USUAL_RATES = (22_050, 32_000, 44_100, 48_000, 96_000, 192_000, 256_000, 384_000, 500_000, 768_000)
Spans = Sequence[tuple[float, float]]  # seconds


def _spectrum(block: Block, spans: Spans) -> tuple[Doubles, Floats]:
    """Frequencies, and the power at each that stands out of the steady noise: within `spans`, if there are any."""
    samples, rate = mix_down(block.samples), block.sample_rate
    size = 2 * max(1, round(FRAME_SECONDS * rate / 2))
    front_end = FrontEnd(FrontEndSettings(rate, fft_size=size, window_size=size, hop_size=size // 2, mels=None))
    power = front_end.spectrogram(samples - samples.mean())[0]
    # A noise's median power is ln 2 of its mean. Smoothing across the bins leaves a steady tone standing out.
    noise = median_filter(np.median(power, axis=0), TONE_BINS) / np.log(2)
    if spans:
        times = block.start_seconds + np.arange(len(power)) * front_end.settings.frame_seconds
        power = power[np.any([(times > on - FRAME_SECONDS) & (times < off + FRAME_SECONDS) for on, off in spans], 0)]
    return front_end.band_hz, np.maximum(power.mean(0) - noise, 0)


def _measure(path: Path, spans: Spans, high_hz: float) -> tuple[float, float]:
    """The share of a recording's sound that lies above `high_hz`, and the frequency below which nine tenths lie."""
    middle = sum(min(spans)) / 2 if spans else 0.0
    with Media(path) as media:
        block = next((each for each in media.blocks(SECONDS_PER_FILE) if each.end_seconds > middle), None)
    if block is None or (spans and block.start_seconds > middle):
        return 0.0, 0.0
    hz, power = _spectrum(block, spans)
    if not power.any():
        return 0.0, 0.0
    return float(power[hz > high_hz].sum() / power.sum()), float(hz[np.argmax(power.cumsum() >= 0.9 * power.sum())])


def check_band(
    label: str, paths: Sequence[Path], front_ends: Sequence[FrontEndSettings], spans: Mapping[Path, Spans] | None = None
) -> None:
    """Raises AudioError if most of the recordings of `label` lie mostly above what any of `front_ends` hears.

    A recording with `spans` is judged by its first few, and any other by its beginning.
    """
    high_hz = max(each.high_hz if each.mels else each.sample_rate / 2 for each in front_ends)
    chosen = paths[:: -(-len(paths) // MOST_FILES) or 1]
    measures = [_measure(path, (spans or {}).get(path, ()), high_hz) for path in chosen]
    above = [(share, top_hz) for share, top_hz in measures if share > MOSTLY]
    if 2 * len(above) > len(measures):
        share, top_hz = np.median(above, axis=0)
        rate = next((rate for rate in USUAL_RATES if rate > 2.1 * top_hz), USUAL_RATES[-1])
        raise AudioError(
            f"{label} lies mostly above the band that the model hears: {share:.0%} of its power is over "
            f"{high_hz:g} Hz, reaching {top_hz / 1000:.1f} kHz. Train a model that hears it, with "
            f"`streamsed train DATA_DIR --sample-rate {rate}`"
        )
