"""Pipes and connections give their first samples at once, and HLS is no fault for coming in bursts."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from streamsed.audio.byte_streams import ByteStream
from streamsed.audio.local import PipeSource
from streamsed.audio.media import read_audio
from streamsed.audio.network import SCHEMES, NetworkSource
from streamsed.audio.urls import SecretUrl
from streamsed.errors import AudioError
from support.service import sounds
from support.service.listener import ALWAYS, matching
from support.service.servers import WAIT_SECONDS
from tests.audio_files.forms import PICTURE, ffmpeg, needs_ffmpeg, with_data_size

pytestmark = needs_ffmpeg
ANSWER = b"HTTP/1.0 200 OK\r\n\r\n"


def source_of(url, timeout_seconds=WAIT_SECONDS):
    return NetworkSource(SecretUrl.parse(url, SCHEMES, None, None), timeout_seconds)


def endless(tmp_path, name, options=""):
    data = ffmpeg(tmp_path / name, f"-t 3 {options}").read_bytes()
    return with_data_size(0x80000000)(data) if name.endswith(".wav") else data


@pytest.fixture
def sender(running):
    """Takes a single connection, sends `data`, and then keeps it open in silence."""

    def start(scheme, data):
        server = running(socket.create_server(("127.0.0.1", 0)))

        def send():
            with server:
                running(server.accept()[0]).sendall(ANSWER * (scheme == "http") + data)

        threading.Thread(target=send, daemon=True).start()
        return f"{scheme}://127.0.0.1:{server.getsockname()[1]}"

    return start


@pytest.mark.parametrize(
    ("scheme", "name", "options", "sent"),
    [
        ("http", "a.wav", "-ar 8000 -c:a pcm_u8", slice(400)),
        ("tcp", "a.wav", "", slice(400)),
        ("http", "a.wav", "-ar 8000 -c:a pcm_mulaw", slice(6200)),
        ("http", "joined-midway.mp3", "-b:a 128k", slice(1000, 17_000)),
        ("http", "joined-midway.aac", "-ar 44100 -b:a 128k", slice(1000, 17_000)),
    ],
)
def test_a_connection_is_heard_within_its_first_second(sender, tmp_path, scheme, name, options, sent):
    source = source_of(sender(scheme, endless(tmp_path, name, options)[sent]), timeout_seconds=2 * WAIT_SECONDS)
    with closing(source.blocks()) as blocks:
        assert len(ThreadPoolExecutor(1).submit(next, blocks).result(WAIT_SECONDS).samples)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_wav_pipe_is_heard_from_its_first_bytes(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with closing(PipeSource(pipe, None).blocks()) as blocks, ThreadPoolExecutor(1) as thread:
        first = thread.submit(next, blocks)
        with pipe.open("wb", buffering=0) as writer:
            writer.write(endless(tmp_path, "a.wav")[:400])
            assert len(first.result(WAIT_SECONDS).samples)


@pytest.mark.parametrize("codec", ["u8", "s16le", "s24le", "s32le", "f32le", "f64le", "alaw"])
def test_a_wav_stream_gives_the_samples_of_its_file_and_not_its_trailer(tmp_path, codec):
    path = ffmpeg(tmp_path / "a.wav", f"-ss 1 -t 0.1 -ar 16000 -af pan=stereo|c1=c0 -c:a pcm_{codec}")
    data = path.read_bytes() + b"note\4\0\0\0loud"
    blocks = ByteStream(data[start : start + 7] for start in range(0, len(data), 7)).blocks("a", {})
    samples = np.concatenate([block.samples for block in blocks])
    np.testing.assert_allclose(np.abs(samples.mean(axis=1)), np.abs(read_audio(path, 16_000)), atol=1e-3)


def test_a_wav_stream_that_stalls_says_so(sender, tmp_path):
    with pytest.raises(AudioError, match="timed out"):
        list(source_of(sender("http", endless(tmp_path, "a.wav")[:400]), timeout_seconds=0.5).blocks())


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(running, tmp_path):
    server = running(ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def publisher(folder, segment_seconds, options=""):
    """Cuts a hum into segments. The function that it gives lists the first so many in live.m3u8."""
    hum = sounds.write_wav(folder / "hum.wav", sounds.noise(5 * segment_seconds))
    cut = ["-f", "hls", "-hls_time", str(segment_seconds), "-hls_list_size", "0", "all.m3u8"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", hum, *options.split(), *cut], cwd=folder, check=True)
    parts = (folder / "all.m3u8").read_text().split("#EXTINF")

    def publish(count, last_line=""):
        (folder / "next.m3u8").write_text("#EXTINF".join(parts[: count + 1]) + last_line)
        (folder / "next.m3u8").replace(folder / "live.m3u8")

    return publish


def test_hls_stays_live_between_segments_that_are_longer_than_the_timeout(listen, site, tmp_path):
    publish = publisher(tmp_path, 3)
    publish(2)
    listener = listen(settings={**ALWAYS, "streams": {"yard": {"source": f"{site}/live.m3u8", "timeout": 1}}})
    listener.expect(state="live")
    mark = len(listener.messages)
    publish(3)
    listener.until(lambda: listener.metric("audio_seconds_total") > 5)
    assert not matching(listener.messages[mark:], type="status")
    assert not matching(listener.messages, type="offset")


@pytest.mark.parametrize("options", ["", f"{PICTURE} -shortest -c:v mpeg4 -g 1 -hls_segment_type fmp4"])
def test_the_segments_of_a_playlist_that_has_stopped_are_heard_once(site, tmp_path, options):
    publish, source = publisher(tmp_path, 1, options), source_of(f"{site}/live.m3u8", timeout_seconds=0.2)

    def seconds_heard():
        seconds = 0
        try:
            for block in source.blocks():
                seconds += block.seconds
        except AudioError as error:
            assert "timed out" in str(error)  # noqa: PT017
        return seconds

    publish(3)
    assert seconds_heard() == pytest.approx(1, abs=0.3)
    assert seconds_heard() == 0
    publish(4, "#EXT-X-ENDLIST\n")
    assert seconds_heard() == pytest.approx(1, abs=0.3)
    assert seconds_heard() == 0
