import hashlib
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import streamsed
from streamsed.bundled import DEMO_RECORDING, MODELS
from streamsed.cli.main import main
from streamsed.detection import session
from streamsed.detection.card_text import card_text
from streamsed.detection.model import CARD_KEY, bundled_models, load_model
from tests.detection.feeding import RATE, demo


def closed(detector, samples):
    return [event for event in detector.feed(samples) + detector.flush() if event.offset is not None]


def test_the_detector_gives_what_tag_gives():
    def rows(events):
        return sorted((event.onset, event.offset, event.label, round(event.score, 2)) for event in events)

    samples = (demo() * 32768).round().astype(np.int16)
    assert rows(closed(streamsed.Detector(sample_rate=RATE), samples)) == rows(streamsed.tag(DEMO_RECORDING)) != []


def test_a_windowed_model_slides_by_half_a_window_on_files_and_by_a_second_live(capsys):
    def spans(events):
        return sorted((event.label, event.onset, event.offset) for event in events)

    short, long = (spans(streamsed.tag(DEMO_RECORDING, model="home-10s", hop_seconds=hop)) for hop in (1, 5))
    assert short != long
    assert spans(closed(streamsed.Detector(RATE, "home-10s"), demo())) == short
    assert spans(streamsed.tag(DEMO_RECORDING, model="home-10s")) == long
    assert main(["tag", str(DEMO_RECORDING), "--model=home-10s", "--format=jsonl"]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert sorted(row["offset"] for row in rows) == pytest.approx(sorted(offset for *_, offset in long))


def test_the_clock_goes_on_after_a_flush():
    detector = streamsed.Detector(RATE, labels=["Speech"])
    (first,), (second,) = (closed(detector, demo()[: 5 * RATE]) for _ in range(2))
    assert second.onset == pytest.approx(first.onset + 5)


def test_a_long_array_gives_the_events_of_its_pieces():
    events = closed(streamsed.Detector(RATE, labels=["speech"]), np.tile(demo(), 6))
    assert sum(event.offset - event.onset > 2 for event in events) == 6


def test_a_low_threshold_finds_nothing_in_silence():
    assert closed(streamsed.Detector(RATE, threshold=0.3), np.zeros(5 * RATE)) == []


def test_thresholds_apply_to_all_classes_or_to_one():
    assert closed(streamsed.Detector(RATE, threshold=1), demo()) == []
    labels = {event.label for event in closed(streamsed.Detector(RATE, threshold={"speech": 1}), demo())}
    assert labels
    assert "speech" not in labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["dgo"]}, "did you mean dog"),
        ({"labels": []}, "no label was chosen"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"model": "hom"}, "no model hom: .* home"),
        ({"model": "home-10s", "hop_seconds": 11}, "hop must be from 0.04 to 10 s"),
        ({"provider": "tpu"}, "auto, cpu, cuda"),
        ({"threads": 0}, "1 or more"),
        ({"sample_rate": 16}, "sample rate must be from"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(streamsed.StreamsedError, match=message):
        streamsed.Detector(**{"sample_rate": RATE} | options)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((2, 16_000)), r"\(n, channels\)"),
        (np.zeros(100, np.uint8), "float, int16 or int32"),
        (b"\0\0\0\0", "must be an array"),
        (np.zeros((100, 2)), "had 1 channels and now has 2"),
    ],
)
def test_bad_samples_are_refused_and_nothing_is_lost(samples, message):
    detector = streamsed.Detector(RATE)
    detector.feed(demo()[:8000])
    with pytest.raises(streamsed.StreamsedError, match=message):
        detector.feed(samples)
    expected = closed(streamsed.Detector(RATE), demo())
    assert [event.onset for event in closed(detector, demo()[8000:])] == [event.onset for event in expected]


def test_cuda_without_its_build_fails_with_the_cause(monkeypatch):
    monkeypatch.setattr(session, "has_cuda_build", lambda: False)
    with pytest.raises(streamsed.StreamsedError, match=r"no CUDA provider.*\[gpu\]"):
        streamsed.Detector(RATE, provider="cuda")


@pytest.mark.skipif(not session.has_cuda_build(), reason="onnxruntime-gpu is not installed")
def test_cuda_gives_the_events_of_the_cpu():
    for name in bundled_models():
        on_cuda, on_cpu = (closed(streamsed.Detector(RATE, name, provider=each), demo()) for each in ("cuda", "cpu"))
        assert [(e.label, e.onset, e.offset) for e in on_cuda] == [(e.label, e.onset, e.offset) for e in on_cpu]


def newer(data):
    proto = onnx.load_from_string(data)
    (note,) = (each for each in proto.metadata_props if each.key == CARD_KEY)
    note.value = json.dumps({"format": 99})
    return proto.SerializeToString()


def foreign(data):
    proto = onnx.load_from_string(data)
    proto.ClearField("metadata_props")
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: b"no model", "damaged"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:1_000_000] + b"\xff" * 4 + data[1_000_004:], "damaged"),
        (newer, "format 99, from a newer streamsed"),
        (foreign, "without a streamsed card"),
    ],
)
def test_a_bad_model_file_is_refused_by_name(tmp_path, spoil, message):
    (path := tmp_path / "mine.onnx").write_bytes(spoil((MODELS / "home.onnx").read_bytes()))
    with pytest.raises(streamsed.StreamsedError, match=f"mine.onnx .*{message}"):
        load_model(path)


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_model_is_valid_onnx_with_a_current_card(name, capsys):
    onnx.checker.check_model(MODELS / f"{name}.onnx", full_check=True)
    assert main(["models", name]) == 0
    card = capsys.readouterr().out
    assert "50 to 7800 Hz" in card
    assert "Non-commercial" in card
    assert card == (MODELS / f"{name}.md").read_text(encoding="utf-8") == card_text(load_model(name).card) + "\n"


def test_detection_imports_nothing_slow():
    program = "import streamsed, sys; streamsed.Detector(16000).feed([0.0] * 9000); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in modules
    assert not {"torch", "scipy", "onnx", "av", "pydantic", "rich"} & set(modules)


@pytest.mark.parametrize("name", ["home", "home-10s", "home-fused"])
def test_one_changed_byte_anywhere_in_a_model_file_is_found(tmp_path, name):
    data, path = (MODELS / f"{name}.onnx").read_bytes(), tmp_path / "mine.onnx"
    places = [data.rindex(text) + len(text) for text in (b'"threshold": 0.', b'"format": ', b"Gem")]
    for place in [*places, *np.linspace(0, len(data) - 1, 12).astype(int)]:
        path.write_bytes(data[:place] + bytes([data[place] ^ 3]) + data[place + 1 :])
        with pytest.raises(streamsed.StreamsedError, match="damaged"):
            load_model(path)


def test_a_model_of_format_1_opens_whole(tmp_path):
    """Its checksum is of the weights alone."""
    home, proto = load_model("home"), onnx.load(MODELS / "home.onnx")
    card = json.loads(next(each.value for each in proto.metadata_props if each.key == CARD_KEY)) | {"format": 1}
    checksum = hashlib.sha256(b"".join(each.raw_data for each in proto.graph.initializer)).hexdigest()
    onnx.helper.set_model_props(proto, {CARD_KEY: json.dumps(card), "streamsed.sha256": checksum})
    onnx.save(proto, tmp_path / "old.onnx")
    assert load_model(tmp_path / "old.onnx").card == replace(home.card, format=1)
    assert streamsed.tag(demo(), sample_rate=RATE, model=tmp_path / "old.onnx") == streamsed.tag(
        demo(), sample_rate=RATE
    )


def test_ragged_samples_are_refused():
    with pytest.raises(streamsed.StreamsedError, match="ragged"):
        streamsed.Detector(RATE).feed([[0.0, 0.0], [0.0]])


def test_a_long_error_keeps_its_cause_which_comes_last():
    assert session.one_line(RuntimeError("onnxruntime::CudaCall<...>\n" * 99 + "no driver")).endswith("> no driver")
