"""The settings file, URLs and raw formats, as people write them."""

import os
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.audio.pcm import PcmDecoder, PcmFormat
from streamsed.audio.urls import SecretUrl
from streamsed.detection.model import load_model, save_model
from streamsed.errors import SettingsError
from streamsed.service.inputs import inputs_of_flags, inputs_of_settings
from streamsed.service.settings import load_settings
from support.service.listener import run
from support.service.servers import REPOSITORY

HALL = "streams:\n  hall:\n    ingest: true\n"


def loaded(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "settings.yaml").write_text(text, encoding)
    inputs_of_settings(settings := load_settings(path), path)
    return settings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HALL + "    gain: 3\n", "streams.hall.gain: no such setting"),
        (HALL + "    thresholds: {dog: 60}\n", "streams.hall.thresholds.dog: "),
        (HALL + "    raw: mp3\n", "streams.hall.raw: write a raw format"),
        (HALL + "    source: rtsp://hush:hush@cam/\n", "streams.hall: give exactly one of"),
        (HALL + "  hall: rtsp://hush:hush@cam/\n", "line 4 is not valid YAML: the key `hall` comes twice"),
        (HALL + "    password: ${NOT_SET_ANYWHERE}\n", "streams.hall.password: the environment variable NOT_SET"),
        (HALL + "    password: *hush\n", "line 4"),
        (HALL + "    password: 'hush\n", "not valid YAML"),
        (HALL + "\tpassword: hush\n", "indent with spaces"),
        (HALL + "mqtt:\n  host: mqtt://hush:hush@broker\n", "mqtt.host: give the broker's name"),
        (HALL + "mqtt:\n  host: broker\n  prefix: my sounds\n", "mqtt.prefix: write it as in"),
        ("streams:\n  hall:\n    device: rtsp://hush:hush@cam/\n", "streams.hall.device: a URL is no microphone"),
        (HALL + "server:\n  public_urls: home.example\n", "server.public_urls.0: write it as a browser"),
        ("streams:\n  hall:\n    source:rtsp://hush:hush@cam/\n", "streams.hall: the URL must begin"),
        ("streams:\n  hall: rtsp://hush:hush/1@cam/\n", "streams.hall: .*%2F"),
        ("streams:\nhall: rtsp://hush:hush@cam/\n", "streams: name at least one"),
        (HALL + "  password: hush\n", "streams: `password` belongs to a stream"),
        ("version: 2\n", "version: "),
    ],
)
def test_the_key_at_fault_is_named_and_no_secret(tmp_path, text, words):
    with pytest.raises(SettingsError, match=words) as raised:
        loaded(tmp_path, text)
    assert "hush" not in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_typed(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("SECRET", "a: #b ${C}")
    text = """
streams:
  no: {device: 0, labels: "dog, cat"}
  101: {source: "rtsp://cam/", password: 0123}
  küche: {source: "rtsp://cam/", password: "${SECRET}$${D}"}
server:
  port: ${UNSET_PORT:-9000}
clips:
"""
    read = loaded(tmp_path, text, encoding)
    assert (read.streams["no"].device, read.streams["no"].labels) == ("0", ("dog", "cat"))
    assert read.streams["101"].password.get_secret_value() == "0123"
    assert read.streams["küche"].password.get_secret_value() == "a: #b ${C}${D}"
    assert (read.server.port, read.clips) == (9000, None)


@pytest.mark.parametrize(
    "path",
    sorted(REPOSITORY.glob("configs/*.yaml")) + sorted(REPOSITORY.glob("deploy/**/streamsed.yaml")),
    ids=os.path.basename,
)
def test_the_examples_pass_the_check(tmp_path, tmp_path_factory, path, plus):
    models = tmp_path_factory.mktemp("models")
    model, lacking = load_model(plus), {"bark": "scream", "ding_dong": "phone_ring"}
    home, tagger = model.card.members
    tagger = replace(tagger, classes=tuple(lacking.get(label, label) for label in tagger.classes))
    decoder = {lacking.get(label, label): own for label, own in model.card.decoder.items()}
    card = replace(model.card, classes=tuple(decoder), decoder=decoder, members=(home, tagger))
    save_model(replace(model, card=card, path=models / "home-plus.onnx"))
    secrets = dict.fromkeys(["CAMERA_PASSWORD", "MQTT_PASSWORD", "STREAMSED_TOKEN", "SITE"], "example")
    done = run(tmp_path, "listen", "--config", path, "--check", env=secrets | {"STREAMSED_MODELS": str(models)})
    assert "valid" in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HALL + "    labels: [dgo]\n", "streams.hall.labels: there is no label 'dgo'"),
        (HALL + "model: nope\n", ": model: "),
    ],
)
def test_the_check_asks_the_model_too(tmp_path, text, words):
    loaded(tmp_path, text)
    assert words in run(tmp_path, "listen", "--config", "settings.yaml", "--check", status=1).stderr


def test_unnamed_sources_take_their_host_or_stem(speech_file):
    sources = ["rtsp://cam:1/a?x=1", "rtsp://u:p=q@cam/b", "cam-3=rtsp://cam/c", "rtsp://cam/d", str(speech_file), "-"]
    names = [each.name for each in inputs_of_flags(["0", "1"], sources, None)]
    assert names == ["mic", "mic-2", "cam", "cam-2", "cam-3", "cam-4", "speech", "stdin"]


@settings(derandomize=True, max_examples=300)
@given(st.text("a1#@%/?:[] é", min_size=1, max_size=8))
def test_a_password_works_or_is_refused_and_never_shows(password):
    try:
        url = SecretUrl.parse(f"rtsp://admin:{password}@cam.example:554/live?key=1", ("rtsp",), None, None)
    except SettingsError as error:
        assert set(password) & set("/?")
        assert "%2F" in str(error)  # noqa: PT017
    else:
        assert str(url) == "rtsp://cam.example:554"
        assert (
            "%" in password or url.revealed() == f"rtsp://admin:{quote(password, safe=':')}@cam.example:554/live?key=1"
        )


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("u8", "c0 00"),
        ("s16le", "0040 0080"),
        ("s16be", "4000 8000"),
        ("s24le", "000040 000080"),
        ("s32le", "00000040 00000080"),
        ("f32le", "0000003f 000080bf"),
    ],
)
def test_raw_samples_may_arrive_byte_by_byte(encoding, data):
    decoder = PcmDecoder(PcmFormat.parse(f"{encoding}:8000:2"))
    blocks = [decoder.decode(bytes([byte])) for byte in bytes.fromhex(data)]
    assert np.concatenate([block.samples for block in blocks]).tolist() == [[0.5, -1]]
