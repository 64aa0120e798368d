"""Home Assistant, set up through its API as its own pages would, with the shipped blueprints and examples."""

import json
import os
import shutil
import socket
import urllib.request
from contextlib import suppress
from urllib.parse import urlencode

import yaml
from websockets.sync.client import connect

from support.service.listener import fetch
from support.service.servers import REPOSITORY, Server, wait_for

ADDRESS = "127.0.0.1:8123"
URL = f"http://{ADDRESS}/"
SHIPPED = REPOSITORY / "deploy/home-assistant"
SLOW_SECONDS = 180
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _examples():
    automations = yaml.safe_load((SHIPPED / "automations.yaml").read_text())
    for blueprint in (each["use_blueprint"] for each in automations):
        del blueprint["input"]["notify"]
        if blueprint["path"].endswith("deaf.yaml"):
            blueprint["input"]["patience"] = {"seconds": 4}
    return automations


class HomeAssistant(Server):
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "it would announce itself on the network"
        home = folder / "home"
        shutil.copytree(SHIPPED / "blueprints", home / "blueprints/automation/streamsed")
        (home / "configuration.yaml").write_text(yaml.safe_dump({"automation": _examples()}))
        super().__init__(folder, os.environ["STREAMSED_TEST_HASS"], "--config", home, "--skip-pip")
        self.log, self._token = folder / "hass.log", None

    def start(self):
        super().start()
        self.until(lambda: self._is_served("api/" if self._token else "api/onboarding"))
        if not self._token:
            user = {"name": "owner", "username": "owner", "password": "sesame", "language": "en", "client_id": URL}
            code = self.post("api/onboarding/users", user)["auth_code"]
            form = urlencode({"grant_type": "authorization_code", "code": code, "client_id": URL})
            with _direct.open(f"{URL}auth/token", form.encode()) as response:
                self._token = json.load(response)["access_token"]
        self.until(lambda: self.ask("get_config")["state"] == "RUNNING")
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(SLOW_SECONDS)

    def until(self, condition):
        return wait_for(condition, lambda: f"{self.states()}\n{self.notices()}\n{self.log.read_text()}", SLOW_SECONDS)

    def post(self, path, body):
        request = urllib.request.Request(URL + path, json.dumps(body).encode(), self._headers)
        with _direct.open(request) as response:
            return json.load(response)

    def ask(self, kind, **fields):
        with connect(f"ws://{ADDRESS}/api/websocket", proxy=None, max_size=None) as api:
            api.recv()
            api.send(json.dumps({"type": "auth", "access_token": self._token}))
            api.recv()
            api.send(json.dumps({"id": 1, "type": kind, **fields}))
            answer = json.loads(api.recv())
        assert answer["success"], answer
        return answer["result"]

    def call(self, action, **target):
        domain, service = action.split(".")
        self.ask("call_service", domain=domain, service=service, target=target)

    def use_broker(self, port, discovery_prefix):
        flow = self.post("api/config/config_entries/flow", {"handler": "mqtt"})
        other = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        broker = {"broker": "127.0.0.1", "port": port, "other_settings": other}
        entry = self.post(f"api/config/config_entries/flow/{flow['flow_id']}", broker)["result"]
        flow = self.post("api/config/config_entries/options/flow", {"handler": entry["entry_id"]})
        options = {
            "discovery_prefix": discovery_prefix,
            "birth_topic": "homeassistant/status",
            "birth_payload": "online",
        }
        assert self.post(f"api/config/config_entries/options/flow/{flow['flow_id']}", options)["type"] == "create_entry"

    def states(self):
        return {each["entity_id"]: each["state"] for each in self.ask("get_states")}

    def until_states(self, expected):
        self.until(lambda: expected.items() <= self.states().items())

    def notices(self):
        return [f"{each['title']}: {each['message']}" for each in self.ask("persistent_notification/get")]

    def until_notice(self, words):
        self.until(lambda: any(words in notice for notice in self.notices()))

    @property
    def _headers(self):
        return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    def _is_served(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return fetch(URL + path, self._headers).status == 200
