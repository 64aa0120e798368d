import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.service import sounds
from support.service.listener import ALWAYS, Listener
from support.service.servers import WAIT_SECONDS, free_port, wait_for

CLIENT = Path(__file__).parents[1] / "examples" / "resuming_client.py"
SETTINGS = {**ALWAYS, "streams": {"hall": {"ingest": True}}, "history": {"path": "events.db"}}
HUM = sounds.noise(1).tobytes()


def test_the_resuming_client_gets_each_event_once_across_outages(tmp_path):
    port, printed, log, sent = free_port(), tmp_path / "printed", tmp_path / "log", []

    @contextmanager
    def run_client():
        command = [sys.executable, CLIENT, f"ws://127.0.0.1:{port}/events?label=speech", "--state", tmp_path / "seq"]
        with printed.open("a") as stdout, log.open("w") as stderr:
            process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def hear_one_event(*flags):
        with Listener(tmp_path, *flags, settings=SETTINGS) as listener:
            if flags:
                wait_for(lambda: log.read_text().endswith("connected\n"), log.read_text)
            listener.push("hall", HUM)
            sent.extend(message for message in listener.messages if "seq" in message)
            if flags:
                wait_for(lambda: (tmp_path / "seq").exists() and (tmp_path / "seq").read_text() == str(sent[-1]["seq"]))
            listener.finish(signal.SIGINT)

    with run_client():
        hear_one_event("--port", port)
        hear_one_event()  # on another port, and so unseen
        hear_one_event("--port", port)
    hear_one_event()
    with run_client():
        hear_one_event("--port", port)
    assert len(sent) == 10
    assert [json.loads(line) for line in printed.read_text().splitlines()] == sent


def test_the_resuming_client_stops_at_a_refusal(tmp_path):
    with Listener(tmp_path, settings=SETTINGS) as listener:
        command = [sys.executable, CLIENT, f"ws://127.0.0.1:{listener.port}/events?label=unicorn"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=WAIT_SECONDS)
    assert done.returncode == 1
    assert "refused with 400" in done.stderr
