"""`listen` on files and pipes: what it prints, how it ends, and what it refuses."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

import streamsed
from streamsed.service.messages import unix_seconds
from streamsed.signals import STOP_SIGNALS
from support.service import sounds
from support.service.listener import ALWAYS_FLAGS, STREAMSED, environment, fetch, matching, receive, run
from support.service.servers import WAIT_SECONDS, free_port, program, wait_for

RAW = ("--source", "-", "--raw", "s16le:16000:1")


def closed_events(lines):
    offsets = matching(map(json.loads, lines.splitlines()), type="offset")
    return sorted((each["label"], each["onset"], each["offset"]) for each in offsets)


def test_a_file_plays_in_real_time_to_every_output(listen, speech_file):
    listener = listen("--source", speech_file, "--source", speech_file, "--source", f"hall={speech_file}")
    with listener.socket("/events?stream=hall&label=speech&scores=1") as client:
        hello = receive(client)
        assert (hello["type"], hello["protocol"], hello["model"]) == ("hello", 1, "home")
        assert [status["stream"] for status in hello["streams"]] == ["hall"]
        frames = receive(client, type="scores")
        assert len(frames["scores"].pop("speech")) == len(frames["levels_dbfs"]) == len(frames["edges"]) - 1
        assert not frames["scores"]
        assert listener.get("/healthz").status == 200
        counts = listener.metrics("events_total", stream="hall")
        assert (len(counts), min(counts)) == (len(hello["classes"]), 0)
        offset = receive(client, type="offset")
    listener.finish()
    assert offset in matching(listener.messages, stream="hall", label="speech", reason="ended")
    assert [status["stream"] for status in listener.messages[0]["streams"]] == ["speech", "speech-2", "hall"]
    began, ended = (unix_seconds(listener.expect(stream="hall", state=state)["time"]) for state in ("live", "ended"))
    assert ended - began > sounds.SPEECH_SECONDS - 1
    assert unix_seconds(offset["time"]) - began == pytest.approx(offset["offset"], abs=1)


@pytest.mark.parametrize("form", ["raw", "wav"])
def test_a_fast_pipe_loses_nothing_and_agrees_with_tag(tmp_path, form):
    samples = np.tile(sounds.demo(), 4)
    file = sounds.write_wav(tmp_path / "long.wav", samples)
    flags, data = (RAW, samples.tobytes()) if form == "raw" else (RAW[:2], file.read_bytes())
    done = run(tmp_path, "listen", *flags, "--no-server", "--format", "jsonl", stdin=data)
    tagged = sorted((event.label, round(event.onset, 3), round(event.offset, 3)) for event in streamsed.tag(file))
    assert closed_events(done.stdout) == tagged != []


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_closes_open_events(listen, number):
    listener = listen(*RAW, *ALWAYS_FLAGS)
    with listener.socket() as client:
        listener.process.stdin.write(sounds.noise(2).tobytes())
        listener.process.stdin.flush()
        onset = receive(client, type="onset")
        with listener.socket() as latecomer:
            assert receive(latecomer)["active"] == [onset]
        listener.finish(number)
        assert receive(client, type="offset", id=onset["id"])["reason"] == "shutdown"


def test_under_nohup_a_hang_up_is_ignored(listen):
    listener = listen(*RAW, *ALWAYS_FLAGS, wrapper=[program("nohup")])
    listener.expect(type="hello")
    listener.process.send_signal(signal.SIGHUP)
    listener.process.stdin.write(sounds.noise(2).tobytes())
    listener.process.stdin.close()
    listener.finish()
    assert listener.expect(type="offset")["reason"] == "ended"


def test_a_closed_terminal_ends_it_with_its_events_saved(tmp_path):
    screen, terminal = pytest.importorskip("pty").openpty()
    sound = sounds.write_wav(tmp_path / "hall.wav", sounds.noise(60))
    command = [STREAMSED, "listen", "--source", sound, *ALWAYS_FLAGS, "--no-server", "--history", tmp_path / "h.db"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([program("setsid"), "--ctty", *command], env=environment(tmp_path), **pipes) as process:
        os.close(terminal)
        shown = b""
        while b"began at" not in shown:
            shown += os.read(screen, 2**16)
        os.close(screen)
        assert process.wait(WAIT_SECONDS) == 0
    with closing(sqlite3.connect(tmp_path / "h.db")) as database:
        assert database.execute("SELECT reason FROM events").fetchall() == [("shutdown",)]


def test_a_muted_source_is_reported_and_still_listened_to(listen):
    listener = listen(*RAW)
    listener.process.stdin.write(bytes(2 * 62 * sounds.RATE))
    listener.process.stdin.flush()
    assert "muted" in listener.expect(state="silent")["detail"]
    assert listener.get("/healthz").status == 503
    assert not matching(listener.messages, type="onset")
    listener.process.stdin.write(sounds.speech().tobytes())
    listener.process.stdin.close()
    listener.finish()
    assert listener.expect(type="onset", label="speech")["onset"] > 62


def test_a_blocked_stdout_holds_up_neither_detection_nor_the_exit(tmp_path):
    port, (reader, writer) = free_port(), os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(writer, bytes(1024))
    os.set_blocking(writer, True)
    command = [STREAMSED, "listen", *RAW, *ALWAYS_FLAGS, "--format", "jsonl", "--port", str(port)]
    with subprocess.Popen(command, env=environment(tmp_path), stdin=subprocess.PIPE, stdout=writer) as process:
        try:
            process.stdin.write(sounds.noise(20).tobytes())
            process.stdin.flush()
            wait_for(lambda: b'label="speech",stream="stdin"} 1.0' in fetch(f"http://127.0.0.1:{port}/metrics").body)
            process.terminate()
            assert process.wait(WAIT_SECONDS) == 0
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)


def test_a_terminal_shows_a_meter_below_the_events(tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [STREAMSED, "listen", "--source", sounds.write_wav(tmp_path / "hall.wav", sounds.noise(1.5))]
    env = environment(tmp_path, {"TERM": "xterm", "NO_COLOR": "1"})
    subprocess.run([*command, *ALWAYS_FLAGS, "--no-server"], env=env, stdout=terminal, stderr=terminal, check=True)
    time.sleep(0.1)
    shown = os.read(screen, 2**16).decode()
    os.close(screen)
    os.close(terminal)
    assert "█·" in shown
    assert " dB  speech 0." in shown
    assert "began at 0.00 s" in shown
    assert "ended after 1.50 s" in shown


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--source", "gone.wav"], 1, "gone.wav: no such file"),
        (["--source", "empty.wav"], 1, "is empty"),
        (["--source", "notes.wav"], 1, "not audio"),
        (["--source", "speech.wav", "--labels", "dgo"], 1, "no label 'dgo'"),
        (["--source", "speech.wav", "--model", "nope"], 1, "home"),
        (["--source", "speech.wav", "--host", "0.0.0.0"], 1, "needs a token"),
        (["--source", "-", "--raw", "16000"], 1, "as in s16le:16000:1"),
        (["--device", "no such microphone"], 1, "microphone"),
        (["--source", "admin:s3cret@127.0.0.1/live"], 1, "begin it with rtsp://"),
        (["rtsp://admin:s3cret@127.0.0.1/live"], 2, "--source"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, speech_file, flags, status, words):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.wav").write_text("not a sound\n" * 20)
    (line,) = run(tmp_path, "listen", *flags, status=status).stderr.splitlines()
    assert words in line
    assert "s3cret" not in line


def test_a_video_with_no_sound_gets_one_line(tmp_path):
    subprocess.run([program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", "color=d=0.1", tmp_path / "mute.avi"])
    (line,) = run(tmp_path, "listen", "--source", "mute.avi", status=1).stderr.splitlines()
    assert "no sound track" in line


def test_a_port_in_use_gets_one_line(tmp_path, speech_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run(tmp_path, "listen", "--source", speech_file, "--port", taken.getsockname()[1], status=1)
    (line,) = done.stderr.splitlines()
    assert "is in use" in line
    assert "--port" in line


def test_samples_with_no_header_are_told_to_declare_their_format(tmp_path):
    done = run(tmp_path, "listen", "--source", "-", "--no-server", stdin=bytes(20_000), status=1)
    assert "--raw s16le:16000:1" in done.stderr.splitlines()[-1]
