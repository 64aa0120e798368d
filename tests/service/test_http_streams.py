"""Streams over HTTP, Icecast's kind among them, from a server that can be made to misbehave."""

import signal
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.service import sounds
from support.service.listener import ALWAYS, matching, run
from support.service.servers import program, self_signed
from tests.service.mock_camera import MICROPHONE, TALK_BACK, MockCamera

BYTES_PER_SECOND, TITLE_EVERY_BYTES = 4000, 1000


class Radio(BaseHTTPRequestHandler):
    """As Icecast does, it begins with a burst and puts titles between the audio. /slow runs at half speed."""

    def do_GET(self):
        if "Authorization" not in self.headers and self.path == "/private":
            self.send_error(401)
            return
        self.send_response(200)
        self.send_header("Content-Type", "audio/mpeg")
        self.send_header("icy-metaint", str(TITLE_EVERY_BYTES))
        self.end_headers()
        burst_seconds, speed = (1, 0.5) if self.path == "/slow" else (12, 1)
        began = time.monotonic()
        with suppress(OSError):
            for start in range(0, len(self.server.mp3), TITLE_EVERY_BYTES):
                time.sleep(max(0, began + (start / BYTES_PER_SECOND - burst_seconds) / speed - time.monotonic()))
                self.wfile.write(self.server.mp3[start : start + TITLE_EVERY_BYTES] + b"\x01StreamTitle='a';")

    def log_message(self, *_):
        pass


@pytest.fixture
def radio(running, tmp_path):
    def start(tls=None, handler=Radio):
        server = running(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        hum = sounds.write_wav(tmp_path / "hum.wav", sounds.noise(90))
        encode = [program("ffmpeg"), "-v", "error", "-i", hum, "-b:a", str(8 * BYTES_PER_SECOND), "-f", "mp3", "-"]
        server.mp3 = subprocess.run(encode, capture_output=True, check=True).stdout
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
        return server.server_port

    servers = []
    yield start
    for server in servers:
        server.shutdown()


def test_a_burst_is_not_dropped_and_a_slow_stream_is_reported(listen, radio):
    url = f"http://127.0.0.1:{radio()}"
    listener = listen(settings={**ALWAYS, "streams": {name: f"{url}/{name}" for name in ("burst", "slow", "private")}})
    assert "% of real time" in listener.expect(stream="slow", state="lost", problem="slow")["detail"]
    assert "wrong login" in listener.expect(stream="private", state="lost")["detail"]
    listener.until(lambda: listener.metric("audio_seconds_total", stream="burst") > 12)
    assert listener.metric("dropped_audio_seconds_total", stream="burst") == 0
    assert not matching(listener.messages, type="offset")
    listener.finish(signal.SIGTERM)


def test_a_certificate_is_checked_unless_that_is_switched_off(radio, tmp_path):
    url = f"https://localhost:{radio(self_signed(tmp_path))}/burst"
    record = ["record", "--seconds", "1", "--out", "radio.wav", "--overwrite"]
    assert "verify_tls: false" in run(tmp_path, *record, url, status=1).stderr
    run(tmp_path, *record, url, env={"SSL_CERT_FILE": str(tmp_path / "cert.pem")})
    (tmp_path / "settings.yaml").write_text(f"streams:\n  radio:\n    source: {url}\n    verify_tls: false\n")
    run(tmp_path, *record, "radio", "--config", "settings.yaml")


@pytest.mark.parametrize(("kind", "has_file"), [("https", False), ("https", True), ("rtsps", False), ("hls", False)])
def test_a_folder_of_certificates_is_trusted(radio, running, tmp_path, kind, has_file):
    for name in "trusted", "other", "temporary":
        (tmp_path / name).mkdir()
    tls = self_signed(tmp_path / "trusted")
    (tmp_path / "trusted/key.pem").unlink()
    subprocess.run([program("openssl"), "rehash", tmp_path / "trusted"], check=True, capture_output=True)
    if has_file:
        self_signed(tmp_path / "other")
    if kind == "rtsps":
        url = running(MockCamera(TALK_BACK, MICROPHONE, tls=tls)).url.replace("127.0.0.1", "localhost")
    elif kind == "hls":
        hum = sounds.write_wav(tmp_path / "hum.wav", sounds.noise(5))
        subprocess.run([program("ffmpeg"), "-v", "error", "-i", hum, tmp_path / "live.m3u8"], check=True)
        url = f"https://localhost:{radio(tls, partial(SimpleHTTPRequestHandler, directory=tmp_path))}/live.m3u8"
    else:
        url = f"https://localhost:{radio(tls)}/burst"
    places = {"SSL_CERT_DIR": "trusted", "SSL_CERT_FILE": "other/cert.pem", "TMPDIR": "temporary"}
    env = {name: str(tmp_path / place) for name, place in places.items()}
    run(tmp_path, "record", url, "--seconds", "0.5", "--out", "heard.wav", env=env)
    assert not list((tmp_path / "temporary").iterdir())
