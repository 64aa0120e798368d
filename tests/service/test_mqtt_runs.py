"""What one run leaves on the broker, and what it does to another."""

import json
import signal

import pytest

from streamsed.service.mqtt.topics import EXPIRE_SECONDS
from support.service import sounds
from support.service.listener import ALWAYS, matching
from support.service.servers import broker, wait_for
from tests.service.test_mqtt import Subscriber, hum_into


@pytest.fixture
def site(listen, running, tmp_path):
    class Site:
        def __init__(self):
            self.server = running(broker(tmp_path))
            self.home = running(Subscriber(self.server))

        def start(self, *names, flags=(), stream=None, **mqtt):
            streams = {name: {"ingest": True, **(stream or {})} for name in names}
            mqtt = {"host": "127.0.0.1", "port": self.server.port, **mqtt}
            file = f"{len(list(tmp_path.glob('*.yaml')))}.yaml"  # or the earlier runs would load it too
            listener = listen("--no-history", *flags, settings={**ALWAYS, "streams": streams, "mqtt": mqtt}, file=file)
            listener.expect(type="hello")
            return listener

        def serve(self, name, *others, prefix="streamsed"):
            listener = self.start(name, *others, prefix=prefix)
            hum_into(running(listener.sender(name)))
            self.home.until(f"{prefix}/{name}/speech", "ON")
            self.home.until(f"{prefix}/{name}/problem", "OFF")
            self.home.until(f"{prefix}/available", "online")
            return listener

        def retained(self):
            with Subscriber(self.server) as latecomer:
                latecomer.client.publish("last", "word")
                latecomer.until("last", "word")
            return {each.topic: each.payload.decode() for each in latecomer.messages if each.retain}

    return Site  # made within a test, where a missing broker skips it


def test_states_are_sent_again_before_they_expire(site):
    (site := site()).serve("hall")
    configs = [json.loads(text) for topic, text in site.retained().items() if "/binary_sensor/" in topic]
    assert [config["expire_after"] for config in configs] == [EXPIRE_SECONDS] * 2
    site.home.messages.clear()
    wait_for(lambda: all(site.home.payloads(config["state_topic"]) for config in configs), seconds=EXPIRE_SECONDS)
    assert site.home.payloads("streamsed/hall/speech") == ["ON"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_second_run_with_other_streams_leaves_the_first_online(site, number):
    (site := site()).serve("hall")
    mark = len(site.home.payloads("streamsed/hall/available"))
    site.serve("shed").process.send_signal(number)
    wait_for(lambda: "no running streamsed" in site.home.payloads("streamsed/shed/status")[-1])
    retained = site.retained()
    assert [retained[f"streamsed/{name}available"] for name in ("", "hall/", "shed/")] == ["online"] * 2 + ["offline"]
    assert "offline" not in site.home.payloads("streamsed/hall/available")[mark:]
    assert all(site.home.payloads("homeassistant/binary_sensor/streamsed--hall/speech/config"))
    assert number == signal.SIGKILL or "offline" not in site.home.payloads("streamsed/available")


def test_a_second_run_with_the_same_stream_waits_its_turn(site):
    first = (site := site()).serve("hall")
    site.home.messages.clear()
    second = site.start("hall")
    assert "give each its own mqtt.prefix" in second.expect(part="mqtt")["detail"]
    assert not {"OFF", "offline"} & {
        *site.home.payloads("streamsed/hall/speech"),
        *site.home.payloads("streamsed/hall/available"),
    }
    assert not matching(first.messages, type="problem")
    first.finish(signal.SIGTERM)
    second.expect(part="mqtt", detail=None)
    second.push("hall", sounds.noise(1).tobytes())
    wait_for(lambda: "the sender left" in site.home.payloads("streamsed/hall/status")[-1])
    assert site.retained()["streamsed/available"] == "online"


def test_an_instance_whose_prefix_lies_below_is_left_alone(site):
    (site := site()).serve("gate", prefix="streamsed/north")
    site.serve("hall").finish(signal.SIGTERM)
    site.home.until("streamsed/available", "offline")
    assert set(site.home.payloads("streamsed/north/available")) == {"online"}
    assert "prefix of another streamsed" in site.start("north").expect(part="mqtt")["detail"]
    site.home.until("streamsed/north/available", "online")


def test_a_removed_stream_goes_but_not_one_that_flags_left_out(site, speech_file):
    (site := site()).serve("hall", "shed").process.kill()
    site.home.until("streamsed/available", "offline")
    site.home.client.publish("streamsed/shed/note", "the owner's", retain=True)
    trial = site.start("hall", "shed", flags=("--source", speech_file))
    site.home.until("streamsed/hall/available", "offline")
    trial.finish(signal.SIGTERM)
    assert "homeassistant/binary_sensor/streamsed--hall/speech/config" in site.retained()

    site.start("hall", stream={"labels": "dog"})
    site.home.until("streamsed/available", "online")

    def left(*words):
        return {topic: text for topic, text in site.retained().items() if any(word in topic for word in words)}

    gone = dict.fromkeys(("streamsed/shed/available", "streamsed/speech/available"), "offline")
    wait_for(lambda: left("shed", "speech") == {**gone, "streamsed/shed/note": "the owner's"}, lambda: left(""))
    assert len(left("streamsed--hall")) == 4


@pytest.mark.parametrize(("enabled", "command"), [(False, "ON"), (True, "OFF")])
def test_a_retained_command_may_pause_a_stream_but_never_opens_one(site, enabled, command):
    home = (site := site()).home
    home.client.publish("streamsed/hall/enabled/set", command, qos=1, retain=True).wait_for_publish()
    site.start("hall", stream={"enabled": enabled})
    home.until("streamsed/available", "online")
    home.until("streamsed/hall/enabled", "OFF")
    home.client.publish("streamsed/hall/enabled/set", "ON", retain=True)
    home.until("streamsed/hall/enabled", "ON")


def test_discovery_is_sent_again_at_home_assistants_birth_whatever_its_prefix(site):
    home = (site := site()).home
    site.start("hall", discovery_prefix="found")
    home.until("streamsed/available", "online")
    for count, topic in enumerate(["homeassistant/status", "found/status"], 2):
        home.client.publish(topic, "online")
        wait_for(lambda count=count: len(home.payloads("found/switch/streamsed--hall/enabled/config")) == count)
