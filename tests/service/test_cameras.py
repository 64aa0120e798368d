"""RTSP, against mediamtx fed by FFmpeg."""

import base64
import hashlib
import json
import re
import signal
import socket
import socketserver
import threading
from contextlib import suppress
from functools import partial

import av

from streamsed.audio.media import read_audio
from streamsed.audio.network import SCHEMES, NetworkSource
from streamsed.audio.urls import SecretUrl
from tests.service.listener import ALWAYS, run
from tests.service.outages import outage
from tests.service.servers import Camera, RtspServer, free_port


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
