"""Runs the installed `streamsed` as a user does, and talks to it as a client does."""

import json
import os
import re
import subprocess
import sysconfig
import threading
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import quote

import yaml
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from support.service.servers import WAIT_SECONDS, wait_for

STREAMSED = str(Path(sysconfig.get_path("scripts")) / "streamsed")
# With these a stream has one event that stays open for as long as there is any sound, whatever the model.
ALWAYS = {"labels": ["speech"], "threshold": 0}
ALWAYS_FLAGS = ("--labels", "speech", "--threshold", "0")
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def environment(folder, more=None):
    ours = {name: value for name, value in os.environ.items() if not name.startswith("STREAMSED_")}
    return {**ours, "XDG_STATE_HOME": str(folder / "state"), **(more or {})}


def run(folder, *arguments, env=None, stdin=b"", status=0):
    done = subprocess.run(
        [STREAMSED, *map(str, arguments)],
        cwd=folder,
        env=environment(folder, env),
        input=stdin,
        capture_output=True,
        timeout=WAIT_SECONDS,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def fetch(url, headers=None, method=None, data=None):
    """Has .status, .headers and .body, whatever the status."""
    try:
        response = _direct.open(urllib.request.Request(url, data, headers or {}, method=method), timeout=WAIT_SECONDS)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        response.body = response.read()
    return response


def matching(messages, **fields):
    return [message for message in messages if fields.items() <= message.items()]


def receive(socket, **fields):
    while not matching([message := json.loads(socket.recv(WAIT_SECONDS))], **fields):
        pass
    return message


class Listener:
    """`streamsed listen --format jsonl` on a free port."""

    def __init__(self, folder, *flags, settings=None, env=None, wrapper=(), file="settings.yaml"):
        if settings is not None:
            (folder / file).write_text(yaml.safe_dump(settings, sort_keys=False))
            flags = ("--config", file, *flags)
        command = [*wrapper, STREAMSED, "listen", "--format", "jsonl", "--port", "0", *flags]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment(folder, env), **pipes)
        self.messages, self._log = [], []
        token = (env or {}).get("STREAMSED_TOKEN")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._readers = [
            threading.Thread(target=lambda: self.messages.extend(map(json.loads, self.process.stdout)), daemon=True),
            threading.Thread(target=lambda: self._log.extend(self.process.stderr), daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            self.process.stdin.close()

    @property
    def log(self):
        return b"".join(self._log).decode()

    @property
    def port(self):
        return int(self.until(lambda: re.search(r"serving http://\S+:(\d+)/", self.log))[1])

    def until(self, condition):
        def met():
            had_ended = not any(reader.is_alive() for reader in self._readers)
            result = condition()
            assert result or not had_ended, self.log
            return result

        return wait_for(met, lambda: self.log)

    def expect(self, after=0, **fields):
        """The first such message from number `after` on."""
        return self.until(lambda: matching(self.messages[after:], **fields))[0]

    def get(self, path, headers=None):
        return fetch(f"http://127.0.0.1:{self.port}{path}", self.headers if headers is None else headers)

    def send(self, method, path, body=None, headers=None, status=200):
        """A write. Gives the answer's JSON, or its text if it is a refusal."""
        headers = {"Content-Type": "application/json", **(self.headers if headers is None else headers)}
        response = fetch(f"http://127.0.0.1:{self.port}{path}", headers, method, json.dumps(body).encode())
        assert response.status == status, response.body
        return json.loads(response.body) if "json" in response.headers["Content-Type"] else response.body.decode()

    def ask(self, path):
        response = self.get(path)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def socket(self, path="/events", **options):
        options = {"additional_headers": self.headers, "proxy": None, "max_queue": None, **options}
        return connect(f"ws://127.0.0.1:{self.port}{path}", **options)

    def sender(self, stream, pcm="s16le:16000:1"):
        return self.socket(f"/ingest?stream={quote(stream, safe='')}&format={pcm}")

    def push(self, stream, data):
        """Sends all of `data` as one connection, and waits until its last event has closed."""
        mark = len(self.messages)
        with self.sender(stream) as sender:
            for start in range(0, len(data), 32_000):
                sender.send(data[start : start + 32_000])
        self.expect(mark, stream=stream, state="lost", detail="the sender left")

    def metrics(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == f"streamsed_{name}"]
        return [sample.value for sample in samples if labels.items() <= sample.labels.items()]

    def metric(self, name, **labels):
        (value,) = self.metrics(name, **labels)
        return value

    def finish(self, signal=None, status=0):
        """Also checks what holds for every run: each onset has exactly one offset, and seq rises."""
        if signal:
            self.process.send_signal(signal)
        assert self.process.wait(WAIT_SECONDS) == status, self.log
        for reader in self._readers:
            reader.join()
        assert "Traceback" not in self.log
        onsets = matching(self.messages, type="onset")
        offsets = [each for each in matching(self.messages, type="offset") if each["reason"] != "crash"]
        assert sorted(each["id"] for each in onsets) == sorted(each["id"] for each in offsets)
        numbers = [message["seq"] for message in self.messages if "seq" in message]
        assert numbers == sorted(set(numbers))
