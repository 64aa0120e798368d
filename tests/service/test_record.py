"""`record` on files and pipes. Microphones, cameras and senders are recorded in their own tests."""

import os
import signal
import subprocess

import numpy as np
import pytest

from streamsed.audio.media import Media
from streamsed.audio.microphone import MicrophoneSource
from streamsed.cli.record import _of_text
from tests.service import sounds
from tests.service.listener import STREAMSED, run
from tests.service.servers import WAIT_SECONDS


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


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_not_taken_for_a_microphone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("audio")
    assert _of_text("audio", None)[0].can_wait


def test_ctrl_c_keeps_what_was_heard(tmp_path):
    command = [STREAMSED, "record", "-", "--raw", "s16le:16000:1", "--seconds", "99", "--out", "out.wav"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        process.stdin.write(sounds.noise(10).tobytes())  # more than a pipe holds, so most has been read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(WAIT_SECONDS) == 0
    assert np.array_equal(saved(tmp_path / "out.wav")[: 5 * sounds.RATE, 0], sounds.noise(5))
