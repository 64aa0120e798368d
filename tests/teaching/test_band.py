import numpy as np
import pytest

from streamsed.detection.features import FrontEndSettings
from streamsed.errors import AudioError
from streamsed.recordings.band import check_band
from tests.teaching.sounds import in_room, save, struck


def check(tmp_path, sound, rate, front_end=None):
    path = save(tmp_path / "clip.wav", in_room(sound, at=0, seconds=1, rate=rate), rate)
    check_band("bat", [path], [front_end or FrontEndSettings()])


@pytest.mark.parametrize(
    ("sound", "rate", "needed"),
    [
        (struck(40_000, 0.01, 192_000), 192_000, 96_000),
        (np.sin(2 * np.pi * 12_000 * np.arange(48_000) / 48_000), 48_000, 32_000),
    ],
    ids=["a click", "a steady tone"],
)
def test_a_sound_above_the_band_is_refused_with_a_rate_that_hears_it(tmp_path, sound, rate, needed):
    with pytest.raises(AudioError, match=rf"bat lies mostly above .* 7800 Hz.*--sample-rate {needed}"):
        check(tmp_path, sound, rate)
    check(tmp_path, sound, rate, FrontEndSettings(needed, high_hz=needed / 2))


@pytest.mark.parametrize(
    ("sound", "rate"),
    [
        (0.1 * struck(3000, 0.2, 192_000), 192_000),
        (np.random.default_rng(0).standard_normal(10_000), 48_000),
        (struck(3000, 0.2, 8000), 8000),
    ],
    ids=["a faint ping in a wide hiss", "a hiss", "a telephone's rate"],
)
def test_a_sound_in_the_band_passes(tmp_path, sound, rate):
    check(tmp_path, sound, rate)


def test_a_labelled_recording_is_judged_where_its_labels_are(tmp_path):
    rate = 32_000
    samples = in_room(0.2 * struck(12_000, 0.1, rate), at=33, seconds=34, rate=rate)
    for second in (1, 31):
        samples[second * rate :][:rate] += 0.5 * struck(500, 1, rate)
    path = save(tmp_path / "night.wav", samples, rate)
    check_band("bat", [path], [FrontEndSettings()])
    with pytest.raises(AudioError, match="mostly above"):
        check_band("bat", [path], [FrontEndSettings()], {path: [(33.0, 33.1)]})
