import numpy as np
import pytest
import torch

from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.training.data.augmenter import Rendering
from streamsed.training.data.scenes import UNSURE, SceneMixer
from streamsed.training.data.settings import SceneSettings
from streamsed.training.networks.settings import CausalSettings
from streamsed.training.tasks.scene_streams import MOST_BATCHES, SceneStreams

FRAMES = 3000
BAND = 30


def tone(band, active=None, **more):
    """Two seconds, which sound where they are active."""
    active = np.ones(100, np.float32) if active is None else active
    spectra = np.full((100, 64), 1e-9, np.float32)
    spectra[:, band] += active
    return Rendering(spectra, active, **more)


def mixer_of(renderings, **settings):
    """Each rendering is a class."""
    bank = {"events": {name: [[each]] for name, each in renderings.items()}}
    settings = SceneSettings(**{"band_shift": 0, "band_limited": 0, "snr_db": (25, 25)} | settings)
    return SceneMixer(bank, {}, list(renderings), FrontEnd(FrontEndSettings()), settings, torch.device("cpu"))


def clips(mixer, count, frames=FRAMES):
    return mixer.clips(count, frames, np.random.default_rng(0))


def test_a_lasting_sound_is_heard_and_labelled_through_most_of_a_scene():
    drawn = clips(mixer_of({"drone": tone(BAND)}, events_per_minute=0, sustained=("drone",), lasting=1), 40)
    assert drawn.labels.mean() > 0.65
    assert ((drawn.spectra.argmax(2) == BAND) == (drawn.labels[..., 0] > 0)).float().mean() > 0.98


def test_silence_is_sometimes_digital_and_sometimes_a_faint_frozen_noise():
    drawn = clips(mixer_of({"drone": tone(BAND)}, events_per_minute=0), 300, 320)
    assert not drawn.labels.any()
    peaks = [spectra.max() for spectra in drawn.spectra if (spectra == spectra[0]).all()]
    assert min(peaks) == 0 < max(peaks) < 1e-3


@pytest.mark.parametrize("frames", [64, 250, 256])
def test_streams_keep_their_labels_with_their_sound(frames):
    mixer = mixer_of({"beeps": tone(BAND, np.float32(np.arange(100) % 40 < 20))}, events_per_minute=30)
    streams, random = SceneStreams(CausalSettings(), 4, frames), np.random.default_rng(0)
    batches = [streams.next_batch(mixer, random)[0] for _ in range(5 * MOST_BATCHES)]
    on = torch.cat([each.labels[..., 0] > 0 for each in batches])
    loudest = torch.cat([each.spectra.argmax(2) == BAND for each in batches])
    assert on.shape == (20 * MOST_BATCHES, frames)
    assert (on & loudest).sum() / (on | loudest).sum() > 0.9


def test_the_teachers_doubt_does_not_cover_the_pauses_of_a_clips_own_class():
    barks = tone(BAND, np.float32(np.arange(100) % 40 < 20), unsure=("dog", "cat"))
    labels = clips(mixer_of({"dog": barks, "cat": tone(10)}), 10).labels
    assert (labels == UNSURE).any(1).any(0).tolist() == [False, True]


def test_a_slot_has_the_embeddings_of_its_sounds_by_their_power():
    low, high = (np.tile(row, (3, 1)) for row in np.eye(2, dtype=np.float32))
    drawn = clips(mixer_of({"low": tone(10, embeddings=low), "high": tone(50, embeddings=high)}), 30, 3200)
    by_slot = drawn.spectra.unflatten(1, (-1, 32)).sum(2)[..., [10, 50]]
    sounding = drawn.labels.unflatten(1, (-1, 32)).amin(2).amax(2) > 0
    assert sounding.sum() > 500
    assert drawn.covered[sounding].min() > 0.9
    assert (drawn.embeddings - by_slot / by_slot.sum(2, keepdim=True))[sounding].abs().mean() < 0.02


def test_the_same_seed_gives_the_same_scenes():
    mixer = mixer_of({"drone": tone(BAND)})
    assert all(map(torch.equal, clips(mixer, 5), clips(mixer, 5)))
    assert not torch.equal(clips(mixer, 5).spectra, mixer.clips(5, FRAMES, np.random.default_rng(1)).spectra)
