import numpy as np
import pytest

from streamsed.training.data.variation import varied


def sound(band):
    """A hump around `band`, silent but for frames 20 to 59."""
    spectra = np.zeros((80, 64), np.float32)
    spectra[20:60] = 1e-3 + np.exp(-(((np.arange(64) - band) / 5) ** 2))
    return spectra


@pytest.mark.parametrize("seed", range(8))
def test_a_varied_take_keeps_its_timing_and_its_level(seed):
    plain = sound(20)
    changed = varied(plain, sound(24), np.random.default_rng(seed))
    assert changed.dtype == np.float32
    assert changed.min() >= 0
    assert np.flatnonzero(changed.sum(1)).tolist() == [*range(20, 60)]
    assert changed.sum() == pytest.approx(plain.sum(), rel=1e-4)
    assert not np.allclose(changed, plain, rtol=0.1)


def test_a_varied_take_leans_to_the_colour_of_its_kin():
    def centre(kin):
        random = np.random.default_rng(0)
        return np.average(np.arange(64), weights=sum(varied(sound(30), kin, random).sum(0) for _ in range(20)))

    assert centre(sound(24)) + 1 < centre(sound(30)) < centre(sound(36)) - 1
