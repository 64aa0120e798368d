"""One household's story, since Home Assistant is slow to start. test_home_assistant.py runs it in a namespace."""

import signal

from support.service.listener import matching
from support.service.servers import broker
from tests.service.home_assistant.server import HomeAssistant
from tests.service.test_mqtt import Subscriber, hum_into

PROBLEM, LISTENING = "binary_sensor.kitchen_problem", "switch.kitchen_listening"
SMOKE, DOG = "binary_sensor.kitchen_smoke_alarm", "binary_sensor.kitchen_dog"
WELL = {PROBLEM: "off", SMOKE: "off", LISTENING: "on"}
DEAF = {PROBLEM: "unavailable", SMOKE: "unavailable"}


def test_a_household(listen, running, tmp_path):
    server = broker(tmp_path)
    with (tmp_path / "mosquitto.conf").open("a") as file:
        file.write(f"persistence true\npersistence_location {tmp_path}/\n")
    running(server)
    home = running(HomeAssistant(tmp_path))
    home.use_broker(server.port, discovery_prefix="found")

    def start(*names, heard=()):
        thresholds = {"alarm": 1, "smoke_alarm": 1, "dog": 1, **dict.fromkeys(heard, 0)}
        stream = {"ingest": True, "labels": list(thresholds), "thresholds": thresholds}
        mqtt = {"host": "127.0.0.1", "port": server.port, "discovery_prefix": "found", "hold": 0}
        listener = listen(settings={"streams": dict.fromkeys(names, stream), "mqtt": mqtt})
        return listener, [hum_into(running(listener.sender(name))) for name in names]

    def forget_notices():
        home.call("persistent_notification.dismiss_all")

    # An alarm is told although it is not heard as a smoke alarm, and a dog is not while the TV plays.
    home.post("api/states/media_player.tv", {"state": "playing"})
    listener, _ = start("kitchen", "porch", "रसोई", heard=["alarm", "dog"])
    home.until_states({**WELL, DOG: "on"})
    home.until_notice("An alarm is sounding: kitchen Alarm")
    home.until(lambda: "/?event=" in matching(home.ask("get_states"), entity_id=DOG)[0]["attributes"].get("url", ""))
    home.until(lambda: home.states()["sensor.kitchen_sound_level"].startswith("-"))
    assert not [notice for notice in home.notices() if "dog" in notice]
    assert matching(home.ask("config/device_registry/list"), name="रसोई")
    home.post("api/states/media_player.tv", {"state": "off"})
    home.call("switch.turn_off", entity_id=LISTENING)
    home.until_states({LISTENING: "off", DOG: "unavailable", PROBLEM: "off"})
    home.call("switch.turn_on", entity_id=LISTENING)
    home.until_notice("The dog is barking: kitchen Dog")

    # Turning off the room leaves detection on.
    area = home.ask("config/area_registry/create", name="Scullery")["area_id"]
    (device,) = matching(home.ask("config/device_registry/list"), name="kitchen")
    home.ask("config/device_registry/update", device_id=device["id"], area_id=area)
    mark = len(listener.messages)
    home.call("switch.turn_off", area_id=area)
    home.call("homeassistant.turn_off", area_id=area)
    home.call("switch.turn_off", entity_id="switch.porch_listening")
    listener.expect(mark, stream="porch", state="paused")
    assert not matching(listener.messages[mark:], stream="kitchen", state="paused")
    assert LISTENING not in home.ask("homeassistant/expose_entity/list")["exposed_entities"]

    # A stream that was taken out of the settings goes, and its automation says so.
    listener.finish(signal.SIGTERM)
    listener, (sender,) = start("kitchen")
    home.until(lambda: "binary_sensor.porch_problem" not in home.states())
    home.until_notice("binary_sensor.porch_problem: streamsed is offline, or no longer has this stream")
    home.until_states(WELL)

    sender.close()
    home.until_notice("kitchen Problem: the sender left")
    hum_into(running(listener.sender("kitchen")))
    home.until_states(WELL)

    # A power cut, after which only the broker comes back, with all that it had retained.
    server.process.send_signal(signal.SIGUSR1)
    home.until((tmp_path / "mosquitto.db").exists)
    server.kill()
    listener.process.kill()
    connections = server.log.read_text().count("New client connected")
    server.start()
    home.until(lambda: server.log.read_text().count("New client connected") > connections)
    with Subscriber(server) as latecomer:
        latecomer.until("streamsed/available", "online")
    home.until_states(WELL)
    forget_notices()
    home.until_states(DEAF)
    home.until_notice("kitchen Problem: streamsed is offline")

    # Home Assistant starts, and streamsed does not.
    home.stop()
    home.start()
    home.until_notice("kitchen Problem: streamsed is offline")
    home.until_states(DEAF)

    start("kitchen")
    home.until_states(WELL)
    assert not [line for line in home.log.read_text().splitlines() if "ERROR" in line and "automation" in line]
