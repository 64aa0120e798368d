import tracemalloc

import numpy as np
import pytest
from scipy import signal

import streamsed
from streamsed.cli.main import main
from streamsed.detection.intake import Intake
from streamsed.detection.loudness import LevelMeter
from streamsed.errors import SettingsError
from tests.detection.feeding import RATE, demo, engine_of, hear

FAST_RATE = 192_000
# IEC 61672-1's design goals, at the exact frequencies of the third-octave bands from 10 Hz to 6.3 kHz.
A_WEIGHTS = [
    *(-70.4, -63.4, -56.7, -50.5, -44.7, -39.4, -34.6, -30.2, -26.2, -22.5, -19.1, -16.1, -13.4, -10.9, -8.6),
    *(-6.6, -4.8, -3.2, -1.9, -0.8, 0.0, 0.6, 1.0, 1.2, 1.3, 1.2, 1.0, 0.5, -0.1),
]


def tone(hz, seconds, rate=RATE):
    """At -20 dBFS."""
    return 0.1 * np.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def meter_of(samples, rate=RATE, meter_rate=RATE):
    meter, intake = LevelMeter(meter_rate), Intake(rate, [meter_rate])
    meter.add(intake.push(intake.checked(samples), True)[meter_rate], last=True)
    return meter


def reference_levels(samples, onset, offset):
    """The standard's analogue filters, by scipy, at a rate so high that sampling does not bend them."""
    poles = -2 * np.pi * np.array([20.6, 20.6, 107.7, 737.9, 12_194, 12_194])
    sections = signal.zpk2sos(*signal.bilinear_zpk(np.zeros(4), poles, poles[-1] ** 2 * 10**0.1, FAST_RATE))
    power, decay = signal.sosfilt(sections, samples) ** 2, np.exp(-1 / (0.125 * FAST_RATE))
    fast, own = (
        signal.lfilter([1 - decay], [1, -decay], power),
        slice(*np.int64([onset * FAST_RATE, offset * FAST_RATE])),
    )
    return 10 * np.log10([power[own].mean(), fast[own].max(), np.percentile(fast[FAST_RATE // 2 : own.start], 10)])


@pytest.mark.parametrize("rate", [16_000, 22_050, 32_000])
def test_tones_are_weighted_as_the_standard_says(rate):
    for band, weight in enumerate(A_WEIGHTS, 10):
        levels = meter_of(tone(10 ** (band / 10), 3.5, rate), rate, rate).measure(1, 3)
        assert levels.laeq == pytest.approx(weight - 20, abs=0.15)


@pytest.mark.parametrize("seconds", [1, 0.2, 0.05, 0.01, 0.002, 0.001])
@pytest.mark.parametrize("start", [2.0, 2.013, 2.0307])
def test_tone_bursts_agree_with_the_analogue_meter(seconds, start):
    sound, burst = 0.01 * tone(500, 4, FAST_RATE), tone(4000, seconds, FAST_RATE)
    sound[round(start * FAST_RATE) :][: len(burst)] += burst
    levels = meter_of(sound, FAST_RATE).measure(2, 3.2)
    assert levels[:3] == pytest.approx(reference_levels(sound, 2, 3.2), abs=0.2)


def test_the_events_of_real_sound_agree_with_the_analogue_meter():
    sound = np.tile(demo(FAST_RATE), 2)
    events = [event for event in streamsed.tag(sound, sample_rate=FAST_RATE) if event.onset > 10][:3]
    assert events
    for event in events:
        laeq, lafmax, la90 = reference_levels(sound, event.onset, event.offset)
        assert (event.laeq, event.lafmax, event.la90) == pytest.approx((laeq, lafmax, la90), abs=0.3)


def test_hum_and_a_dc_offset_leave_a_level_alone():
    burst = np.concatenate([tone(1000, 0.4), np.zeros(RATE)])
    clean, humming = (meter_of(burst + extra).measure(0, 0.4) for extra in (0, 2 * tone(50, 1.4) + 0.3))
    assert humming[:2] == pytest.approx(clean[:2], abs=0.1)
    assert meter_of(np.full(RATE + 7, 0.3)).measure(0, 1.1).lafmax == -120


def test_channels_are_mixed_by_power():
    opposed = np.stack([tone(1000, 1), -tone(1000, 1), np.zeros(RATE), np.zeros(RATE)], axis=1)
    assert meter_of(opposed).measure(0, 1).laeq == pytest.approx(-23, abs=0.05)


def test_the_background_is_of_the_five_minutes_before_and_unknown_at_the_start():
    gains = np.repeat([0.001, 0.1, 1, 0.01], np.array([100, 60, 240, 5]) * RATE)
    meter = meter_of(gains * tone(1000, 405))
    assert meter.measure(400, 405).la90 == pytest.approx(-40, abs=0.1)
    assert meter.measure(0.5, 1).la90 is None
    assert meter_of(np.zeros(5 * RATE)).measure(4, 5).la90 is None


def test_levels_do_not_depend_on_the_pieces_and_a_calibration_shifts_them():
    whole = hear(engine_of("home"), demo()).closed
    options = streamsed.StreamOptions(calibration_db=100)
    pieces = hear(engine_of("home"), demo(), range(0, len(demo()), 777), options=options)
    assert {event.level_unit for event in whole} == {"dBFS"}
    assert {event.level_unit for event in pieces.events} == {"dB(A)"}
    for plain, calibrated in zip(whole, pieces.closed, strict=True):
        assert (calibrated.laeq, calibrated.lafmax) == pytest.approx((plain.laeq + 100, plain.lafmax + 100), abs=1e-3)
        assert calibrated.level_dbfs == pytest.approx(plain.level_dbfs, abs=1e-3)
    for wrong in -30, float("nan"):
        with pytest.raises(SettingsError, match="calibration"):
            streamsed.Detector(RATE, calibration_db=wrong)


def test_an_event_that_outlasts_the_meters_memory_keeps_its_levels():
    engine, minute = engine_of("home"), np.float32(tone(1000, 60))
    stream, events = engine.open(RATE, streamsed.StreamOptions(["dog"], 0)), []
    for gain in 1, *[0.1] * 7:
        events += engine.step({stream: gain * minute})[stream].events
    assert stream.recent_levels(10)[:3] == pytest.approx([-40] * 3, abs=0.05)
    event = engine.step({}, ending=[stream])[stream].events[-1]
    assert (event.onset, event.offset) == (0, 480)
    assert (event.laeq, event.lafmax) == pytest.approx((-20 + 10 * np.log10(1.07 / 8), -20), abs=0.05)


def test_memory_does_not_grow():
    meter, minute, sizes = LevelMeter(RATE), np.float32(tone(1000, 60))[None], []
    tracemalloc.start()
    for number in range(1, 61):
        meter.add(minute)
        if meter.is_full:
            meter.forget(60 * number, [120])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[40:]) < 1.2 * max(sizes[:12])
    assert meter.measure(120, 3600)[:3] == pytest.approx([-20] * 3, abs=0.05)


def test_the_level_command_finds_a_calibration(tmp_path, capsys):
    from tests.audio_files.forms import write_wav

    write_wav(path := tmp_path / "calibrator.wav", np.concatenate([np.zeros(2 * RATE), tone(1000, 20), np.zeros(RATE)]))
    assert main(["level", str(path), "--from=3", "--to=21", "--reference=94"]) == 0
    output = capsys.readouterr().out
    assert "--calibration 114.0" in output
    assert "dB(A)" not in output
    assert main(["level", str(path), "--to=1.5"]) == 1
