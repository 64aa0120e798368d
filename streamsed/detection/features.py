"""The one front end, for training and running alike: samples in, spectrogram frames out."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamsed.arrays import Doubles, Floats

SILENCE_DBFS = -120.0
SILENCE = 10 ** (SILENCE_DBFS / 10)
CODEC_FRAME_SECONDS = 0.02
LOUDEST_RESIDUE = 10 ** (-85 / 10)  # Opus leaves -100 dBFS, and GSM -89


@dataclass(frozen=True)
class FrontEndSettings:
    """Frame i is centred on sample i * hop_size, and the sound is mirrored at both of its ends."""

    sample_rate: int = 16_000
    channels: int = 1
    fft_size: int = 640
    window_size: int = 640
    hop_size: int = 320
    window: Literal["hann", "hamming", "symmetric_hamming"] = "hann"
    mels: int | None = 64  # None keeps the FFT's own bins
    mel_scale: Literal["htk", "slaney"] = "htk"  # Slaney's filters also have equal areas, where HTK's have equal peaks
    low_hz: float = 50.0
    high_hz: float = 7800.0
    power: Literal[1, 2] = 2
    floor: float = 1e-10

    def __post_init__(self) -> None:
        if not 0 < self.hop_size <= self.window_size // 2 or self.window_size > self.fft_size:
            raise ValueError("hop_size must be from 1 to half of window_size, and window_size at most fft_size")
        if self.mels is not None and not (self.mels > 0 and 0 <= self.low_hz < self.high_hz <= self.sample_rate / 2):
            raise ValueError("mels must be positive, from low_hz up to a high_hz of at most half the sample_rate")
        if self.channels < 1 or not self.floor > 0:
            raise ValueError("channels and floor must be positive")

    @property
    def bands(self) -> int:
        return self.mels or self.fft_size // 2 + 1

    @property
    def transform(self) -> tuple[int | str, ...]:
        """Front ends that agree on this can share their STFT."""
        return self.sample_rate, self.channels, self.fft_size, self.window_size, self.hop_size, self.window

    @property
    def frame_seconds(self) -> float:
        return self.hop_size / self.sample_rate


def _window(settings: FrontEndSettings) -> Floats:
    size = settings.window_size
    if settings.window == "symmetric_hamming":
        return np.hamming(size).astype(np.float32)
    shape = np.hanning if settings.window == "hann" else np.hamming
    return shape(size + 1)[:-1].astype(np.float32)


def _mel_corners(settings: FrontEndSettings, count: int) -> Doubles:
    ends = np.array([settings.low_hz, settings.high_hz])
    if settings.mel_scale == "htk":
        low, high = np.log1p(ends / 700)
        return np.asarray(700 * np.expm1(np.linspace(low, high, count)))
    # Slaney's scale is linear up to 1 kHz, which is 15 mels, and then gains 27 mels for each factor of 6.4.
    per_log = 27 / np.log(6.4)
    low, high = np.minimum(ends, 1000) * 15 / 1000 + per_log * np.log(np.maximum(ends, 1000) / 1000)
    mels = np.linspace(low, high, count)
    return np.asarray(np.minimum(mels, 15) * 1000 / 15 * np.exp(np.maximum(mels - 15, 0) / per_log))


class FrontEnd:
    def __init__(self, settings: FrontEndSettings) -> None:
        self.settings = settings
        window = _window(settings)
        self._window = window * settings.fft_size  # undoes the FFT's norm
        bin_hz = np.fft.rfftfreq(settings.fft_size, 1 / settings.sample_rate)
        above_dc = bin_hz >= 2 * settings.sample_rate / settings.window_size
        scale = 2 / (settings.channels * settings.fft_size * np.square(window).sum())
        self._parseval = (above_dc * scale).astype(np.float32)
        self._filterbank: Floats | None = None
        self.band_hz: Doubles = bin_hz.astype(np.float64)
        if settings.mels:
            corners = _mel_corners(settings, settings.mels + 2)
            triangles = [np.interp(bin_hz, corners[band : band + 3], [0, 1, 0]) for band in range(settings.mels)]
            heights = 2 / (corners[2:] - corners[:-2]) if settings.mel_scale == "slaney" else 1
            self._filterbank = (np.stack(triangles, axis=1) * heights).astype(np.float32)
            self.band_hz = corners[1:-1]

    def frames(self, samples: Floats) -> Floats:
        """A view of every whole window: (channels, n) to (channels, frames, window_size)."""
        size, hop = self.settings.window_size, self.settings.hop_size
        count = max(0, (samples.shape[1] - size) // hop + 1)
        samples = np.ascontiguousarray(samples, np.float32)
        strides = samples.strides[0], hop * samples.itemsize, samples.itemsize
        return np.ndarray((len(samples), count, size), np.float32, samples, strides=strides)

    def power(self, frames: Floats) -> Floats:
        """(channels, frames, window_size) to (model channels, frames, FFT bins)."""
        # Without a norm, NumPy works in double precision, which takes two thirds longer.
        bins = np.abs(np.fft.rfft(frames * self._window, self.settings.fft_size, norm="forward"))
        power: Floats = np.square(bins, out=bins)
        self._clear_residue(frames, power)
        if len(power) != self.settings.channels:
            # Mixing by power, unlike adding samples, lets no channel cancel another.
            power = power.mean(axis=0, keepdims=True).repeat(self.settings.channels, axis=0)
        return power

    def _clear_residue(self, frames: Floats, power: Floats) -> None:
        """Speech codecs decode silence as one faint frame over and over. Deaf to the gain, a network hears a buzzer."""
        period = round(CODEC_FRAME_SECONDS * self.settings.sample_rate)
        faint = power @ self._parseval < LOUDEST_RESIDUE
        if period < self.settings.window_size and faint.any():
            samples = frames[faint]
            faint[faint] = (samples[:, period:] - samples[:, :-period]).std(1) < 0.01 * samples.std(1)
            power[faint] = 0

    def levels_dbfs(self, power: Floats) -> Floats:
        """The mean square of each frame's samples, less their DC offset."""
        by_channel = power @ self._parseval
        levels: Floats = 10 * np.log10(np.maximum(by_channel[0] if len(power) == 1 else by_channel.sum(0), SILENCE))
        return levels

    def spectra(self, power: Floats) -> Floats:
        """Linear (model channels, frames, bands)."""
        linear: Floats = power if self.settings.power == 2 else np.sqrt(power)
        return linear if self._filterbank is None else linear @ self._filterbank

    def compress(self, spectra: Floats) -> Floats:
        compressed: Floats = np.log(np.maximum(spectra, self.settings.floor))
        return compressed

    def spectrogram(self, samples: Floats) -> Floats:
        """A whole mono clip to linear (model channels, frames, bands)."""
        return self.spectra(self.power(FeatureStream(self).frames(samples[None], last=True)))

    def features(self, samples: Floats) -> Floats:
        """A whole mono clip as a network takes it: (model channels, frames, bands), in natural logarithms."""
        return self.compress(self.spectrogram(samples))


class FeatureStream:
    """Cuts samples into the same frames however they arrive."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._margin = front_end.settings.window_size // 2
        self._pending: Floats | None = None
        self._spare = 0  # a sample is kept from before the next frame, as the mirror at the end can reach that far
        self._started = False

    def frames(self, samples: Floats, last: bool = False) -> Floats:
        """The frames that (channels, n) samples complete. `last` ends the sound."""
        if self._pending is not None and self._pending.size:  # an empty start does not know its channels
            samples = np.concatenate([self._pending, samples], axis=1)
        length = samples.shape[1]
        starting = not self._started and (length > self._margin or last)
        if length and (starting or last):
            samples = np.pad(samples, [(0, 0), (self._margin * starting, self._margin * last)], mode="reflect")
            self._started = True
        frames = self._front_end.frames(samples[:, self._spare :])
        used = self._spare + frames.shape[1] * self._front_end.settings.hop_size
        self._spare = min(1, used)
        self._pending = samples[:, used - self._spare :].copy()
        return frames

    def push(self, samples: Floats, last: bool = False) -> Floats:
        """(channels, n) samples to (model channels, frames, bands) features."""
        front_end = self._front_end
        return front_end.compress(front_end.spectra(front_end.power(self.frames(samples, last))))
