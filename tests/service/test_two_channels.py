"""A two-channel model gets both channels from every kind of input, and a mono input twice."""

import signal

import numpy as np
import pytest

from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.recordings.scoring import score_file
from support.service import sounds
from support.service.listener import matching
from support.service.servers import Camera, RtspServer, SoundServer
from tests.altered_models import hearing_the_right_channel

SECONDS = 2.5


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return hearing_the_right_channel(tmp_path_factory.mktemp("model") / "right-ear.onnx")


@pytest.fixture
def sides(tmp_path):
    """Speech on one side, and nothing on the other, as samples and in left.wav, right.wav and mono.wav."""
    mono = sounds.speech()[: round(SECONDS * sounds.RATE)]
    samples = {"left": mono[:, None] * np.int16([1, 0]), "right": mono[:, None] * np.int16([0, 1]), "mono": mono}
    for name, each in samples.items():
        sounds.write_wav(tmp_path / f"{name}.wav", each)
    return samples


def test_tag(model, sides, tmp_path):
    ordinary, two = Engine(load_model("home-10s")), Engine(load_model(model))
    expected = score_file(ordinary, tmp_path / "mono.wav")
    assert expected.events
    for name, channel in ("right", None), ("mono", None), ("left", 1):
        scores = score_file(two, tmp_path / f"{name}.wav", channel=channel).scores
        np.testing.assert_allclose(scores, expected.scores, atol=1e-4)
    assert not score_file(two, tmp_path / "left.wav").events


def test_listen(model, sides, listen, running, tmp_path):
    """Mixed channels would make `left` speak, and the first channel alone would silence `right`."""
    rtsp, room = running(RtspServer(tmp_path)), running(SoundServer(tmp_path))
    streams = {"pipe": {"source": "-", "raw": "s16le:16000:2"}, "mic": {"device": "pulse"}}
    for side in sides:
        running(Camera(rtsp, side, tmp_path / f"{side}.wav", codec=("-c:a", "pcm_s16be")))
        streams |= {f"file {side}": f"{side}.wav", f"camera {side}": rtsp.url(side), f"sender {side}": {"ingest": True}}
    settings = {"model": str(model), "labels": "speech", "hop": 2, "streams": streams}
    listener = listen(settings=settings, env=room.client_env)
    assert {each["channels"] for each in listener.expect(type="hello")["inputs"].values()} == {2}
    listener.process.stdin.write(np.concatenate([sides["left"], sides["right"]]).tobytes())
    listener.process.stdin.close()
    for side, samples in sides.items():
        with listener.sender(f"sender {side}", f"s16le:16000:{samples.ndim}") as sender:
            sender.send(samples.tobytes())

    def play_to_the_microphone(side):
        running(room.play(tmp_path / f"{side}.wav")).process.wait()
        return listener.metric("audio_seconds_total", stream="mic")

    listener.expect(stream="mic", state="live")
    left_ended = play_to_the_microphone("left")
    play_to_the_microphone("right")
    listener.until(lambda: min(listener.metrics("audio_seconds_total")) >= SECONDS - 0.01)
    listener.finish(signal.SIGTERM)

    events = matching(listener.messages, type="offset")
    assert {each["stream"] for each in events} == {name for name in streams if "left" not in name}
    assert min(each["onset"] for each in matching(events, stream="pipe")) > SECONDS - 0.5
    assert min(each["onset"] for each in matching(events, stream="mic")) > left_ended - 0.5
