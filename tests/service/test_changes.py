"""Changing a running service: overrides, rules, taught sounds, and settings or models that are loaded again."""

import json
import signal
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import yaml

from streamsed.errors import SettingsError
from streamsed.service.settings import Rule
from streamsed.settings_files import checked
from support.service import sounds
from support.service.listener import ALWAYS, matching, receive, run
from support.service.servers import broker, wait_for
from tests.service.test_mqtt import Subscriber, hum_into
from tests.service.test_verdicts import labels_heard, scene
from tests.teaching.sounds import chime, in_room

NAME = "hall/{1}, é"
PATH = "/streams/hall%2F%7B1%7D%2C%20%C3%A9"
SETTINGS = {"labels": ["dog", "smoke_alarm", "speech"], "streams": {NAME: {"ingest": True}}, "history": {"path": "db"}}


def reasons(listener, label):
    return [each.get("held_back") for each in listener.ask(f"/history?latest=1&label={label}")["messages"]]


def test_overrides_take_effect_outlast_a_restart_and_are_reset(listen, tmp_path):
    first = listen(settings=SETTINGS)
    written = first.until(lambda: first.messages) and (tmp_path / "settings.yaml").read_bytes()
    assert labels_heard(first, NAME, scene()) == {"dog", "speech"}
    dogs = matching(first.messages, type="offset", label="dog")
    preview = "/preview?label=dog&threshold={}"
    assert first.ask(preview.format(1)) == {"events": len(dogs), "dropped": len(dogs), "dropped_right": 0}
    assert first.ask(preview.format(0.01))["dropped"] == 0
    answer = first.send("PATCH", PATH, {"thresholds": {"Dog": 1}, "muted": ["speech"]})
    assert answer["overrides"] == {"thresholds": {"dog": 1}, "muted": ["speech"]}
    assert labels_heard(first, NAME, scene()) == set()
    assert (reasons(first, "speech")[0], len(reasons(first, "dog"))) == ("muted", len(dogs))
    for body, words in (
        ({"thresholds": {"dgo": 0.5}}, "no label 'dgo'"),
        ({"thresholds": {"dog": 2}}, "thresholds.dog"),
        ({"muted": ["smoke_alarm"]}, "never held back"),
        ({"rules": {"smoke_alarm": {"min_level_dbfs": -20}}}, "never held back"),
        ({"enabled": "no"}, "enabled"),
        ({"volume": 11}, "volume"),
        ([], "the body"),
    ):
        assert words in first.send("PATCH", PATH, body, status=400)
    first.send("PATCH", "/streams/shed", {}, status=404)
    first.send("PATCH", PATH, {"enabled": False})
    assert first.ask("/healthz")["states"] == {"paused": 1}
    first.finish(signal.SIGTERM)
    assert (tmp_path / "settings.yaml").read_bytes() == written

    second = listen(settings=SETTINGS)
    assert second.expect(type="status")["state"] == "paused"
    assert second.messages[0]["inputs"][NAME]["thresholds"]["dog"] == 1
    assert second.send("PATCH", PATH, {"enabled": None, "thresholds": {"dog": None}, "muted": None})["overrides"] == {}
    assert labels_heard(second, NAME, scene()) == {"dog", "speech"}
    second.finish(signal.SIGTERM)
    (tmp_path / "db.overrides.json").write_text("{")
    assert "is damaged" in run(tmp_path, "listen", "--config", "settings.yaml", "--port", "0", status=1).stderr


def test_a_threshold_moves_under_an_open_event_and_muting_closes_it(listen, running):
    listener = listen(settings={"streams": {"hall": {"ingest": True, "labels": "speech,dog", "threshold": 0}}})
    hum_into(running(listener.sender("hall")))
    speech, dog = (listener.expect(type="onset", label=label) for label in ("speech", "dog"))
    listener.send("PATCH", "/streams/hall", {"thresholds": {"dog": 1}})
    listener.expect(type="offset", id=dog["id"])
    assert not matching(listener.messages, type="offset", label="speech")
    listener.send("PATCH", "/streams/hall", {"muted": ["speech"]})
    mark = listener.messages.index(listener.expect(type="offset", id=speech["id"]))
    wait_for(lambda: reasons(listener, "speech") == ["muted", None])
    listener.send("PATCH", "/streams/hall", {"muted": []})
    listener.expect(mark, type="onset", label="speech")
    listener.finish(signal.SIGTERM)


def test_rules_hold_back_what_is_faint_at_night_or_beside_talk(listen):
    now = datetime.now(UTC) + timedelta(hours=5)
    hours = [f"{now + timedelta(hours=at):%H:%M}-{now + timedelta(hours=at + 2):%H:%M}" for at in (-1, 2)]
    rules = {
        "near": {"min_level_dbfs": -45},
        "night": {"quiet_hours": hours[0]},
        "day": {"quiet_hours": hours[1]},
        "tv": {"not_while": "speech"},
    }
    streams = {name: {"ingest": True, "rules": {"dog": rule}} for name, rule in rules.items()}
    listener = listen(settings={"labels": "dog", "timezone": "UTC+05:00", "streams": streams})
    demo = sounds.demo()
    dog = demo[round(4.4 * sounds.RATE) : round(6.7 * sounds.RATE)]
    for name, samples, reason in (
        ("near", dog, None),
        ("near", (dog * (100 / np.abs(dog).max())).astype(np.int16), "min_level"),
        ("night", dog, "quiet_hours"),
        ("day", dog, None),
        ("tv", dog, None),
        ("tv", np.r_[demo[: round(4.3 * sounds.RATE)], dog], "not_while"),
    ):
        last_seq = listener.ask("/history?limit=1")["messages"][:1]
        assert labels_heard(listener, name, samples.tobytes()) == (set() if reason else {"dog"})
        new = [
            each for each in listener.ask("/history")["messages"] if not last_seq or each["seq"] > last_seq[0]["seq"]
        ]
        assert {(each["label"], each.get("held_back")) for each in new} == {("dog", reason)}


@pytest.mark.parametrize(
    ("text", "quiet"),
    [("22:00-07:00", [0, 6, 22, 23]), ("7.30 \N{EN DASH} 9; 22 to 23", [8, 22]), ("00:00-24:00", [0, 6, 7, 8, 22, 23])],
)
def test_quiet_hours_as_people_type_them(text, quiet):
    rule = checked(Rule, {"quiet_hours": text}, "test")
    assert [hour for hour in (0, 6, 7, 8, 22, 23) if rule.is_quiet_at(datetime(2027, 1, 1, hour))] == quiet


@pytest.mark.parametrize("text", ["10pm-7am", "22:00", "7-7", "24:30-01:00"])
def test_unclear_quiet_hours_are_refused(text):
    with pytest.raises(SettingsError, match="quiet_hours"):
        checked(Rule, {"quiet_hours": text}, "test")


def test_a_sound_is_taught_from_the_last_seconds_and_kept_without_audio(listen, tmp_path):
    def bell(seed):
        return (in_room(chime(), seed=seed) * 32_767).astype(np.int16).tobytes()

    settings = {**SETTINGS, "streams": {name: {"ingest": True, "timeout": 60} for name in ("hall", "yard")}}
    first = listen(settings=settings)
    body = {"label": "my bell", "seconds": 5}
    assert "hearing nothing" in first.send("POST", "/streams/hall/sounds", body, status=409)
    with first.sender("hall") as sender:
        sender.send(bell(0))
        first.until(lambda: first.metric("audio_seconds_total", stream="hall") == 5)
        assert "trained on" in first.send("POST", "/streams/hall/sounds", {**body, "label": "dog"}, status=400)
        assert first.send("POST", "/streams/hall/sounds", body)["clips"] == 1
        sender.send(bell(1))
        first.expect(type="onset", label="my bell")
    first.finish(signal.SIGTERM)
    assert not list(tmp_path.rglob("*.wav"))

    second = listen(settings=settings)
    assert "my bell" in labels_heard(second, "hall", bell(2))
    assert "my bell" not in labels_heard(second, "yard", bell(2))
    assert second.send("DELETE", "/streams/hall/sounds/my%20bell")["taught"] == {}
    assert "my bell" not in labels_heard(second, "hall", bell(2))


def test_changed_settings_are_loaded_without_losing_audio_or_clients(listen, running, tmp_path):
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    streams = {
        "hall": {"ingest": True, "timeout": 60},
        "yard": {"ingest": True, "timeout": 60},
        "shed": {"ingest": True},
    }
    settings = {**ALWAYS, "streams": streams, "mqtt": {"host": "127.0.0.1", "port": server.port}}
    listener = listen(settings=settings)
    client, hall, yard = map(running, (listener.socket(), listener.sender("hall"), listener.sender("yard")))
    sent = 0

    def rewrite(text, **expected):
        nonlocal sent
        mark = len(listener.messages)
        (tmp_path / "settings.yaml").write_text(text if isinstance(text, str) else yaml.safe_dump(text))
        while not matching(listener.messages[mark:], **expected):
            assert sent < 1000, listener.log
            for sender in (hall, yard):
                sender.send(sounds.noise(0.1).tobytes())
            sent += 1
            time.sleep(0.1)
        return receive(client, **expected)

    home.until("streamsed/available", "online")
    (tmp_path / "broken.onnx").write_text("half a model")
    assert "no label 'dgo'" in rewrite({**settings, "labels": "dgo"}, part="settings")["detail"]
    assert "is damaged" in rewrite({**settings, "model": "broken.onnx"}, part="settings")["detail"]
    assert "names no streams" in rewrite("labels: dog", part="settings")["detail"]
    streams = {"hall": streams["hall"], "yard": {**streams["yard"], "labels": "dog"}, "loft": {"ingest": True}}
    changed = rewrite({**settings, "streams": streams, "clips": {"folder": "clips"}}, type="settings")
    assert set(changed["inputs"]) == {"hall", "yard", "loft"}
    listener.expect(part="settings", detail=None)
    yard.send(sounds.noise(1).tobytes())
    assert receive(client, type="onset", label="dog")["stream"] == "yard"
    assert not matching(listener.messages, type="offset", stream="hall")
    listener.until(lambda: listener.metric("audio_seconds_total", stream="yard") == pytest.approx(sent / 10 + 1))
    assert labels_heard(listener, "loft", sounds.noise(1).tobytes()) == {"speech"}
    listener.expect(type="clip", stream="loft")
    home.until("streamsed/yard/dog", "ON")
    home.until("homeassistant/binary_sensor/streamsed--shed/speech/config", "")
    assert "offline" not in home.payloads("streamsed/available")
    listener.finish(signal.SIGTERM)


def test_home_assistant_gets_each_events_score_levels_and_link_and_a_running_level(listen, running, tmp_path):
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    streams = {"hall": {"ingest": True, "calibration_db": 100, "timeout": 60, **ALWAYS}, "yard": {"ingest": True}}
    listener = listen(settings={"streams": streams, "mqtt": {"host": "127.0.0.1", "port": server.port}})
    home.until("streamsed/available", "online")
    sensor, level, bare = (
        json.loads(home.payloads(f"homeassistant/{each}/config")[0])
        for each in (
            "binary_sensor/streamsed--hall/speech",
            "sensor/streamsed--hall/status",
            "sensor/streamsed--yard/status",
        )
    )
    assert (level["unit_of_measurement"], bare["unit_of_measurement"], "device_class" in bare) == ("dBA", "dBFS", False)
    tone = (3277 * np.sin(np.arange(3 * sounds.RATE) * 2 * np.pi * 1000 / sounds.RATE)).astype(np.int16)
    with listener.sender("hall") as sender:
        sender.send(tone.tobytes())
        home.until(sensor["state_topic"], "ON")
        home.client.publish("homeassistant/status", "online")
        running_level = float(wait_for(lambda: home.payloads(level["state_topic"]))[0])
    offset = listener.expect(type="offset")
    assert (offset["level_unit"], offset["laeq"]) == ("dB(A)", pytest.approx(running_level, abs=0.3))
    assert offset["laeq"] == pytest.approx(offset["level_dbfs"] + 100, abs=0.5)
    topics = [each.topic for each in home.messages if each.payload != b"OFF"]
    assert topics.index(sensor["json_attributes_topic"]) < topics.index(sensor["state_topic"])
    wait_for(lambda: json.loads(home.payloads(sensor["json_attributes_topic"])[-1])["laeq"] == offset["laeq"])
    attributes = json.loads(home.payloads(sensor["json_attributes_topic"])[-1])
    assert attributes["score"] == offset["score"]
    assert attributes["url"] == f"http://127.0.0.1:{listener.port}/?event={offset['id']}"


def test_a_pipe_is_not_opened_twice_for_new_settings(listen, tmp_path):
    stream = {"source": "-", "raw": "s16le:16000:1", "timeout": 60, **ALWAYS}
    listener = listen(settings={"streams": {"pipe": stream}})
    listener.expect(type="hello")
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump({"streams": {"pipe": {**stream, "timeout": 50}}}))
    assert "restart streamsed" in listener.expect(part="settings")["detail"]
    listener.process.stdin.write(sounds.noise(2).tobytes())
    listener.process.stdin.close()
    listener.expect(type="offset")
    listener.finish()
