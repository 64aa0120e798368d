import io

import numpy as np
import pytest

from streamsed.audio.media import Media, MediaError, NoSoundError, read_audio
from streamsed.bundled import DEMO_RECORDING
from tests.audio_files.forms import FORMS, PICTURE, SPLIT_SECONDS, ffmpeg, needs_ffmpeg

pytestmark = needs_ffmpeg
RATE = 16_000


def made(name, folder):
    next(form for form in FORMS if form.name == name).make(folder / name)
    return folder / name


@pytest.fixture(scope="module")
def clean():
    return read_audio(DEMO_RECORDING, RATE)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("8-bit.wav", 0.01),
        ("24-bit.wav", 1e-4),
        ("double.wav", 1e-4),
        ("header-out-of-date.wav", 1e-4),
        ("metadata-at-the-end.wav", 1e-4),
        ("opposite-polarity.wav", 1e-4),
    ],
)
def test_samples_keep_their_scale_and_number(name, tolerance, clean, tmp_path):
    np.testing.assert_allclose(read_audio(made(name, tmp_path), RATE), clean, atol=tolerance)


def test_blocks_of_any_length_hold_the_same_samples():
    with Media(DEMO_RECORDING) as media:
        seconds = list(media.blocks(1))
    with Media(io.BytesIO(DEMO_RECORDING.read_bytes())) as media:
        packets = list(media.blocks(0))
    assert [block.start_seconds for block in seconds[:3]] == [0, 1, 2]
    assert len(packets) > len(seconds)
    np.testing.assert_array_equal(*(np.concatenate([block.samples for block in run]) for run in (seconds, packets)))


def test_the_pauses_of_amr_are_filled_with_its_background(tmp_path):
    frames = read_audio(made("plain.amr", tmp_path), 8000).reshape(-1, 160)
    assert frames.std(axis=1)[10:].min() > 0


def test_a_gap_keeps_its_length(clean, tmp_path):
    path = made("gap.mka", tmp_path)
    with Media(path) as media:
        before, after, *_ = media.blocks()
    assert not after.follows(before)
    assert (before.end_seconds, after.start_seconds) == pytest.approx((SPLIT_SECONDS, SPLIT_SECONDS + 3), abs=0.06)
    assert len(read_audio(path, RATE)) == pytest.approx(len(clean) + 3 * RATE, abs=20)


def test_time_goes_on_where_timestamps_start_again(tmp_path):
    path = ffmpeg(tmp_path / "joined.ts", "-t 4 -c:a aac")
    path.write_bytes(path.read_bytes() * 2)
    with Media(path) as media:
        (block,) = media.blocks()
    assert block.end_seconds == pytest.approx(8, abs=0.3)


def test_blocks_stay_small_at_the_highest_rate(tmp_path):
    with Media(ffmpeg(tmp_path / "bats.wav", "-t 3 -ar 384000 -ac 6")) as media:
        assert max(block.samples.nbytes for block in media.blocks()) < 10e6


def test_a_name_that_looks_like_a_url_is_a_file(tmp_path, monkeypatch, clean):
    monkeypatch.chdir(tmp_path)
    try:
        (tmp_path / "site:12.flac").write_bytes(DEMO_RECORDING.read_bytes())
    except OSError:
        pytest.skip("this file system has no colons in names")
    assert len(read_audio("site:12.flac", RATE)) == len(clean)


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"", "empty"), (b"notes\n" * 50, "not audio")])
def test_an_unreadable_file_is_named_with_the_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(MediaError, match=rf"a\.wav: .*{cause}.*; "):
        Media(tmp_path / "a.wav")


def test_a_video_without_sound_says_so(tmp_path):
    with pytest.raises(NoSoundError, match="no sound track"):
        Media(ffmpeg(tmp_path / "mute.mp4", "-an -t 1 -c:v mpeg4", PICTURE))


def test_an_error_never_shows_a_url(tmp_path):
    with pytest.raises(MediaError) as caught:
        Media(f"file:{tmp_path}/secret", name="door")
    assert str(caught.value).startswith("door: ")
    assert "secret" not in str(caught.value)
