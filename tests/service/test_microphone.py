"""A real PortAudio input, fed by PulseAudio."""

import json
import os
import signal

import psutil
import pytest

from streamsed.audio.devices import Device, KnownDevice, choose
from streamsed.audio.media import read_audio
from streamsed.errors import AudioError
from support.service import sounds
from support.service.listener import ALWAYS, receive, run
from support.service.servers import REPOSITORY, SoundServer
from tests.service.outages import outage


def test_speech_at_the_microphone_reaches_a_websocket_and_the_metrics(listen, running, tmp_path, speech_file):
    server = running(SoundServer(tmp_path))
    listener = listen("--device", "0", env=server.client_env)
    listener.expect(stream="mic", state="live")
    with listener.socket() as client, server.play(speech_file):
        onset = receive(client, type="onset", label="speech", stream="mic")
        assert receive(client, type="offset", id=onset["id"])["reason"] == "ended"
    assert listener.metric("events_total", stream="mic", label="speech") >= 1
    assert listener.get("/healthz").status == 200
    helpers = psutil.Process(listener.process.pid).children()
    assert helpers
    listener.finish(signal.SIGINT)
    assert not [each for each in helpers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_the_sound_server_starts_late_and_is_killed_frozen_and_restarted(listen, running, tmp_path, speech_file):
    server = SoundServer(tmp_path)
    hum = sounds.write_wav(tmp_path / "hum.wav", sounds.noise(120))
    streams = {"open": {"device": "pulse", **ALWAYS}, "known": {"device": "pulse"}}
    listener = listen(settings={"streams": streams}, env=server.client_env)
    listener.expect(stream="open", state="lost")
    running(server)
    for cut, mend in ((server.kill, server.start), (server.freeze, server.thaw)):
        with server.play(hum), outage(listener, "open", cut) as mark:
            listener.until(lambda: listener.metrics("stream_up") == [0, 0])
            mend()
            listener.until(lambda: listener.metrics("stream_up") == [1, 1])
            running(server.play(speech_file))
        listener.expect(mark, type="onset", stream="known", label="speech")
    listener.finish(signal.SIGTERM)


def test_a_listed_microphone_can_be_recorded(running, tmp_path):
    server = running(SoundServer(tmp_path))
    running(server.play(sounds.write_wav(tmp_path / "hum.wav", sounds.noise(60))))
    assert "default" in run(tmp_path, "devices", env=server.client_env).stdout
    listed = json.loads(run(tmp_path, "devices", "--format", "jsonl", env=server.client_env).stdout.splitlines()[0])
    run(tmp_path, "record", listed["number"], "--seconds", "1", "--out", "room.flac", env=server.client_env)
    recorded = read_audio(tmp_path / "room.flac", sounds.RATE)
    assert len(recorded) == sounds.RATE
    assert recorded[-4000:].std() == pytest.approx(1000 / 32_768, rel=0.2)
    (line,) = run(tmp_path, "listen", "--device", "99", env=server.client_env, status=1).stderr.splitlines()
    assert f"choose one of {listed['number']} ({listed['name']})" in line


@pytest.mark.parametrize("command", ["devices", "listen"])
def test_no_portaudio_gets_one_line(tmp_path, command):
    (tmp_path / "sitecustomize.py").write_text("import ctypes.util\nctypes.util.find_library = lambda name: None\n")
    (line,) = run(tmp_path, command, env={"PYTHONPATH": str(tmp_path)}, status=1).stderr.splitlines()
    assert "apt install libportaudio2" in line


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("Error initializing PortAudio: 'PulseAudio_Initialize: Can't connect to server'", "enable-linger"),
        ("Error initializing PortAudio: Insufficient memory", "Insufficient memory"),
    ],
)
@pytest.mark.parametrize("command", ["devices", "listen", "record mic --seconds 1 --out a.wav"])
def test_a_portaudio_that_cannot_start_gives_its_cause(tmp_path, command, fault, words):
    (tmp_path / "sounddevice.py").write_text(f"raise Exception({fault!r})")
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(REPOSITORY)])}
    (line,) = run(tmp_path, *command.split(), env=env, status=1).stderr.splitlines()
    assert words in line


def devices(*names):
    return [Device(number, name, "ALSA", 1, 48_000, number == 0) for number, name in enumerate(names)]


def test_a_replugged_microphone_is_found_by_name_and_never_swapped():
    before = devices("Built-in (hw:0,0)", "Yeti: USB Audio (hw:1,0)")
    known = KnownDevice(choose(before, "1"), before)
    assert known.find(devices("Built-in (hw:0,0)", "Webcam (hw:1,0)", "Yeti: USB Audio (hw:2,0)")).number == 2
    with pytest.raises(AudioError, match="plug it in again"):
        known.find(devices("Built-in (hw:0,0)", "Yeti Nano: USB Audio (hw:1,0)"))


def test_one_of_two_alike_is_not_taken_for_the_other():
    both = devices("Yeti (hw:1,0)", "Yeti (hw:2,0)")
    with pytest.raises(AudioError, match="several microphones match"):
        choose(both, "yeti")
    with pytest.raises(AudioError, match="is not there"):
        KnownDevice(choose(both, "hw:1"), both).find(devices("Yeti (hw:2,0)"))
