import numpy as np
import pytest
import torch

from streamsed.training.data.device_random import DeviceRandom
from streamsed.training.data.variation import Variation

SOUNDS, FRAMES = 20, 80
BANDS = torch.arange(64)


def hump(band):
    return 1e-3 + (-(((BANDS - band) / 5) ** 2)).exp()


def variation(varied):
    sound, step = torch.arange(SOUNDS).repeat_interleave(FRAMES), torch.arange(FRAMES).repeat(SOUNDS)
    random = DeviceRandom(np.random.default_rng(0), torch.device("cpu"))
    return Variation(sound, step, torch.full((SOUNDS,), varied), random)


@pytest.mark.parametrize("varied", [False, True])
def test_only_a_varied_sound_changes_and_it_keeps_its_timing(varied):
    on = (torch.arange(FRAMES) // 20 == 1).repeat(SOUNDS)
    plain, own = hump(20) * on[:, None], variation(varied)
    gains = own.level_changes(torch.zeros(SOUNDS, dtype=torch.bool), len(BANDS))
    for changed in (own.with_contrast(plain), own.moved(plain, 0), plain * gains):
        assert changed.min() >= 0
        assert torch.equal(changed.sum(1) > 0, on)
        assert torch.allclose(changed, plain, rtol=0.01) != varied
    assert torch.allclose(own.with_contrast(plain).sum(1), plain.sum(1))


def test_a_varied_sound_leans_to_the_colour_of_its_kin():
    def centre(kin):
        own = hump(30).expand(SOUNDS, -1)
        coloured = own * variation(True).borrowed_colours(own, kin.expand(SOUNDS, -1))
        return np.average(BANDS, weights=coloured.sum(0))

    assert centre(hump(24)) + 1 < centre(hump(30)) < centre(hump(36)) - 1
