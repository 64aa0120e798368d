"""What the bundled models make of real sound, and of the damage that it suffers."""

import tracemalloc

import numpy as np
import pytest
from scipy.signal import lfilter

import streamsed
from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.evaluation.labels import read_labels
from streamsed.simulation.catalogue import KINDS
from tests.audio_files.forms import ffmpeg, needs_ffmpeg
from tests.detection.feeding import MODELS, RATE, agreement, demo, engine_of, hear

(TRUTH,) = read_labels(DEMO_RECORDING.with_suffix(".tsv")).values()
pytestmark = pytest.mark.parametrize("name", [*MODELS, "home-fused"])


def clean(name):
    return hear(engine_of(name), demo()).closed


def test_the_demo_is_heard_with_one_event_to_a_sound(name):
    events = clean(name)
    assert agreement(events, TRUTH) > 0.6
    for sound in TRUTH:
        assert sum(e.label == sound.label and e.onset < sound.offset and e.offset > sound.onset for e in events) <= 1


def test_each_event_comes_open_and_then_closed(name):
    open_labels = set()
    for event in hear(engine_of(name), demo()).events:
        assert (event.label in open_labels) == (event.offset is not None)
        assert event.offset is None or event.offset > event.onset
        open_labels ^= {event.label}
    assert not open_labels


def test_speech_is_reported_soon_after_it_begins(name):
    detector, speech = streamsed.Detector(RATE, name, labels=["speech"]), TRUTH[0]
    fed = next(end for end in range(1536, len(demo()), 1536) if detector.feed(demo()[end - 1536 : end]))
    assert 0 < fed / RATE - speech.onset < {"home": 0.6, "home-10s": 2, "home-fused": 2}[name]


def test_a_sound_is_heard_from_the_first_sample_to_the_last(name):
    (event,) = (each for each in hear(engine_of(name), demo()[RATE : 3 * RATE]).closed if each.label == "speech")
    assert event.onset < 0.3
    assert event.offset == 2


@pytest.mark.parametrize("value", [0, 0.25])
@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_digital_silence_holds_no_event(name, value, rate):
    assert hear(engine_of(name), np.full(12 * rate, value, np.float32), rate=rate).events == []


@needs_ffmpeg
@pytest.mark.parametrize("options", ["-b:a 24k", "-b:a 16k -ac 2 -ar 48000 -frame_duration 10"])
def test_silence_that_went_through_opus_holds_no_event(name, options, tmp_path):
    path = ffmpeg(tmp_path / "muted.opus", f"-af atrim=end=5,volume=-40dB,apad=pad_dur=12 {options}")
    assert read_audio(path, RATE)[-2 * RATE : -RATE].std() > 0
    assert [event.label for event in streamsed.tag(path, model=name)] == ["speech"]


def test_events_end_when_the_sound_is_muted(name):
    events = hear(engine_of(name), np.r_[demo()[: 3 * RATE], np.zeros(12 * RATE)]).closed
    assert 2.8 < max(event.offset for event in events) < 3.6


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda x: x * 10 ** (-30 / 20), id="30 dB quieter"),
        pytest.param(lambda x: (x * 10 ** (-30 / 20) * 32768).round().astype(np.int16), id="the same in 16 bits"),
        pytest.param(lambda x: x + 0.3, id="DC offset"),
        pytest.param(lambda x: np.column_stack([x, -x]), id="opposite polarity"),
        pytest.param(lambda x: np.column_stack([0 * x, x]), id="one channel only"),
        pytest.param(lambda x: np.where(np.arange(len(x)) < RATE // 2, 0, x), id="silence first"),
        pytest.param(lambda x: np.where(np.arange(len(x)) // 1000 == 76, 0, x), id="a dropout"),
    ],
)
def test_much_the_same_events_after(name, change):
    assert agreement(hear(engine_of(name), change(demo())).closed, clean(name)) > 0.8


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
def test_much_the_same_events_at(name, rate):
    assert agreement(hear(engine_of(name), demo(rate), rate=rate).closed, clean(name)) > (0.7 if rate < RATE else 0.95)


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf, 1e30])
def test_a_bad_sample_does_not_stay_in_the_state(name, poison):
    samples = demo().copy()
    samples[3000:3010] = poison
    heard = hear(engine_of(name), samples)
    assert np.isfinite(heard.scores).all()
    assert agreement(heard.closed, clean(name)) > 0.9


def test_the_level_is_that_of_the_samples(name):
    engine = engine_of(name)
    stream, tone = engine.open(RATE), 0.1 * np.sin(np.arange(2 * RATE) * 0.3) + 0.5
    levels = engine.step({stream: tone}, [stream])[stream].levels_dbfs
    assert levels[2:-2] == pytest.approx(20 * np.log10(0.1 / np.sqrt(2)), abs=0.1)


def test_an_onset_has_the_level_of_its_sound_however_it_is_fed(name):
    def onset_levels(pieces):
        detector = streamsed.Detector(RATE, name)
        events = [event for piece in np.array_split(demo(), pieces) for event in detector.feed(piece)]
        return {(event.label, event.onset): event.level_dbfs for event in events if event.offset is None}

    levels = onset_levels(1)
    assert levels == pytest.approx(onset_levels(333), abs=1e-3)
    room = 10 * np.log10(np.var(demo()[: RATE // 2]))
    assert min(levels.values()) > room + 10


def test_memory_does_not_grow_with_the_length_of_a_stream(name):
    detector, sizes = streamsed.Detector(RATE, name, hop_seconds=5), []
    tracemalloc.start()
    for _ in range(16):
        detector.feed(demo())
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[8:]) < max(sizes[:8]) + 50_000


def room_tone(seconds, level_db):
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal(seconds * RATE))
    return noise / noise.std() * 10 ** (level_db / 20)


def test_steady_beds_raise_no_false_alarm(name):
    random = np.random.default_rng(0)
    beds = [KINDS[kind].draw(RATE, random)[0] for kind in ("hum", "whine", "wind") for _ in range(4)]
    assert [event for bed in beds for event in hear(engine_of(name), 0.01 * bed).closed] == []


@pytest.mark.parametrize(("hz", "harmonics"), [(2500, 1), (3000, 1), (3600, 1), (468, 13), (100, 40)])
def test_a_faint_whine_or_buzz_is_no_alarm(name, hz, harmonics):
    time = np.arange(15 * RATE) / RATE
    whine = sum(np.sin(2 * np.pi * hz * number * time) / number for number in range(1, harmonics + 1))
    assert hear(engine_of(name), room_tone(15, -65) + whine / whine.std() * 10 ** (-55 / 20)).closed == []


@pytest.mark.parametrize("rate", [8000, RATE])
@pytest.mark.parametrize("hz", [2900, 3150, 3400])
def test_a_smoke_alarm_that_clips_the_microphone_is_heard(name, hz, rate):
    if name == "home-10s":
        pytest.skip("it often misses these, as its card says")
    time = np.arange(16 * rate) / rate
    beeps = np.sin(2 * np.pi * hz * time) * ((time % 4 < 3) & (time % 1 < 0.5) & (time > 3.9))
    heard = hear(engine_of(name), (4 * beeps + room_tone(16, -60)[: len(time)]).clip(-1, 1), rate=rate)
    # home-fused now and then gives only the broader class.
    assert {"home": "smoke_alarm", "home-fused": "alarm"}[name] in {event.label for event in heard.closed}
