import numpy as np

from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.training.data.augmenter import Rendering
from streamsed.training.data.scenes import SceneMixer
from streamsed.training.data.settings import SceneSettings

FRAMES = 3000
BAND = 30


def scenes(count, **settings):
    """Of a bank with one class: two seconds of a tone."""
    spectra = np.full((100, 64), 1e-9, np.float32)
    spectra[:, BAND] = 1
    bank = {"events": {"drone": [[Rendering(spectra, np.ones(100, np.float32))]]}}
    settings = SceneSettings(events_per_minute=0, band_shift=0, sustained=("drone",), **settings)
    mixer, random = SceneMixer(bank, {}, ["drone"], FrontEnd(FrontEndSettings()), settings), np.random.default_rng(0)
    return [mixer.draw(FRAMES, random) for _ in range(count)]


def test_a_lasting_sound_is_heard_and_labelled_through_most_of_a_scene():
    drawn = scenes(40, lasting=1, snr_db=(25, 25))
    assert np.mean([scene.labels.mean() for scene in drawn]) > 0.65
    agreeing = [(scene.spectra.argmax(1) == BAND) == (scene.labels[:, 0] > 0) for scene in drawn]
    assert np.mean(agreeing) > 0.98


def test_silence_is_sometimes_digital_and_sometimes_a_faint_frozen_noise():
    drawn = scenes(300, lasting=0)
    assert not any(scene.labels.any() for scene in drawn)
    peaks = [scene.spectra.max() for scene in drawn if (scene.spectra == scene.spectra[0]).all()]
    assert min(peaks) == 0 < max(peaks) < 1e-3
