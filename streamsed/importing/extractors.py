"""Transformers' feature extractors as torch modules, so that they can go into an exported graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from streamsed.arrays import Doubles

KALDI_FRAME, KALDI_HOP, KALDI_FFT, KALDI_EMPHASIS, KALDI_LOW_HZ = 400, 160, 512, 0.97, 20


class Extractor(nn.Module):
    """From (batch, samples) to what the network takes."""

    window_samples: int | None = None  # None: any length will do


class _MelPower(nn.Module):
    """`shaping` is the linear map from a frame's samples to the FFT's input. With the DFT, it makes one convolution."""

    def __init__(self, shaping: Doubles, fft_size: int, hop: int, filters: Doubles) -> None:
        super().__init__()
        spectra = np.fft.rfft(shaping, fft_size).T
        self._kernels = nn.Buffer(torch.tensor(np.concatenate([spectra.real, spectra.imag])[:, None]).float())
        self._filters, self._hop = nn.Buffer(torch.tensor(np.tile(filters, (2, 1))).float()), hop

    def forward(self, samples: Tensor) -> Tensor:
        """(batch, frames, mels)"""
        return functional.conv1d(samples[:, None], self._kernels, stride=self._hop).square().mT @ self._filters


class _Ast(Extractor):
    """Kaldi's filterbank."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.window_samples = (settings.max_length - 1) * KALDI_HOP + KALDI_FRAME
        rate, centred = settings.sampling_rate, np.eye(KALDI_FRAME) - 1 / KALDI_FRAME
        emphasised = centred - KALDI_EMPHASIS * np.hstack([centred[:, :1], centred[:, :-1]])
        filters = mel_filter_bank(
            KALDI_FFT // 2 + 1, settings.num_mel_bins, KALDI_LOW_HZ, rate // 2, rate, None, "kaldi", True
        )
        self._power = _MelPower(emphasised * np.hanning(KALDI_FRAME), KALDI_FFT, KALDI_HOP, filters)
        self._mean: float = settings.mean if settings.do_normalize else 0.0
        self._spread: float = 2 * settings.std if settings.do_normalize else 1.0

    def forward(self, samples: Tensor) -> Tensor:
        features: Tensor = self._power(samples).clamp(min=torch.finfo(torch.float32).eps).log()
        scaled: Tensor = (features - self._mean) / self._spread
        return scaled


class _Whisper(Extractor):
    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.window_samples, self._margin = settings.n_samples, settings.n_fft // 2
        window = np.diag(np.hanning(settings.n_fft + 1)[:-1])
        self._power = _MelPower(window, settings.n_fft, settings.hop_length, settings.mel_filters)

    def forward(self, samples: Tensor) -> Tensor:
        mirrored = functional.pad(samples[:, None], (self._margin, self._margin), "reflect")[:, 0]
        levels: Tensor = self._power(mirrored)[:, :-1].clamp(min=1e-10).log10()
        return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8).mT + 4) / 4


class _Waveform(Extractor):
    """The feature extractor of wav2vec 2.0, HuBERT and WavLM."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self._normalise = settings.do_normalize

    def forward(self, samples: Tensor) -> Tensor:
        return functional.layer_norm(samples, samples.shape[1:], eps=1e-7) if self._normalise else samples


EXTRACTORS: dict[str, Callable[[Any], Extractor]] = {
    "ASTFeatureExtractor": _Ast,
    "Wav2Vec2FeatureExtractor": _Waveform,
    "WhisperFeatureExtractor": _Whisper,
}
