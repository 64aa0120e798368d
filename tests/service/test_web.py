"""Who gets in, what they may send, and what becomes of a client that stops reading."""

import json
import signal
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from multidict import CIMultiDict
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from streamsed.audio.media import read_audio
from streamsed.errors import SettingsError
from streamsed.service.settings import ServerSettings
from streamsed.service.web.access import Access
from streamsed.service.web.server import SPARE_CONNECTIONS
from support.service import sounds
from support.service.listener import ALWAYS, STREAMSED, environment, fetch, matching, receive
from support.service.servers import WAIT_SECONDS, free_port, is_open, wait_for

HALL = {"streams": {"hall": {"ingest": True}}}
PUBLIC_URL = "https://home.example/sound/"


def refusal(connecting):
    with pytest.raises(InvalidStatus) as refused, connecting():
        pass
    return refused.value.response.status_code


def test_without_the_token_only_counts_are_given(listen, tmp_path):
    (tmp_path / "token").write_text("open sesame\n")
    listener = listen(settings=HALL, env={"STREAMSED_TOKEN_FILE": str(tmp_path / "token")})
    right = {"Authorization": "Bearer open sesame"}
    for headers in ({}, {"Authorization": "Bearer open"}, {"Cookie": f"streamsed-0=99999999999.{'0' * 64}"}):
        for path in ("/", "/metrics", "/history", "/login", "/app.js", "/clips/0.wav", "/nothing"):
            response = listener.get(path, headers)
            assert (response.status, b"hall" in response.body) == (401, False)
        for path in ("/events", "/ingest?stream=hall&format=s16le:16000:1"):
            assert refusal(lambda path=path, headers=headers: listener.socket(path, additional_headers=headers)) == 401
        assert set(json.loads(listener.get("/healthz", headers).body)) == {"ok", "states", "problem_count"}
        assert json.loads(listener.get("/livez", headers).body) == {"ok": True, "streams": 1}
    assert b"hall" in listener.get("/healthz", right).body
    cookie = listener.get("/login", right).headers["Set-Cookie"]
    assert "sesame" not in cookie
    assert listener.get("/metrics", {"Cookie": cookie.partition(";")[0]}).status == 200
    with listener.socket(additional_headers=right) as client:
        assert receive(client)["type"] == "hello"
    assert "sesame" not in listener.log


def test_a_page_from_another_site_is_refused(listen):
    listener = listen(settings={**HALL, "server": {"public_urls": [PUBLIC_URL]}}, env={"STREAMSED_TOKEN": "sesame"})
    for origin in (f"http://127.0.0.1:{listener.port}", "https://home.example"):
        with listener.socket(origin=origin) as client:
            assert receive(client)["type"] == "hello"
    for origin in ("https://other.example", "http://home.example", "http://127.0.0.1:1", "null"):
        assert refusal(lambda origin=origin: listener.socket(origin=origin)) == 403
    assert listener.get("/history", {**listener.headers, "Host": "home.example"}).status == 200
    assert listener.get("/history", {**listener.headers, "Host": "other.example:8765"}).status == 403
    assert b"hall" not in listener.get("/healthz", {**listener.headers, "Host": "other.example"}).body
    listener.until(lambda: "add 'https://other.example' to server.public_urls" in listener.log)
    listener.until(lambda: "add 'http://other.example:8765' to server.public_urls" in listener.log)


def test_a_public_url_needs_a_token():
    with pytest.raises(SettingsError, match="public_urls needs a token"):
        Access(ServerSettings(public_urls=["http://localhost:8080/", PUBLIC_URL]), None)


@pytest.mark.parametrize(
    ("headers", "is_refused"),
    [
        ({}, False),
        ({"Host": "home.example"}, True),
        ({"Host": "192.0.2.1:8765"}, True),
        ({"Origin": "https://other.example"}, True),
        ({"X-Forwarded-For": "127.0.0.1", "Forwarded": 'for="[::1]:50000"'}, False),
        ({"X-Forwarded-For": "127.0.0.1, 192.0.2.1"}, True),
        ({"X-Real-IP": "192.0.2.1"}, True),
        ({"Forwarded": "proto=https;For=192.0.2.1"}, True),
    ],
)
def test_with_no_token_only_this_machine_gets_in(headers, is_refused):
    access = Access(ServerSettings(public_urls=["http://localhost:8080/"]), None)
    assert bool(access.foreign_site(CIMultiDict({"Host": "127.0.0.1:8765", **headers}))) == is_refused


def test_limits_and_bad_requests(listen, speech_file):
    streams = {"hall": {"ingest": True, "timeout": 2}, "file": {"source": "speech.wav"}}
    listener = listen(settings={"streams": streams, "server": {"max_clients": 1, "max_message_bytes": 2000}})
    for path in ("/events?label=dgo", "/events?stream=shed", "/events?since=-1", "/ingest?stream=hall&format=mp3"):
        assert refusal(lambda path=path: listener.socket(path)) == 400
    assert refusal(lambda: listener.socket("/events?labels=dog")) == 400
    assert listener.get("/history?labels=dog").status == 400
    assert listener.get("/events").status == 426
    with listener.socket() as client:
        receive(client)
        assert refusal(listener.socket) == 503
    assert refusal(lambda: listener.sender("file")) == 404
    for message, words in ((bytes(4000), "max_message_bytes"), ("hello", "binary"), (bytes(100), "sent nothing")):
        with listener.sender("hall") as sender:
            assert refusal(lambda: listener.sender("hall")) == 409
            sender.send(message)
            with pytest.raises(ConnectionClosed):
                sender.recv(WAIT_SECONDS)
        listener.until(lambda words=words: words in listener.log)
    listener.finish(signal.SIGTERM)


def test_idle_connections_are_limited(listen):
    listener = listen(settings={**HALL, "server": {"max_clients": 1}})
    with ExitStack() as stack:
        for _ in range(SPARE_CONNECTIONS + 3):
            last = stack.enter_context(socket.create_connection(("127.0.0.1", listener.port), timeout=8))
        assert last.recv(1) == b""


def test_each_stream_has_its_own_model_labels_channel_and_gain(listen):
    common = {"ingest": True, **ALWAYS}
    streams = {
        "left": {**common, "channel": 1},
        "right": {**common, "channel": 2, "gain_db": 6, "labels": "dog", "model": "home-10s"},
        "off": {**common, "enabled": False},
    }
    listener = listen(settings={"streams": streams})
    stereo = (sounds.noise(2)[:, None] / 32_768 * [1, 0.1]).astype("<f4").tobytes()
    for name in streams:
        with listener.sender(name, "f32le:16000:2") as sender:
            sender.send(stereo[:1001])  # cut inside a sample
            sender.send(stereo[1001:])
    left, right = (listener.expect(type="offset", stream=name) for name in ("left", "right"))
    assert (left["label"], right["label"]) == ("speech", "dog")
    assert right["level_dbfs"] - left["level_dbfs"] == pytest.approx(-14, abs=1)
    assert listener.messages[0]["inputs"]["right"]["model"] == "home-10s"
    assert [each["state"] for each in matching(listener.messages, stream="off")] == ["paused"]


def test_a_client_that_stops_reading_is_dropped_and_delays_nobody(listen, running):
    listener = listen(settings={"streams": {"hall": {"ingest": True, "threshold": 0}}})
    cramped = running(socket.socket())
    cramped.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    cramped.connect(("127.0.0.1", listener.port))
    running(listener.socket("/events?scores=1&spectrogram=1", sock=cramped, max_queue=1, close_timeout=0))
    attentive = running(listener.socket())
    pushed_seconds = 0
    while not listener.metric("dropped_clients_total"):
        assert pushed_seconds < 1000
        listener.push("hall", sounds.noise(30).tobytes())
        pushed_seconds += 30
    last = matching(listener.messages, type="offset")[-1]
    assert [receive(attentive, seq=seq)["seq"] for seq in range(1, last["seq"] + 1)]
    assert listener.metric("audio_seconds_total") == pytest.approx(pushed_seconds)
    assert listener.metric("dropped_audio_seconds_total") == 0
    listener.until(lambda: listener.metric("clients") == 1 and "stopped reading" in listener.log)


def test_pushed_audio_can_be_recorded(tmp_path):
    port = free_port()
    (tmp_path / "settings.yaml").write_text(json.dumps({**HALL, "server": {"port": port}}))
    command = [STREAMSED, "record", "hall", "--config", "settings.yaml", "--seconds", "5", "--out", "hall.wav"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(tmp_path), stderr=subprocess.PIPE, text=True
    ) as process:
        wait_for(lambda: is_open(port))
        with connect(f"ws://127.0.0.1:{port}/ingest?stream=hall&format=s16le:16000:1", proxy=None) as sender:
            sender.send(sounds.noise(2).tobytes())
        log = process.communicate(timeout=WAIT_SECONDS)[1]
    assert (process.returncode, log.splitlines()[-1]) == (
        1,
        "streamsed: the sender left (the first 2.0 s are in hall.wav)",
    )
    assert np.array_equal(read_audio(tmp_path / "hall.wav", sounds.RATE) * 32_768, sounds.noise(2))


def test_writes_need_the_full_token_our_own_origin_and_json(listen):
    listener = listen(settings=HALL, env={"STREAMSED_TOKEN": "sesame", "STREAMSED_READ_TOKEN": "peek"})
    reader, pause = {"Authorization": "Bearer peek"}, ("PATCH", "/streams/hall", {"enabled": False})
    reader_login = {"Cookie": listener.get("/login", reader).headers["Set-Cookie"].partition(";")[0]}
    for headers in (reader, reader_login):
        assert [listener.get(path, headers).status for path in ("/metrics", "/history", "/stats", "/")] == [200] * 4
        assert [listener.get(path, headers).status for path in ("/clips/0.wav", "/verdicts.zip")] == [403] * 2
        assert listener.get("/ingest?stream=hall&format=s16le:16000:1", headers).status == 403
        listener.send(*pause, headers, status=403)
    listener.send(*pause, {}, status=401)
    listener.send(*pause, {**listener.headers, "Origin": "https://other.example"}, status=403)
    listener.send(*pause, {**listener.headers, "Content-Type": "text/plain"}, status=415)
    listener.send("PATCH", "/streams/hall", {"muted": ["dog"] * 20_000}, status=413)
    url, json_headers = f"http://127.0.0.1:{listener.port}", {**listener.headers, "Content-Type": "application/json"}
    for body in (b"", b"{", b"\xff", b"[" * 5000):
        assert fetch(f"{url}/streams/hall", json_headers, "PATCH", body).status == 400
    assert not matching(listener.messages, state="paused")
    listener.send(*pause, {**listener.headers, "Origin": url})
    listener.finish(signal.SIGTERM)
    with pytest.raises(SettingsError, match="needs another one"):
        Access(ServerSettings(), None, "peek")


def test_logging_out_ends_that_login_alone_and_for_good(listen):
    first = listen(settings=HALL, env={"STREAMSED_TOKEN": "sesame"})
    mine, other = ({"Cookie": first.get("/login").headers["Set-Cookie"].partition(";")[0]} for _ in range(2))
    with first.socket(additional_headers=mine) as ended, first.socket(additional_headers=other) as kept:
        first.send("POST", "/logout", {}, mine)
        with pytest.raises(ConnectionClosed):
            receive(ended, type="settings")
        first.send("PATCH", "/streams/hall", {"muted": ["dog"]}, other)
        receive(kept, type="settings")
    assert first.get("/history", mine).status == 401
    first.finish(signal.SIGTERM)
    second = listen(settings=HALL, env={"STREAMSED_TOKEN": "sesame"})
    assert [second.get("/history", headers).status for headers in (mine, other)] == [401, 200]
