"""`streamsed fuse` with the bundled models."""

import contextlib
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import streamsed
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.detection.card_text import card_text
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model, save_model
from streamsed.detection.options import RunOptions
from tests.detection.feeding import RATE, demo, hear

HOP = ["--hop", "5"]
METRICS = ["segment_er", "segment_f1", "detections", "collar_f1", "psds1"]


def data(scenes):
    return ["--truth", str(scenes / "truth.tsv"), "--audio", str(scenes / "audio"), *HOP]


def changed(path, member=None, **fields):
    """A copy of home-10s."""
    model = load_model("home-10s")
    members = (replace(model.card.members[0], **member or {}),)
    save_model(replace(model, card=replace(model.card, name=path.stem, members=members, **fields), path=path))
    return path


def row(report, name):
    return next(line.split() for line in report.splitlines() if line.split()[:1] == [name])


@pytest.fixture(scope="module")
def pair(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("fused") / "pair.onnx"
    with contextlib.redirect_stdout(io.StringIO()) as report:
        assert main(["fuse", "home", "home-10s", *data(scenes), "--out", str(path), "--description", "Two."]) == 0
    return path, report.getvalue()


def assert_measures_as_fitted(path, printed, scenes, evaluated):
    measured, card = evaluated(*data(scenes)[1:], "--model", path), load_model(path).card
    assert measured["detections"] > 0
    assert [measured[key] for key in METRICS] == pytest.approx([card.evaluation[key] for key in METRICS], abs=1e-4)
    assert printed[-2:] == [f"{measured[key]:.3f}" for key in METRICS[:2]]


def test_the_file_measures_as_printed(pair, scenes, evaluated):
    path, report = pair
    assert_measures_as_fitted(path, row(report, "fused"), scenes, evaluated)
    onnx.checker.check_model(path)
    model, home, windowed = map(load_model, (path, "home", "home-10s"))
    assert (model.name, model.card.description) == ("pair", "Two.")
    assert home.card.licence in model.card.licence
    assert model.card.off_by_default == tuple(dict.fromkeys(home.card.off_by_default + windowed.card.off_by_default))
    assert {each.name[:2] for each in model.proto.graph.initializer if "/training/" in each.name} == {"0/"}
    assert "2 networks" in card_text(model.card)
    assert "siren" in next(line for line in report.splitlines() if "not fitted" in line)


def test_it_is_quiet_in_silence_and_the_same_in_any_chunks(pair):
    engine = Engine(load_model(pair[0]), RunOptions("cpu", hop_seconds=3))
    assert hear(engine, np.zeros(12 * RATE, np.float32)).events == []
    np.testing.assert_allclose(
        hear(engine, demo(), range(0, 13 * RATE, 7001)).scores, hear(engine, demo()).scores, atol=1e-4
    )


def test_one_model_gets_just_its_thresholds_and_needs_no_torch(pair, scenes, tmp_path, evaluated):
    program = "import sys; sys.modules['torch'] = None; from streamsed.cli.main import main; sys.exit(main())"
    out = tmp_path / "one.onnx"
    arguments = [sys.executable, "-c", program, "fuse", "home", *data(scenes), "--out", out]
    report = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    assert_measures_as_fitted(out, row(report, "home"), scenes, evaluated)
    assert row(report, "home")[-2:] == row(pair[1], "home")[-2:]
    one, home = load_model(out).card, load_model("home").card
    assert one.members == home.members
    assert one.decoder["siren"].threshold == home.decoder["siren"].threshold


def test_a_fused_model_fuses_with_one_of_other_classes(pair, scenes, tmp_path, command, evaluated):
    card = load_model("home-10s").card
    classes = tuple({"dog": "bark", "cat": "Cat"}.get(label, label) for label in card.classes)
    decoder = dict(zip(classes, card.decoder.values(), strict=True))
    other = changed(tmp_path / "other.onnx", {"classes": classes}, classes=classes, decoder=decoder, licence="Own.")
    out = tmp_path / "three.onnx"
    done = command("fuse", pair[0], other, *data(scenes), "--out", out, "--hold-out", 0.5, "--objective", "f1")
    assert "From pair alone: dog" in done.out
    assert "From other alone: bark." in done.out
    lines = (scenes / "truth.tsv").read_text().splitlines()
    (tmp_path / "held.tsv").write_text("\n".join(line for line in lines if line[0] not in "02"))
    measured = evaluated(tmp_path / "held.tsv", *data(scenes)[2:], "--model", out)
    assert row(done.out, "fused")[-2:] == [f"{measured[key]:.3f}" for key in METRICS[:2]]
    assert "[other] Own." in load_model(out).card.licence


def test_refusals(scenes, tmp_path, command):
    front_end = replace(load_model("home-10s").card.members[0].front_end, sample_rate=32_000)
    fast, out = changed(tmp_path / "fast.onnx", {"front_end": front_end}), tmp_path / "out.onnx"
    before = fast.read_bytes()
    for arguments, words in [
        (["home", "home"], "given twice"),
        ([fast, "--out", fast], "also an input"),
        (["home", "--out", scenes / "truth.tsv"], "ends in .onnx"),
        (["home", "--out", fast / "below.onnx"], "cannot be written"),
        (["home", "--hold-out", 30], "between 0 and 1"),
        (["home", "--hold-out", 0.1], "0 recordings held out"),
        (["home", "--labels", "siren"], "no true event of siren"),
    ]:
        done = command("fuse", *data(scenes), "--out", out, *arguments)
        assert done.status != 0
        assert words in done.error
    assert (list(tmp_path.iterdir()), fast.read_bytes()) == ([fast], before)


def test_models_of_different_sample_rates_are_fused(scenes, tmp_path, command):
    front_end = load_model("home-10s").card.members[0].front_end
    sizes = {name: 2 * getattr(front_end, name) for name in ("sample_rate", "fft_size", "window_size", "hop_size")}
    fast, out = changed(tmp_path / "fast.onnx", {"front_end": replace(front_end, **sizes)}), tmp_path / "out.onnx"
    assert command("fuse", *data(scenes), "--out", out, "home", fast).status == 0
    assert "speech" in {event.label for event in streamsed.tag(DEMO_RECORDING, model=out)}
