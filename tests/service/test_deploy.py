"""The files of deploy/, against Prometheus and against what the service really does."""

import json
import re
import socket
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from support.service import sounds
from support.service.listener import ALWAYS, fetch
from support.service.servers import REPOSITORY, WAIT_SECONDS, Server, free_port, program, wait_for

DEPLOY = REPOSITORY / "deploy"


def promtool(*arguments, stdin=None):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_each_alert_fires_for_its_fault_alone():
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_prometheus_scrapes_what_the_dashboard_and_the_rules_ask_for(listen, running, tmp_path):
    name = 'a "b"\\ {c}'
    listener = listen(
        settings={**ALWAYS, "streams": {name: {"ingest": True}}},
        env={"STREAMSED_TOKEN": "sesame", "STREAMSED_READ_TOKEN": "peek"},
    )
    (tmp_path / "token").write_text("peek")
    settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    settings.update({"global": {"scrape_interval": "200ms"}, "rule_files": [str(DEPLOY / "prometheus/alerts.yml")]})
    settings["scrape_configs"][0]["authorization"]["credentials_file"] = "token"
    settings["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{listener.port}"]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    port = free_port()
    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}")
    running(Server(tmp_path, "prometheus", *flags, port=port))
    assert listener.metrics("events_total") == listener.metrics("audio_seconds_total") == [0]
    listener.push(name, sounds.noise(1).tobytes())
    promtool("check", "metrics", stdin=listener.get("/metrics").body)

    def query(expression):
        return fetch(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': expression})}")

    def series(expression):
        return json.loads(response.body)["data"]["result"] if (response := query(expression)).status == 200 else []

    (counted,) = wait_for(lambda: series("streamsed_events_total == 1"))
    assert (counted["metric"]["stream"], counted["metric"]["label"]) == (name, "speech")
    dashboard = (DEPLOY / "grafana/dashboard.json").read_text()
    for panel in json.loads(dashboard)["panels"]:
        assert query(re.sub(r"\$__\w+", "1m", panel["targets"][0]["expr"])).status == 200
    for metric in set(re.findall(r"streamsed_\w+", dashboard + (DEPLOY / "prometheus/alerts.yml").read_text())):
        assert series(metric), metric


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="systemd listens on a Unix socket")
def test_systemd_is_told_that_it_is_ready_and_alive(listen, running, tmp_path):
    systemd = running(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(tmp_path / "notify"))
    systemd.settimeout(WAIT_SECONDS)
    listen("--source", "-", "--raw", "u8:8000:1", env={"NOTIFY_SOCKET": str(tmp_path / "notify")})
    assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"WATCHDOG=1"]


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.cuda"])
def test_an_image_copies_all_that_the_wheel_needs_and_drops_root(name):
    text = (DEPLOY / name).read_text()
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    copied = {path for paths in re.findall(r"^COPY (\w.*) \S+$", text, re.MULTILINE) for path in paths.split()}
    assert copied == {
        "pyproject.toml",
        "LICENSE",
        project["project"]["readme"],
        *wheel["packages"],
        *wheel["force-include"],
    }
    assert int(re.findall(r"^USER (\d+)$", text, re.MULTILINE)[-1]) > 0
