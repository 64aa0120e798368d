"""Cached spectra are those of the recordings as they are now."""

import os
import shutil

import numpy as np
import pytest
from scipy.io import wavfile

from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.training.data.bank import load_renderings
from streamsed.training.data.desed import load_clips


def replace_in_disguise(path):
    """With other sound, of the same length and date."""
    status, (rate, samples) = path.stat(), wavfile.read(path)
    wavfile.write(path, rate, np.random.default_rng(5).normal(0, 0.1, len(samples)).astype(samples.dtype))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_banks_takes_follow_its_clips(bank, tmp_path):
    folder, cache = shutil.copytree(bank / "train", tmp_path / "bank"), tmp_path / "cache"

    def spectra():
        return load_renderings(folder, [], FrontEnd(FrontEndSettings()), 0.01, cache)[0][0].rendering.spectra

    before = spectra()
    assert np.array_equal(spectra(), before)
    assert len(list(cache.glob("*.npy"))) == 1
    replace_in_disguise(folder / "events/beep/source0__0.wav")
    assert not np.array_equal(spectra(), before)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of change")
def test_a_data_sets_spectra_follow_its_clips(bank, tmp_path):
    clip = tmp_path / "clip.wav"
    shutil.copy(bank / "train/events/beep/source0__0.wav", clip)

    def spectra():
        return load_clips({"clip": (clip, [])}, FrontEnd(FrontEndSettings()), 20, tmp_path / "cache").spectra

    before = spectra()
    replace_in_disguise(clip)
    assert not np.array_equal(spectra(), before)
