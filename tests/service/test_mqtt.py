"""MQTT and Home Assistant's discovery, against mosquitto."""

import json
import signal
import subprocess
import threading
import time
from contextlib import suppress

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from websockets.exceptions import ConnectionClosed

from streamsed.service.mqtt.alerts import Alert
from streamsed.service.mqtt.topics import Topics
from streamsed.service.settings import MqttSettings
from support.service import sounds
from support.service.listener import ALWAYS
from support.service.servers import broker, program, wait_for
from tests.service.outages import PROMISED_SECONDS


class Subscriber:
    def __init__(self, server):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        subscribed = threading.Event()
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", server.port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        wait_for(subscribed.is_set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()

    def payloads(self, topic):
        return [message.payload.decode() for message in list(self.messages) if message.topic == topic]

    def until(self, topic, payload):
        wait_for(lambda: self.payloads(topic)[-1:] == [payload], lambda: f"{topic}: {self.payloads(topic)}")


def settings(server, **more):
    streams = {"hall": {"ingest": True, **ALWAYS}, "known": {"ingest": True, "labels": "speech"}}
    return {"streams": streams, "mqtt": {"host": "127.0.0.1", "port": server.port, "hold": 0.5, **more}}


def hum_into(sender):
    def send():
        with suppress(ConnectionClosed):
            while True:
                sender.send(sounds.noise(0.1).tobytes())
                time.sleep(0.1)

    threading.Thread(target=send, daemon=True).start()
    return sender


def test_home_assistant_gets_devices_that_tell_the_truth(listen, running, tmp_path):
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    retired = "homeassistant/binary_sensor/streamsed--hall/dog/config"
    for topic, payload in {"streamsed/hall/speech": "ON", retired: "{}"}.items():
        home.client.publish(topic, payload, qos=1, retain=True).wait_for_publish()
    listener = listen(settings=settings(server))
    home.until("streamsed/available", "online")
    assert home.payloads("streamsed/hall/speech") == ["ON", "OFF"]
    home.until(retired, "")

    sensor_topic = "homeassistant/binary_sensor/streamsed--hall/speech/config"
    sensor = json.loads(home.payloads(sensor_topic)[0])
    switch = json.loads(home.payloads("homeassistant/switch/streamsed--hall/enabled/config")[0])
    problem = json.loads(home.payloads("homeassistant/binary_sensor/streamsed--hall/problem/config")[0])
    assert switch["entity_category"] == "config"
    assert sensor["device"] == switch["device"] == problem["device"]
    assert (sensor["unique_id"], sensor["availability_mode"]) == ("streamsed--hall--speech", "all")
    assert [each["topic"] for each in sensor["availability"]] == ["streamsed/available", "streamsed/hall/available"]
    home.client.publish("homeassistant/status", "online")
    wait_for(lambda: len(home.payloads(sensor_topic)) == 2)

    sender = hum_into(running(listener.sender("hall")))
    home.until(sensor["state_topic"], "ON")
    home.client.publish(switch["command_topic"], "OFF")
    home.until(switch["state_topic"], "OFF")
    listener.expect(stream="hall", state="paused")
    home.until(sensor["state_topic"], "OFF")
    assert home.payloads(problem["state_topic"])[-1] == "OFF"
    home.client.publish(switch["command_topic"], "ON")
    home.until(sensor["state_topic"], "ON")

    mark = len(home.messages)
    sender.close()
    home.until(sensor["state_topic"], "OFF")
    topics = [message.topic for message in home.messages[mark:]]
    assert topics.index("streamsed/hall/available") < topics.index(sensor["state_topic"])
    assert topics.index(problem["json_attributes_topic"]) < topics.index(problem["state_topic"])
    assert (home.payloads("streamsed/hall/available")[-1], home.payloads(problem["state_topic"])[-1]) == (
        "offline",
        "ON",
    )
    events = [message for message in home.messages if message.topic == "streamsed/events"]
    assert [json.loads(each.payload) for each in events] == [each for each in listener.messages if "seq" in each]
    assert {each.qos for each in events} == {1}

    listener.process.kill()
    home.until("streamsed/available", "offline")
    latecomer = running(Subscriber(server))
    latecomer.until("streamsed/available", "offline")
    assert not latecomer.payloads("streamsed/events")


def test_the_broker_starts_late_and_is_killed_frozen_and_restarted(listen, running, tmp_path):
    server = broker(tmp_path)
    listener = listen(settings=settings(server))
    assert "cannot reach the broker" in listener.expect(part="mqtt")["detail"]
    running(server)
    listener.expect(part="mqtt", detail=None)
    for cut, mend in ((server.kill, server.start), (server.freeze, server.thaw)):
        with Subscriber(server) as home, listener.sender("hall") as sender:
            hum_into(sender)
            home.until("streamsed/hall/speech", "ON")
            mark, cut_at = len(listener.messages), time.monotonic()
            cut()
            assert listener.expect(mark, part="mqtt")["detail"]
            assert time.monotonic() - cut_at < PROMISED_SECONDS
        assert listener.metric("problem", part="mqtt") == 1
        assert "mqtt" in json.loads(listener.get("/healthz").body)["problems"]
        listener.expect(mark, type="offset", stream="hall")
        time.sleep(1)  # the hold runs out
        mend()
        listener.expect(mark, part="mqtt", detail=None)
        with Subscriber(server) as home:
            home.until("streamsed/available", "online")
            assert home.payloads("streamsed/hall/speech")[-1] == "OFF"
            listener.push("known", sounds.speech().tobytes())
            wait_for(lambda home=home: "ON" in home.payloads("streamsed/known/speech"))
            home.until("streamsed/known/speech", "OFF")
    home = running(Subscriber(server))
    hum_into(running(listener.sender("hall")))
    home.until("streamsed/hall/speech", "ON")
    listener.finish(signal.SIGTERM)
    home.until("streamsed/available", "offline")
    home.until("streamsed/hall/speech", "OFF")
    assert json.loads(home.payloads("streamsed/events")[-1])["reason"] == "shutdown"


def test_a_wrong_password_is_named_but_not_shown(listen, running, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "ears", "right"], check=True)
    listener = listen(settings=settings(running(broker(tmp_path, passwords)), username="ears", password="hush"))
    assert "check the username and password" in listener.expect(part="mqtt")["detail"]
    assert "hush" not in listener.log


def switchings(label, events, **options):
    """When the sensor turns on and off, in tenths of a second."""
    alert, was_on, times = None, False, []
    for now in range(4000):
        for onset, offset in events:
            if now == onset:
                alert = alert or Alert(MqttSettings(host="broker", **options), label)
                alert.begin(now / 10)
            elif now == offset:
                alert.end((offset - onset) / 10, now / 10)
        if alert and not alert.advance(now / 10, now / 10):
            alert = None
        if was_on != bool(alert and alert.is_on):
            was_on = not was_on
            times.append(now)
    return times


BEEPS = [(start, start + 5) for start in range(0, 3000, 200)]


@pytest.mark.parametrize(
    ("label", "events", "options", "expected"),
    [
        ("alarm", BEEPS, {}, [0, 3106]),
        ("alarm", BEEPS, {"min_duration": 1.25}, [403, 3106]),
        ("dog", [(0, 5), (200, 205)], {}, [0, 106, 200, 306]),
        ("dog", [(0, 5), (200, 205)], {"min_duration": 0.8}, []),
        ("dog", [(0, 50)], {"hold": 1, "alerts": {"dog": {"min_duration": 2, "hold": 0}}}, [20, 51]),
    ],
)
def test_a_sensor_turns_on_once_for_an_episode(label, events, options, expected):
    assert switchings(label, events, **options) == expected


def test_names_stay_one_level_of_a_topic_and_keep_their_ids_apart():
    topics = Topics(MqttSettings(host="broker", prefix="site/1"))
    assert topics.of("a/#+", "dog") == "site/1/a%2F%23%2B/dog"
    configs = [topic for name in ("a b", "a/b", "a_b", "厨房", "卧室") for topic, _ in topics.discovery(name, ["dog"])]
    assert len(set(configs)) == len(configs) == 20
    assert all(topic.isascii() and topic.count("/") == 4 for topic in configs)
