"""Any ordinary recording gives the events of its clean copy."""

from collections import defaultdict

import numpy as np
import pytest

from streamsed.bundled import DEMO_RECORDING
from streamsed.detection.engine import Engine
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions
from streamsed.errors import AudioError
from streamsed.recordings.scoring import score_file, score_files
from tests.audio_files.forms import FORMS, LOSSY, ffmpeg, needs_ffmpeg, write_wav

pytestmark = needs_ffmpeg
TICKS_PER_SECOND = 50
CLOSE_ODDS = 2


@pytest.fixture(scope="module")
def engine():
    return Engine(load_model(None), RunOptions(provider="cpu"))


@pytest.fixture(scope="module")
def clean(engine):
    detections = score_file(engine, DEMO_RECORDING)
    assert {"speech", "dog"} & {event.label for event in detections.events}
    return detections


def is_close_call(event, thresholds):
    threshold = thresholds[event.label]
    return event.score * (1 - threshold) < CLOSE_ODDS * threshold * (1 - event.score)


def agreement(events, others, clean_time=float, thresholds=None):
    """The share of the time in events that both lists give to the same class. `clean_time` applies to the first.

    With `thresholds`, an event that only just passed its own is not missed from the other list.
    """
    ticks, doubtful = defaultdict(set), set()
    for side, (listed, time) in enumerate([(events, clean_time), (others, float)]):
        for event in listed:
            span = range(round(time(event.onset) * TICKS_PER_SECOND), round(time(event.offset) * TICKS_PER_SECOND))
            ticks[side] |= {(event.label, tick) for tick in span}
            if thresholds and is_close_call(event, thresholds):
                doubtful |= {(event.label, tick) for tick in span}
    both = ticks[0] & ticks[1]
    return len(both) / len(both | ((ticks[0] | ticks[1]) - doubtful))


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_a_form_gives_the_events_of_the_clean_copy(form, engine, clean, tmp_path):
    form.make(tmp_path / form.name)
    found = score_file(engine, tmp_path / form.name)
    assert found.damage is None
    assert form.clean_time(found.duration_seconds) == pytest.approx(clean.duration_seconds, abs=0.15)
    # Where the form holds another sound than the clean copy, a close call may go either way.
    thresholds = engine.open(16_000).thresholds if form.agreement <= LOSSY else None
    assert agreement(found.events, clean.events, form.clean_time, thresholds) >= form.agreement
    assert np.isfinite(found.scores).all()
    assert (found.edges[0], found.edges[-1]) == pytest.approx((0, found.duration_seconds), abs=1e-3)
    assert (np.diff(found.edges) > 1e-6).all()


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".aiff", ".opus", ".mka", ".m4a"])
def test_a_cut_file_gives_what_is_left_and_says_so(suffix, engine, clean, tmp_path):
    path = ffmpeg(tmp_path / f"cut{suffix}", "-movflags faststart" if suffix == ".m4a" else "")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    found = score_file(engine, path)
    assert "cut short" in found.damage
    assert 0.4 < found.duration_seconds / clean.duration_seconds < 0.9
    assert agreement(found.events, clean.events, float) > 0.25


@pytest.mark.parametrize("suffix", [".flac", ".m4a", ".opus"])
def test_what_follows_a_damaged_stretch_keeps_its_time(suffix, engine, clean, tmp_path):
    path = ffmpeg(tmp_path / f"holed{suffix}")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 2000] = bytes(2000)
    path.write_bytes(data)
    found = score_file(engine, path)
    assert "damaged" in found.damage
    assert found.duration_seconds == pytest.approx(clean.duration_seconds, abs=0.15)


def test_a_short_gap_does_not_split_an_event(engine, clean, tmp_path):
    longest = max(clean.events, key=lambda event: (event.label == "speech", event.offset - event.onset))
    middle = (longest.onset + longest.offset) / 2
    shift = f"-af asetnsamples=800:p=0,asetpts=PTS+gte(T\\,{middle})*0.15/TB -c:a pcm_s16le"
    events = score_file(engine, ffmpeg(tmp_path / "hiccup.mka", shift)).events
    assert any(it.label == longest.label and it.onset < middle - 0.1 < middle + 0.3 < it.offset for it in events)


def test_a_channel_is_heard_alone(engine, clean, tmp_path):
    path = ffmpeg(tmp_path / "right.wav", "-af pan=stereo|c1=c0")
    assert score_file(engine, path, channel=1).events == []
    assert agreement(score_file(engine, path, channel=2).events, clean.events) > 0.99
    with pytest.raises(AudioError, match="no channel 3; choose from 1 to 2"):
        score_file(engine, path, channel=3)


def test_clips_that_share_a_step_score_as_they_do_alone(engine, tmp_path):
    paths = [ffmpeg(tmp_path / f"{length}.wav", f"-ss 1 -t {length}") for length in (0.001, 3, 0.5, 1)]
    for path, together in zip(paths, score_files(engine, paths), strict=True):
        assert len(together.scores)
        np.testing.assert_allclose(together.scores, score_file(engine, path).scores, atol=1e-4)


@pytest.mark.parametrize(
    ("rate", "channels", "cause"),
    [
        (MIN_SAMPLE_RATE - 1, 1, "sample rate"),
        (MAX_SAMPLE_RATE + 1, 1, "sample rate"),
        (16_000, MAX_CHANNELS + 1, "channels, over the limit"),
    ],
)
def test_a_file_past_the_limits_is_refused(rate, channels, cause, engine, tmp_path):
    with pytest.raises(AudioError, match=cause):
        score_file(engine, write_wav(tmp_path / "odd.wav", np.zeros((1000, channels)), rate))


def test_a_file_at_the_limits_is_read(engine, tmp_path):
    path = write_wav(tmp_path / "array.wav", np.zeros((MAX_SAMPLE_RATE // 10, MAX_CHANNELS)), MAX_SAMPLE_RATE)
    assert score_file(engine, path).duration_seconds == pytest.approx(0.1)
