import struct
from datetime import date, datetime
from pathlib import Path

import av
import numpy as np
import pytest

from streamsed.cli.main import main
from streamsed.errors import UsageError
from streamsed.local_time import UnclearTimeError
from streamsed.tagging.name_times import find_time_in_name
from streamsed.tagging.start_times import TimeOptions, find_start_time
from tests.tagging.commands import demo_samples, rows

LONDON = "Europe/London"


def assert_start(path, expected, metadata=(), zone=LONDON, name_format=None):
    """`expected` is a time, a part of the warning, or None for neither."""
    seconds, warning = find_start_time(Path(path), dict(metadata), 100.0, TimeOptions.parse(zone, None, name_format))
    if expected and expected.endswith("Z"):
        assert (seconds, warning) == (pytest.approx(datetime.fromisoformat(expected).timestamp(), abs=1e-4), None)
    else:
        assert seconds is None
        assert expected in warning if expected else warning is None


@pytest.mark.parametrize(
    "name",
    [
        *("20260706_075500.WAV", "S4A01_20260706_075500_1.wav", "20260706T075500.flac", "20260706-075500-0001.wav"),
        *("2026-07-06_07-55-00.wav", "2026-07-06 07.55.00.m4a", "2026-07-06T07-55-00.wav", "20260706075500.mp4"),
        *("260706_0755.MP3", "Voice 260706_075500.m4a", "2026_07_06_07_55_00.mp3", "2026-07-06 07:55.wav"),
        *("Recording 2026-07-06 at 7.55.00 AM.m4a", "2026-07-06_07h55m00s.wav", "20260706075500_20260706085500.dav"),
        *("20260706T065500Z.wav", "2026-07-06T085500+0200.wav", "20260706T015500-0500.wav", "20260706_065500_UTC.wav"),
        *("2026-07-06 07.55.00", "20260706_0755-0855.wav", "20260706_075500_amplified.wav"),
    ],
)
def test_names_as_recorders_write_them(name):
    assert_start(name, "2026-07-06T06:55Z")


@pytest.mark.parametrize(
    ("name", "zone", "expected"),
    [
        ("PXL_20260706_065500123.TS.mp4", LONDON, "2026-07-06T06:55:00.123Z"),
        ("PXL_20260706_065500123.mp4", None, "2026-07-06T06:55:00.123Z"),
        ("2026-07-06 7.55.00 PM.m4a", "UTC-05:00", "2026-07-07T00:55Z"),
        ("25-07-2026 07.55.00.wav", "UTC", "2026-07-25T07:55Z"),
        ("07252026_075500.wav", "UTC", "2026-07-25T07:55Z"),
        ("260707_0000.mp3", "UTC", "2026-07-07T00:00Z"),
        ("06-07-2026 07.55.00.wav", LONDON, "may be 2026-06-07 or 2026-07-06"),
        ("06072026_075500.wav", LONDON, "may be 2026-06-07 or 2026-07-06"),
        ("060726_0755.mp3", LONDON, "may be 2006-07-26 or 2026-07-06"),
        ("260706_0012.mp3", LONDON, "a time or a counter"),
        ("20240715_060000.wav", None, None),
        ("take 2026-07-06.wav", "UTC", "give --start or --time-format"),
        ("20241315_060000.wav", "UTC", "does not exist"),
        ("20241027_023000.wav", "Europe/Paris", "clocks in Europe/Paris changed"),
        ("20240331_023000.wav", "Europe/Paris", "clocks in Europe/Paris changed"),
        ("20240715_060000T.WAV", "UTC", "expand it first"),
    ],
)
def test_names_that_need_care(name, zone, expected):
    assert_start(name, expected, zone=zone)


def test_a_short_year_that_lies_ahead_is_not_taken_for_granted():
    with pytest.raises(UnclearTimeError, match="2028-07-26 or 2026-07-28"):
        find_time_in_name(Path("280726_0755.mp3"), None, date(2026, 8, 1))


@pytest.mark.parametrize(
    ("path", "name_format", "expected"),
    [
        ("dog 06-07-2026 (0755).wav", "%d-%m-%Y (%H%M)", "2026-07-06T06:55Z"),
        ("6 Jul 26, 7.55am.wav", "%d %b %y, %I.%M%p", "2026-07-06T06:55Z"),
        ("/cameras/2026-07-06/07/55.00.mp4", "%Y-%m-%d/%H/%M.%S", "2026-07-06T06:55Z"),
        ("porch-1783320900.5.mp4", "%s.%f", "2026-07-06T06:55:00.5Z"),
        ("20260706_075500.wav", "%d-%m-%Y %H", "does not fit --time-format"),
    ],
)
def test_a_format_of_the_users(path, name_format, expected):
    assert_start(path, expected, name_format=name_format)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((None, "2026-07-06 07:55", None), "give --timezone"),
        ((LONDON, "06/07/2026 07:55", None), "either way round"),
        ((LONDON, "2026-07-06", None), "time of day"),
        ((LONDON, "2026-10-25 01:30", None), "clocks in Europe/London changed"),
        ((LONDON, None, "%H%M"), "needs the year"),
        ((LONDON, None, "%Y%j%H"), "cannot have %j"),
        ((None, None, "%Y%m%d%H"), "needs --timezone"),
        (("london", None, None), "did you mean Europe/London"),
    ],
)
def test_flags_that_leave_doubt_are_refused(flags, cause):
    with pytest.raises(UsageError, match=cause):
        TimeOptions.parse(*flags)


CREATED = {"creation_time": "2026-07-06T06:55:00.000000Z"}


@pytest.mark.parametrize(
    ("name", "metadata", "expected"),
    [
        ("5E90A4D4.WAV", {"comment": "Recorded at 17:00:00 10/04/2020 by AudioMoth 0F"}, "2020-04-10T17:00Z"),
        (
            "20200410_170000.wav",
            {"comment": "Recorded at 17:00:00 10/04/2020 (UTC+5:30) by AudioMoth 0F"},
            "2020-04-10T11:30Z",
        ),
        ("a.wav", {"comment": "Recorded at 17:00:00 10/04/2020 (UTC-0:30) during deployment 1"}, "2020-04-10T17:30Z"),
        ("memo.m4a", CREATED, "2026-07-06T06:55Z"),
        ("memo.m4a", {**CREATED, "com.android.version": "14"}, "2026-07-06T06:53:20Z"),
        ("a.mov", {**CREATED, "com.apple.quicktime.creationdate": "2026-07-01T09:00:00-0600"}, "2026-07-01T15:00Z"),
        ("20260701_120000.m4a", CREATED, "2026-07-01T11:00Z"),
        ("06-07-2026 07.55.00.m4a", CREATED, "2026-07-06T06:55Z"),
        ("260706_0755.m4a", {"creation_time": "2026-07-06T06:55:42Z"}, "2026-07-06T06:55:42Z"),
        ("memo.m4a", {"creation_time": "1970-01-01T00:00:00.000000Z"}, "give --start"),
    ],
)
def test_tags_in_the_file(name, metadata, expected):
    assert_start(name, expected, metadata)


def write_sound(path, codec, metadata=(), options=()):
    with av.open(path, "w", options=dict(options)) as container:
        container.metadata.update(metadata)
        track = container.add_stream(codec, 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32(demo_samples()[None]), "flt", "mono")
        frame.sample_rate = 16_000
        container.mux([*track.encode(frame), *track.encode(None)])
    return path


def append_guano(path, text):
    body = f"GUANO|Version: 1.0\n{text}\n".encode().ljust(200)
    data = path.read_bytes() + struct.pack("<4sI", b"guan", len(body)) + body
    path.write_bytes(data[:4] + struct.pack("<I", len(data) - 8) + data[8:])


def test_tag_reads_real_headers_and_writes_local_time(tmp_path, capsys, caplog):
    write_sound(tmp_path / "memo.m4a", "aac", {"creation_time": "2026-07-06T23:02:00Z"})
    origination = {"origination_date": "2026:07:07", "origination_time": "00-02-00"}
    write_sound(tmp_path / "260707_0112.wav", "pcm_s16le", origination, {"write_bext": "1"})
    append_guano(write_sound(tmp_path / "local.wav", "pcm_s16le"), "Timestamp:  2026-07-07T00:02:00")
    append_guano(write_sound(tmp_path / "offset.wav", "pcm_s16le"), "TE: 1\nTimestamp: 2026-07-07T03:02:00+04:00")
    append_guano(write_sound(tmp_path / "slow.wav", "pcm_s16le"), "TE: 10\nTimestamp: 2026-07-07T00:02:00")
    assert main(["tag", str(tmp_path), "--format=csv", f"--timezone={LONDON}", "--jobs=1"]) == 0
    table = rows(capsys.readouterr().out)
    assert len({row["file"] for row in table}) == 5
    for row in table:
        assert row["time"] == (
            "" if row["file"] == "slow.wav" else f"2026-07-07T00:02:{float(row['onset']):06.3f}+01:00"
        )
    assert "time-expanded" in caplog.text


def test_times_change_their_offset_with_the_clocks(tmp_path, capsys):
    sound = write_sound(tmp_path / "a.wav", "pcm_s16le")
    assert main(["tag", str(sound), "--format=csv", f"--timezone={LONDON}", "--start=2026-03-29 00:59:55"]) == 0
    times = {(row["time"][11:16], row["time"][-6:]) for row in rows(capsys.readouterr().out)}
    assert times == {("00:59", "+00:00"), ("02:00", "+01:00")}
