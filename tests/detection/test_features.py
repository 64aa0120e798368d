import numpy as np
import pytest
import torch

from streamsed.detection.features import FrontEnd, FrontEndSettings
from tests.detection.feeding import demo

PAPER = {"fft_size": 2048, "window_size": 2048, "hop_size": 256, "window": "symmetric_hamming", "power": 1}


@pytest.mark.parametrize(
    ("changes", "window"),
    [
        ({}, torch.hann_window(640)),
        (PAPER, torch.hamming_window(2048, periodic=False)),
        ({"fft_size": 1024, "window": "hamming"}, torch.hamming_window(640)),
    ],
)
def test_the_stft_equals_torchs(changes, window):
    settings, samples = FrontEndSettings(mels=None, **changes), demo()[:40_000]
    bins = torch.stft(
        torch.tensor(samples), settings.fft_size, settings.hop_size, len(window), window, return_complex=True
    )
    expected = bins.abs().T.numpy() ** settings.power
    np.testing.assert_allclose(FrontEnd(settings).spectrogram(samples)[0], expected, rtol=1e-3, atol=1e-4)


def test_a_tone_lands_in_its_mel_band():
    front_end = FrontEnd(FrontEndSettings(mels=128, low_hz=0, high_hz=8000, **PAPER))
    spectra = front_end.spectrogram(np.sin(np.arange(160_000) * 2 * np.pi * 1000 / 16_000).astype(np.float32))
    assert spectra.shape == (1, 626, 128)
    top = 2595 * np.log10(1 + 8000 / 700)
    assert spectra[0, 300].argmax() == round(2595 * np.log10(1 + 1000 / 700) / top * 129) - 1


def test_slaneys_filters_lie_where_librosas_do_and_have_equal_areas():
    settings = FrontEndSettings(22_050, fft_size=8192, mels=38, mel_scale="slaney", low_hz=0, high_hz=11_025)
    front_end = FrontEnd(settings)
    # From the example of librosa.mel_frequencies, whose 40 are the corners of 38 filters.
    np.testing.assert_allclose(
        front_end.band_hz[[0, 10, 11, 12, 37]], [85.317, 938.49, 1024.856, 1119.114, 10096.408], 1e-5
    )
    np.testing.assert_allclose(front_end.spectra(np.ones((1, 1, 4097), np.float32)), 8192 / 22_050, 1e-3)


@pytest.mark.parametrize(("period", "dbfs", "kept"), [(320, -100, False), (320, -70, True), (16_000, -100, True)])
def test_only_what_is_faint_and_repeats_as_a_codecs_frame_does_is_cleared(period, dbfs, kept):
    noise = np.random.default_rng(0).normal(0, 10 ** (dbfs / 20), period).astype(np.float32)
    spectra = FrontEnd(FrontEndSettings()).spectrogram(np.resize(noise, 16_000))[0, 2:-2]
    assert set(spectra.any(1)) == {kept}
