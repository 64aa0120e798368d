"""`record` on files and pipes. Microphones, cameras and senders are recorded in their own tests."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from streamsed.audio.media import Media
from streamsed.audio.microphone import MicrophoneSource
from streamsed.cli.record import _of_text
from streamsed.signals import STOP_SIGNALS
from support.service import sounds
from support.service.listener import STREAMSED, run
from support.service.servers import WAIT_SECONDS

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs terminals, named pipes and limits on files")


def saved(path):
    with Media(path) as media:
        return np.concatenate([block.samples for block in media.blocks()]) * 32_768


@pytest.mark.parametrize(("name", "channels"), [("out.wav", 1), ("out.flac", 2), ("out.wav", 5)])
def test_exactly_the_seconds_asked_for_are_saved(tmp_path, name, channels):
    samples = sounds.noise(2 * channels).reshape(-1, channels)
    flags = ("--raw", f"s16le:16000:{channels}", "--seconds", "1.25", "--out", name)
    run(tmp_path, "record", "-", *flags, stdin=samples.tobytes())
    assert np.array_equal(saved(tmp_path / name), samples[:20_000])


def test_an_earlier_recording_is_not_lost(tmp_path, speech_file):
    before = speech_file.read_bytes()
    done = run(tmp_path, "record", "speech.wav", "--seconds", "1", "--out", "speech.wav", status=2)
    assert "--overwrite" in done.stderr
    run(tmp_path, "record", "gone.wav", "--seconds", "1", "--out", "speech.wav", "--overwrite", status=1)
    done = run(tmp_path, "record", speech_file, "--seconds", "1", "--out", "speech.wav", "--overwrite", status=2)
    assert "the source itself" in done.stderr
    assert speech_file.read_bytes() == before


def test_raw_overrides_the_settings_file(tmp_path):
    (tmp_path / "settings.yaml").write_text("streams: {hall: {source: '-', raw: 'u8:8000:1'}}")
    flags = ("--config", "settings.yaml", "--raw", "s16le:16000:1", "--seconds", "1", "--out", "out.wav")
    run(tmp_path, "record", "hall", *flags, stdin=sounds.noise(1).tobytes())
    assert np.array_equal(saved(tmp_path / "out.wav")[:, 0], sounds.noise(1))


@pytest.mark.parametrize("text", ["2", "USB2.0 Camera", "USB2.0", "Yeti: USB Audio (hw:1,0)"])
def test_a_microphone_may_have_a_dot_in_its_name(text):
    assert isinstance(_of_text(text, None)[0], MicrophoneSource)


@needs_posix
def test_a_named_pipe_is_not_taken_for_a_microphone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("audio")
    assert _of_text("audio", None)[0].can_wait


@contextmanager
def recording(folder, name, wrapper=(), **options):
    """A `record` that has saved at least 5 s, and waits for more."""
    command = [*wrapper, STREAMSED, "record", "-", "--raw", "s16le:16000:1", "--seconds", "20", "--out", name]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, **options) as process:
        process.stdin.write(sounds.noise(10).tobytes())  # more than a pipe holds, so most has been read
        process.stdin.flush()
        yield process


def holds_the_noise(path, seconds):
    return np.array_equal(saved(path)[: seconds * sounds.RATE, 0], sounds.noise(seconds))


@pytest.mark.parametrize("name", ["out.wav", "out.flac"])
@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_keeps_what_was_heard(tmp_path, number, name):
    with recording(tmp_path, name) as process:
        process.send_signal(number)
        assert process.wait(WAIT_SECONDS) == 0
    assert holds_the_noise(tmp_path / name, 5)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["out.wav", "out.flac"])
def test_a_killed_recording_can_be_played(tmp_path, name):
    with recording(tmp_path, name) as process:
        process.kill()
    assert holds_the_noise(tmp_path / name, 5)


@needs_posix
def test_a_terminal_that_closes_keeps_what_was_heard(tmp_path):
    ours, theirs = os.openpty()
    with recording(tmp_path, "out.flac", stderr=theirs) as process:
        os.close(theirs)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        process.wait(WAIT_SECONDS)
    assert holds_the_noise(tmp_path / "out.flac", 5)
    with Media(tmp_path / "out.flac") as media:
        assert media.duration_seconds > 5


@needs_posix
def test_under_nohup_a_recording_outlives_its_terminal(tmp_path):
    with recording(tmp_path, "out.wav", wrapper=["nohup"], stdout=subprocess.DEVNULL) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(sounds.noise(10).tobytes(), WAIT_SECONDS)
    assert len(saved(tmp_path / "out.wav")) == 20 * sounds.RATE


def test_a_second_recording_into_the_same_file_is_refused(tmp_path, speech_file):
    with recording(tmp_path, "out.wav"):
        done = run(tmp_path, "record", speech_file, "--seconds", "1", "--out", "out.wav", "--overwrite", status=1)
    assert "another command is writing out.wav" in done.stderr
    assert holds_the_noise(tmp_path / "out.wav", 10)


def record_with_room_for(size, folder, name):
    import resource

    done = subprocess.run(
        [STREAMSED, "record", "noise.wav", "--seconds", "20", "--out", name, "--overwrite"],
        cwd=sounds.write_wav(folder / "noise.wav", sounds.noise(20)).parent,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"cannot write to {name}" in line
    return line


@needs_posix
@pytest.mark.parametrize("name", ["out.wav", "out.flac"])
def test_a_disk_that_fills_leaves_a_whole_recording(tmp_path, name):
    line = record_with_room_for(250_000, tmp_path, name)
    assert holds_the_noise(tmp_path / name, 6)
    seconds = len(saved(tmp_path / name)) / sounds.RATE
    assert f"the first {seconds:.1f} s are in {name}" in line
    with Media(tmp_path / name) as media:
        assert media.duration_seconds == pytest.approx(seconds)


@needs_posix
def test_a_disk_that_is_full_leaves_the_earlier_recording(tmp_path):
    (tmp_path / "out.wav").write_bytes(b"earlier")
    record_with_room_for(100, tmp_path, "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == b"earlier"


@needs_posix
def test_a_named_pipe_can_be_recorded_into(tmp_path):
    os.mkfifo(tmp_path / "out.wav")
    with ThreadPoolExecutor() as pool:
        received = pool.submit((tmp_path / "out.wav").read_bytes)
        flags = ("--raw", "s16le:16000:1", "--seconds", "1", "--out", "out.wav")
        run(tmp_path, "record", "-", *flags, stdin=sounds.noise(1).tobytes())
    assert received.result().endswith(sounds.noise(1).tobytes())
