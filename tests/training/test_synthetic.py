import numpy as np
import pytest
import torch

from streamsed.detection.features import FrontEnd, FrontEndSettings
from streamsed.simulation.activity import active_spans
from streamsed.simulation.catalogue import KINDS
from streamsed.simulation.synthesis import RATE, timbre, times, tone
from streamsed.training.data.bank import synthesise
from streamsed.training.data.cache import as_bank
from streamsed.training.data.scenes import SceneMixer
from streamsed.training.data.settings import SceneSettings


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_new_finite_sounds_with_labels_inside_them(name):
    random = np.random.default_rng(0)
    drawn = [KINDS[name].draw(RATE, random) for _ in range(12)]
    assert len({samples.tobytes() for samples, _ in drawn}) == 12
    for samples, spans in drawn:
        assert 0.5 < np.abs(samples).max() < 1.5
        assert 0 <= spans.min() < spans.max() <= len(samples) / RATE + 0.25


def test_many_smoke_alarms_sound_t3_at_a_piezos_pitch_and_are_one_event():
    random, standard = np.random.default_rng(0), 0
    for _ in range(40):
        samples, spans = KINDS["smoke_alarm"].draw(RATE, random)
        assert len(spans) == 1
        lengths = np.diff(active_spans(samples, RATE).ravel())[:6]
        hz = np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)
        standard += len(lengths) == 6 and np.allclose(lengths, [0.5] * 5 + [1.5], rtol=0.25) and 2700 < hz < 3700
    assert standard >= 12


def test_a_rich_tone_has_nothing_between_its_harmonics():
    samples = tone(np.full_like(times(1), 1300), timbre(np.random.default_rng(0), (0, 0.1), 1))
    power = np.abs(np.fft.rfft(samples)) ** 2
    assert power[1300::1300].sum() / power.sum() > 0.9999


def test_a_broad_class_covers_the_narrow_one_that_implies_it():
    front_end, classes = FrontEnd(FrontEndSettings()), ["alarm", "smoke_alarm"]
    bank = as_bank(synthesise([*classes, "beeper", "hum"], front_end, [], 0.01, None))
    mixer = SceneMixer(
        {}, bank, classes, front_end, SceneSettings(implies={"smoke_alarm": "alarm"}), torch.device("cpu")
    )
    alarm, smoke, beeper = mixer.clips(30, 500, np.random.default_rng(0)).labels.flatten(0, 1).T
    assert (alarm >= smoke).all()
    assert smoke.any()
    assert (alarm > smoke).any()
    assert (beeper > alarm).any()
