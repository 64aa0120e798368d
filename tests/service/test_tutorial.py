"""Follows docs/tutorial.md: each block of it is taken from the text and run by a shell, in order."""

import json
import re
import signal
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from markdown_it import MarkdownIt
from websockets.sync.client import connect

import streamsed
from support.service import sounds
from support.service.listener import STREAMSED, environment, fetch
from support.service.servers import (
    REPOSITORY,
    WAIT_SECONDS,
    Server,
    SoundServer,
    broker,
    free_port,
    is_open,
    program,
    wait_for,
)
from tests.importing.taggers import onnx_tagger
from tests.service.browser import Page, chromium

TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
BARK_SECONDS = (4.6, 6.7)  # in the demo recording


class Phone(HTTPServer):
    """Stands in for ntfy, and keeps what is posted to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.alerts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.alerts = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Reader:
    """Takes the tutorial's blocks in turn. `changes` put the test's own ports and stand-ins into them."""

    def __init__(self, folder, env, changes):
        self.blocks = [token.content for token in MarkdownIt().parse(TUTORIAL) if token.type == "fence"]
        self._folder, self._env, self._changes = folder, environment(folder, env), changes
        self._env["PATH"] = f"{Path(STREAMSED).parent}:{self._env['PATH']}"

    def take(self):
        block = self.blocks.pop(0)
        for old, new in self._changes.items():
            block = block.replace(old, new)
        assert not re.search(r"://(?!127\.0\.0\.1:)|import yamnet", block), "it would leave the test"
        return block

    def run(self):
        command = [program("bash"), "-ec", self.take()]
        done = subprocess.run(
            command, cwd=self._folder, env=self._env, capture_output=True, text=True, timeout=WAIT_SECONDS
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self):
        """In a terminal of its own."""
        return Server(self._folder, "bash", "-c", self.take().strip(), env=self._env)


def test_the_tutorial_does_what_it_says(running, tmp_path):
    for name in ("mosquitto_sub", "curl"):
        program(name)
    room, mqtt, phone = running(SoundServer(tmp_path)), running(broker(tmp_path)), running(Phone())
    page, port = Page(running(chromium())), free_port()
    first, last = (round(seconds * sounds.RATE) for seconds in BARK_SECONDS)
    bark = sounds.write_wav(tmp_path / "bark.wav", sounds.demo()[first:last])
    onnx_tagger(tmp_path / "tagger.onnx").with_suffix(".txt").write_text("low\nmiddle\nhigh")
    (tmp_path / "models").symlink_to(REPOSITORY / "models")
    reader = Reader(
        tmp_path,
        {**room.client_env, "STREAMSED_MODELS": str(tmp_path / "mine"), "no_proxy": "*"},
        {
            "1883": str(mqtt.port),
            "streamsed listen": f"streamsed listen --port {port}",
            "https://ntfy.sh": f"http://127.0.0.1:{phone.server_port}",
            "--seconds 10": "--seconds 3",
            "import yamnet": "import tagger.onnx --classes tagger.txt",
        },
    )

    def get(path):
        return fetch(f"http://127.0.0.1:{port}{path}")

    def start_listening():
        listen = running(reader.start())
        wait_for(lambda: is_open(port) and get("/healthz").status == 200, listen.log.read_text)
        return listen

    def list_barks():
        messages = json.loads(get("/history?label=dog").body)["messages"]
        return sorted((each for each in messages if each["type"] == "offset"), key=lambda each: each["seq"])

    def play_bark():
        """Gives its offset."""
        before = len(list_barks())
        with room.play(bark):
            return wait_for(lambda: list_barks()[before:])[0]

    def press_ctrl_c(listen):
        listen.process.send_signal(signal.SIGINT)
        assert listen.process.wait(WAIT_SECONDS) == 0, listen.log.read_text()

    # 1. Installing would download, so only its extras are checked. tests/test_install.py installs.
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.search(r'pip install "\.\[(.+)\]"', reader.take())[1].split(",")) <= extras.keys()
    assert re.search(r"^demo.flac +5\.\d+ +\S+ +dog ", reader.run(), re.MULTILINE)

    # 2 and 3. A microphone, and the page.
    assert "default" in reader.run()
    listen = start_listening()
    assert play_bark()["stream"] == "mic"
    wait_for(lambda: listen.log.read_text().count(" dog ") >= 2, listen.log.read_text)
    page.browser.get(url := f"http://127.0.0.1:{port}/")
    page.shows(".event .label", "dog")
    press_ctrl_c(listen)

    # 4. The alert.
    (tmp_path / "streamsed.yaml").write_text(reader.take())
    listen = start_listening()
    running(reader.start())
    heard = play_bark()
    assert (heard["stream"], heard.get("held_back")) == ("kitchen", None)
    assert wait_for(lambda: phone.alerts) == ["A dog is barking"]

    # 5. Wrong, and then a correction in a model file.
    page.browser.get(f"{url}?label=dog&stream=kitchen")
    page.shows(".event [value=wrong]", "Wrong")
    page.press(".event [value=wrong]")
    page.find(".event[data-verdict=wrong]")
    assert play_bark().get("held_back") == "correction"
    page.browser.refresh()
    page.find(".event.held-back")
    press_ctrl_c(listen)
    record = running(reader.start())
    wait_for((tmp_path / "parrot.wav").exists, record.log.read_text)
    with room.play(bark):
        assert record.process.wait(WAIT_SECONDS) == 0, record.log.read_text()
    assert not re.search(r"^parrot.wav .* dog ", reader.run(), re.MULTILINE)
    assert "dog" in [event.label for event in streamsed.tag(tmp_path / "parrot.wav")]

    # 6. Another model, under which the verdict holds.
    reader.run()
    listen = start_listening()
    with connect(f"ws://127.0.0.1:{port}/events", proxy=None) as client:
        assert json.loads(client.recv(WAIT_SECONDS))["model"] == "home-plus"
    assert play_bark().get("held_back") == "correction"
    press_ctrl_c(listen)
    assert phone.alerts == ["A dog is barking"]
    assert not reader.blocks
