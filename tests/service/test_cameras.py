"""RTSP, against mediamtx fed by FFmpeg, and against a mock for the faults of cameras."""

import base64
import hashlib
import json
import re
import signal
import socket
import socketserver
import threading
from contextlib import closing, suppress
from functools import partial
from itertools import pairwise

import av
import pytest

from streamsed.audio import rtsp
from streamsed.audio.media import read_audio
from streamsed.audio.network import SCHEMES, NetworkSource
from streamsed.audio.urls import SecretUrl
from streamsed.errors import AudioError, SettingsError
from support.service.listener import ALWAYS, run
from support.service.servers import Camera, RtspServer, free_port, self_signed
from tests.service.mock_camera import MICROPHONE, NO_ANSWER, TALK_BACK, VIDEO, MockCamera
from tests.service.outages import outage


def test_the_rtsp_server_is_killed_frozen_and_restarted(listen, running, tmp_path, speech_file):
    server = running(RtspServer(tmp_path))
    camera = running(Camera(server, "door", speech_file))
    streams = {"open": {"source": server.url("door"), **ALWAYS}, "known": server.url("door")}
    listener = listen(settings={"streams": streams})
    for cut, mend in ((server.kill, server.start), (server.freeze, server.thaw)):
        with outage(listener, "open", cut):
            listener.until(lambda: listener.metrics("stream_up") == [0, 0])
            camera.kill()
            mark = len(listener.messages)
            mend()
            camera.start()
        listener.expect(mark, type="onset", stream="known", label="speech")
        listener.until(lambda: listener.get("/healthz").status == 200)
    listener.finish(signal.SIGTERM)


def test_causes_are_told_apart_and_no_secret_shows(listen, running, tmp_path, speech_file):
    # mediamtx takes a password with % in it only as a hash.
    hashed = "sha256:" + base64.b64encode(hashlib.sha256(b"hush%z").digest()).decode()
    server = running(RtspServer(tmp_path, users={"hush": "hush#1@x", "percent": hashed}))
    running(Camera(server, "hush-door", speech_file, codec=("-c:a", "pcm_alaw", "-ar", "8000"), video=True))
    running(Camera(server, "hush-mute", video=True))
    mute_port = running(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    login = "hush:hush#1@x@"
    causes = {
        "timed out": f"rtsp://{login}127.0.0.1:{mute_port}/hush?key=hush",
        "connection refused": f"rtsp://{login}127.0.0.1:{free_port()}/hush?key=hush",
        "wrong login": server.url("hush-door?key=hush", "hush:hush@"),
        "wrong path": server.url("hush-nowhere?key=hush", login),
        "no audio track": server.url("hush-mute", login),
    }
    working = {
        "as typed": server.url("hush-door?key=hush", login),
        "encoded": server.url("hush-door", "hush:hush%231%40x@"),
        "lone percent": server.url("hush-door", "percent:hush%z@"),
        "own keys": {"source": server.url("hush-door"), "username": "percent", "password": "${CAMERA_PASSWORD}"},
    }
    streams = {f"camera {number}": url for number, url in enumerate(causes.values())}
    listener = listen(settings={"streams": {**streams, **working}}, env={"CAMERA_PASSWORD": "hush%z"})

    def has_cause(name, cause):
        return re.search(rf"{name}: lost: rtsp://127.0.0.1:\d+: {cause}", listener.log)

    for name in working:
        listener.expect(stream=name, state="live")
    for name, cause in zip(streams, causes, strict=True):
        listener.until(partial(has_cause, name, cause))
    assert "1 track (G711)" in server.log.read_text()
    shown = [listener.get(path).body.decode() for path in ("/metrics", "/healthz", "/history")]
    listener.finish(signal.SIGTERM)
    checked = run(tmp_path, "listen", "--config", "settings.yaml", "--check", env={"CAMERA_PASSWORD": "hush"})
    assert "hush" not in "".join([*shown, listener.log, json.dumps(listener.messages), checked.stdout])


class FussyCamera(socketserver.ThreadingTCPServer):
    """Passes RTSP on to a real server, but hangs up on a client that asks for fewer than two tracks."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self._port, self.refusals = port, 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, client, _):
        def copy_answers():
            with suppress(OSError):
                while data := server.recv(65_536):
                    client.sendall(data)

        with socket.create_connection(("127.0.0.1", self._port)) as server, suppress(OSError):
            threading.Thread(target=copy_answers, daemon=True).start()
            tracks = 0
            while request := client.recv(65_536):
                tracks += request.startswith(b"SETUP")
                if request.startswith(b"PLAY") and tracks < 2:
                    self.refusals += 1
                    return
                server.sendall(request)

    def server_close(self):
        self.shutdown()
        super().server_close()


def test_a_camera_that_insists_on_video_is_heard_without_decoding_it(running, tmp_path, speech_file):
    server = running(RtspServer(tmp_path))
    running(Camera(server, "door", speech_file, video=True))
    fussy = running(FussyCamera(server.port))
    url = f"rtsp://127.0.0.1:{fussy.server_address[1]}/door"
    run(tmp_path, "record", url, "--seconds", "1.5", "--out", "door.wav")
    assert fussy.refusals == 1
    assert len(read_audio(tmp_path / "door.wav", 16_000)) == 24_000

    av.logging.set_level(av.logging.ERROR)
    try:
        with av.logging.Capture() as logs:
            next(NetworkSource(SecretUrl.parse(url, SCHEMES, None, None)).blocks())
    finally:
        av.logging.set_level(None)
    assert any("(h264) not on whitelist" in text for _, _, text in logs)


def source_of(camera, **options):
    return NetworkSource(SecretUrl.parse(camera.url, SCHEMES, None, None), timeout_seconds=1.5, **options)


def hear(source, seconds=0.5):
    blocks = []
    with closing(source.blocks()) as arriving:
        while sum(block.seconds for block in blocks) < seconds:
            blocks.append(next(arriving))
    return blocks


def hear_to_the_end(source):
    with suppress(AudioError):
        list(source.blocks())


ALONE, BOTH = {"microphone"}, {"microphone", "video"}


def without_video(seconds):
    return lambda tracks: 1e6 if "video" in tracks else seconds


@pytest.mark.parametrize(("seconds", "hangs_up"), [(0, False), (0, True), (0.2, False), (0.2, True)])
def test_a_camera_that_fails_with_audio_alone_is_asked_for_all_tracks(running, seconds, hangs_up):
    camera = running(MockCamera(VIDEO, MICROPHONE, audio_seconds=without_video(seconds), hangs_up=hangs_up))
    blocks = hear(source_of(camera))
    assert camera.sessions == [ALONE, BOTH]
    assert all(later.start_seconds > earlier.end_seconds - 1e-6 for earlier, later in pairwise(blocks))


def test_a_camera_that_hangs_up_later_is_asked_for_all_tracks_from_then_on(running, monkeypatch):
    monkeypatch.setattr(rtsp, "BURST_SECONDS", 0.1)
    camera = running(MockCamera(VIDEO, MICROPHONE, audio_seconds=lambda _: 0.3, hangs_up=True))
    source = source_of(camera)
    for _ in range(4):
        hear_to_the_end(source)
    assert camera.sessions == [ALONE, ALONE, BOTH, BOTH]


def test_a_camera_whose_video_goes_on_without_audio_is_given_up(running):
    camera = running(MockCamera(VIDEO, MICROPHONE, audio_seconds=lambda _: 0))
    with pytest.raises(AudioError, match=r"it sends no audio; switch audio on in the camera's settings$"):
        hear(source_of(camera))


@pytest.mark.parametrize("refusal", [None, "403 Forbidden", "404 Not Found", "461 Unsupported Transport", NO_ANSWER])
@pytest.mark.parametrize("tracks", [(TALK_BACK, VIDEO, MICROPHONE), (VIDEO, MICROPHONE, TALK_BACK)])
def test_a_talk_back_track_is_left_out(running, tracks, refusal):
    camera = running(MockCamera(*tracks, refusal=refusal, password="hush"))
    source = source_of(camera)
    hear(source, 0.1)
    assert camera.sessions[-1] == ALONE
    camera.sessions.clear()
    hear(source, 0.1)
    assert camera.sessions == [ALONE]


def test_a_talk_back_track_is_left_out_over_tls_and_with_all_tracks(running, tmp_path):
    faults = {"refusal": "400 Bad Request", "audio_seconds": without_video(0), "hangs_up": True}
    camera = running(MockCamera(TALK_BACK, MICROPHONE, VIDEO, tls=self_signed(tmp_path), **faults))
    hear(source_of(camera, verify_tls=False))
    assert camera.sessions[-1] == BOTH
    with pytest.raises(AudioError, match="verify_tls: false"):
        hear(source_of(camera))


def test_a_camera_that_gives_its_own_directions_is_heard(running):
    sends = "a=sendonly\r\n"
    camera = running(MockCamera(VIDEO + sends, TALK_BACK.replace("sendonly", "recvonly"), MICROPHONE + sends))
    hear(source_of(camera), 0.1)
    assert camera.sessions[-1] == ALONE


def test_a_camera_with_talk_back_that_goes_away_gets_the_true_cause():
    with MockCamera(TALK_BACK, MICROPHONE) as camera:
        hear(source := source_of(camera), 0.1)
    with pytest.raises(AudioError, match="connection refused"):
        hear(source)


@pytest.mark.parametrize(
    ("track", "cause"),
    [
        (
            "m=audio 0 RTP/AVP 97\r\na=rtpmap:97 G7221/16000\r\n",
            "codec, G7221, cannot .* camera's audio encoding to AAC",
        ),
        ("m=audio 0 RTP/AVP 7\r\n", "codec, LPC, cannot"),
        (TALK_BACK, "no audio track"),
    ],
)
def test_a_camera_with_nothing_to_hear_is_told_what_to_set(running, track, cause):
    camera = running(MockCamera(VIDEO, track, refusal="403 Forbidden"))
    with pytest.raises(AudioError, match=cause):
        hear(source_of(camera))


def test_a_camera_with_talk_back_and_an_unknown_codec_names_the_codec(running):
    camera = running(MockCamera(TALK_BACK, "m=audio 0 RTP/AVP 7\r\n", refusal="403 Forbidden"))
    with pytest.raises(AudioError, match="codec, LPC, cannot"):
        hear(source_of(camera))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://cam.example/live?user=me@example.com",
        "rtsp://viewer:hush@cam.example:554/live?channel=1&key=@hush",
        "rtsp://cam.example:554/user=me&password=hu@sh&channel=1",
        "http://cam.example:8080?user=me@example.com",
        "https://cam.example/@me/live",
    ],
)
def test_an_at_sign_may_follow_the_host(url):
    parsed = SecretUrl.parse(url, SCHEMES, None, None)
    assert (parsed.host, parsed.revealed()) == ("cam.example", url)


@pytest.mark.parametrize("password", ["12/hush", "12?hush", "12/hush==", "hu@sh/hush", "12/hush?hush"])
def test_a_piece_of_a_password_is_never_taken_for_the_host(password):
    with pytest.raises(SettingsError, match="cannot be made out"):
        SecretUrl.parse(f"rtsp://admin:{password}@cam.example/live?key=1", SCHEMES, None, None)
