"""Every output follows the classes that are on."""

import json
import unicodedata
from dataclasses import replace
from urllib.parse import quote

import pytest

from streamsed.cli.main import main
from streamsed.detection.model import Model, load_model, save_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import SettingsError
from streamsed.service.assembly import ModelCache, Plan, assemble
from streamsed.service.inputs import inputs_of_settings
from streamsed.service.settings import load_settings
from support.service import sounds
from support.service.listener import matching, receive
from support.service.servers import broker
from tests.altered_models import with_class_off
from tests.service.test_mqtt import Subscriber
from tests.tagging.commands import rows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return with_class_off(tmp_path_factory.mktemp("model") / "no-dog.onnx", "dog")


@pytest.fixture
def assembled(model, tmp_path):
    def of(text, labels_flag=None):
        (path := tmp_path / "settings.yaml").write_text(f"model: {json.dumps(str(model))}\n{text}")
        settings = load_settings(path)

        def with_flags(options):
            return StreamOptions(labels_flag or options.labels, options.threshold, options.thresholds)

        plan = Plan(settings, path, inputs_of_settings(settings, path), RunOptions("cpu"), None, with_flags)
        assembly = assemble(plan, ModelCache())
        return list(assembly.setups.values()), assembly.settings

    return of


def test_listen_shows_a_class_only_where_it_is_on(model, listen, running, tmp_path):
    on = load_model(model).card.on_by_default
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    streams = {"hall": {"ingest": True}, "yard": {"ingest": True, "labels": "dog"}}
    mqtt = {"host": "127.0.0.1", "port": server.port}
    listener = listen(settings={"model": str(model), "threshold": 0, "streams": streams, "mqtt": mqtt})
    with listener.socket("/events?scores=1&stream=hall") as client:
        hello = receive(client)
        listener.push("hall", sounds.noise(1).tobytes())
        assert tuple(receive(client, type="scores")["scores"]) == tuple(hello["inputs"]["hall"]["thresholds"]) == on
    assert hello["classes"] == [*on, "dog"]
    assert {each["label"] for each in matching(listener.messages, type="onset")} == set(on)
    assert len(listener.metrics("events_total")) == len(on) + 1
    assert listener.metrics("events_total", label="dog") == [0]
    home.until("streamsed/available", "online")
    home.until("streamsed/yard/dog", "OFF")
    assert not [each.topic for each in home.messages if "hall/dog" in each.topic]


def test_names_and_labels_work_in_any_script_however_their_marks_were_typed(listen, running, tmp_path):
    labels, names = ["कुत्ता", "น้ำไหล", "caf\u00e9"], ["रसोई", "ห้องน้ำ", "entre\u0301e", "क्\u200dष"]
    home_model = load_model("home")
    card, renamed = home_model.card, dict(zip(home_model.classes, labels, strict=False))

    def relabelled(part):
        return replace(part, classes=tuple(renamed.get(label, label) for label in part.classes))

    decoder = {renamed.get(label, label): settings for label, settings in card.decoder.items()}
    card = replace(relabelled(card), members=tuple(map(relabelled, card.members)), decoder=decoder, off_by_default=())
    save_model(Model(card, home_model.proto, tmp_path / "own.onnx"))
    typed = [unicodedata.normalize("NFD", label) for label in labels]
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    settings = {
        "model": "own.onnx",
        "labels": typed,
        "thresholds": dict.fromkeys(typed, 0),
        "streams": {name: {"ingest": True} for name in names},
        "mqtt": {"host": "127.0.0.1", "port": server.port, "alerts": {typed[-1]: {"hold": 60}}},
    }
    listener = listen(settings=settings)
    for name in names:
        composed = unicodedata.normalize("NFC", name)
        path = f"/events?stream={quote(composed)}&label={quote(','.join(typed))}"
        with listener.socket(path) as client, listener.sender(composed) as sender:
            sender.send(sounds.noise(2).tobytes())
            assert {receive(client, type="onset", stream=name)["label"] for _ in labels} == set(labels)
        assert listener.metric("events_total", stream=name, label=labels[0]) == 1
        home.until(f"streamsed/{name}/{labels[-1]}", "ON")


@pytest.mark.parametrize("flags", [[], ["--labels=dog,cat"]])
def test_tag_shows_the_classes_that_are_on(model, flags, speech_file, tmp_path, capsys, monkeypatch):
    plot, drawn = pytest.importorskip("streamsed.tagging.plot"), []
    monkeypatch.setattr(plot, "draw_plot", lambda *arguments: drawn.extend(arguments[-1]))
    on = {"dog", "cat"} if flags else set(load_model(model).card.on_by_default)
    outputs = f"--scores={tmp_path / 'out'}", f"--plot={tmp_path / 'out'}", "--format=csv"
    assert main(["tag", str(speech_file), f"--model={model}", "--threshold=0", *outputs, *flags]) == 0
    assert {row["label"] for row in rows(capsys.readouterr().out)} == set(drawn) == on
    assert set(rows((tmp_path / "out/speech.tsv").read_text(), "\t")[0]) == {"onset", "offset", *on}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("thresholds: {dog: 0.5}", ": thresholds: dog is off"),
        ("clips: {folder: clips, labels: dog}", "clips.labels: dog is off"),
        ("labels: speech\nmqtt: {host: broker, alerts: {cat: {hold: 1}}}", "mqtt.alerts: cat is off"),
        ("    thresholds: {dog: 0.5}", "streams.hall.thresholds: dog is off"),
        ("thresholds: {cat: 0.5, Cat: 0.6}", "comes twice"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(assembled, text, words):
    with pytest.raises(SettingsError, match=words):
        assembled(f"streams:\n  hall:\n    ingest: true\n{text}\n")


def test_shared_settings_reach_the_streams_that_have_the_label_however_it_is_spelt(assembled):
    text = """
streams:
  hall: {ingest: true}
  yard: {ingest: true, labels: [DOG, Glass break]}
thresholds: {Dog: 0.25}
clips: {folder: clips, labels: Dog}
mqtt: {host: broker, alerts: {Dog: {hold: 1}}}
"""
    (hall, yard), settings = assembled(text)
    assert "dog" not in hall.labels
    assert (set(yard.labels), yard.thresholds["dog"]) == ({"dog", "glass_break"}, 0.25)
    assert (settings.clips.labels, list(settings.mqtt.alerts)) == (("dog",), ["dog"])
    assert [stream.labels for stream in assembled(text, ["cat"])[0]] == [("cat",), ("cat",)]
