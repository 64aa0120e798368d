import json
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from streamsed.bundled import MODELS
from streamsed.cli.main import main
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.label_names import as_file_name
from streamsed.teaching import teach as teaching
from tests.detection.feeding import hear
from tests.teaching.sounds import RATE, chime, in_room, ratchet, recordings, save, struck


def run(*arguments):
    return main([str(argument) for argument in arguments])


def clip_counts(path):
    return {each.label: len(each.clips) for each in load_model(path).card.taught}


def test_it_needs_no_torch_and_reports_on_each_clip(chimes, tmp_path):
    program = "import sys; from streamsed.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", program, "teach", "front door", *chimes[:2], "--out", tmp_path / "m.onnx"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| 1.wav | 1.3-2.5" in report
    assert "2 of 2 were found" in " ".join(report.split())


def test_evaluate_and_the_card_know_the_class(mine, tmp_path, capsys):
    save(tmp_path / "hall.wav", in_room(chime(), seed=7))
    (tmp_path / "truth.tsv").write_text("filename\tonset\toffset\tevent_label\nhall.wav\t2\t3.2\tdoorbell\n")
    assert run("evaluate", tmp_path / "truth.tsv", "--audio", tmp_path, "--model", mine, "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["classes"]["doorbell"]["overlap_recall"] == 1
    assert run("models", mine) == 0
    assert "doorbell was taught from 3 clips" in capsys.readouterr().out


def test_teaching_again_adds_classes_and_clips(mine, chimes, tmp_path, caplog):
    out, options = shutil.copy(mine, tmp_path), StreamOptions(["doorbell"])
    assert run("teach", "ratchet", *recordings(tmp_path / "ratchets", ratchet(), 1), "--out", out) == 0
    before, after = (hear(Engine(load_model(path)), in_room(chime()), options=options) for path in (mine, out))
    np.testing.assert_array_equal(after.scores, before.scores)
    new = save(tmp_path / "new.wav", in_room(chime(), seed=8))
    assert run("teach", "Doorbell", new, chimes[0], "--model", out, "--out", out) == 0
    assert "0.wav is passed over" in caplog.text
    assert clip_counts(out) == {"doorbell": 4, "ratchet": 1}
    assert run("teach", "doorbell", new, "--replace", "--out", out) == 0
    assert clip_counts(out) == {"doorbell": 1, "ratchet": 1}


@pytest.fixture(scope="module")
def bad_files(chimes):
    folder = chimes[0].parents[1]
    (folder / "empty").mkdir()
    (folder / "notes.onnx").write_text("not a model")
    save(folder / "silent.wav", np.zeros(RATE))
    save(folder / "room.wav", in_room(np.zeros(1)))
    save(folder / "blip.wav", struck(900, 0.01))
    save(folder / "bat.wav", in_room(struck(30_000, 0.2, 96_000), 0.2, 1, rate=96_000), 96_000)
    return folder


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chimes/0.wav chimes/1.wav", "is no label"),
        ("Dog chimes", "a class that home was trained on"),
        ("onset chimes", "streamsed uses itself"),
        ("bell", "name some recordings of bell"),
        ("bell empty", "holds no recordings"),
        ("bell chimes --not typo.wav", "no such file"),
        ("bell notes.onnx", "not audio"),
        ("bell chimes silent.wav", "silent.wav is silent"),
        ("bell room.wav", "nothing stands out"),
        ("bell blip.wav", "shorter than"),
        ("bat bat.wav", "mostly above the band"),
        ("bell chimes --not chimes/1.wav", "both a clip and under --not"),
        ("bell chimes room.wav", "together, which is the limit"),
        ("bell chimes --out room.wav", "ends in .onnx"),
        ("bell chimes --out notes.onnx", "no ONNX file"),
        ("bell chimes --model home --out mine.onnx", "was taught doorbell, which would be lost"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(arguments, message, bad_files, mine, monkeypatch, capsys):
    monkeypatch.chdir(bad_files)
    monkeypatch.setattr(teaching, "MOST_CLIP_MINUTES", 0.25)
    before = {path: path.stat().st_mtime_ns for path in bad_files.iterdir()}
    assert run("teach", "--out", "new.onnx", *arguments.split())
    assert message in capsys.readouterr().err
    assert {path: path.stat().st_mtime_ns for path in bad_files.iterdir()} == before


@pytest.mark.parametrize("command", [["tune"], ["fuse", "home"]])
def test_other_commands_do_not_write_over_a_taught_class(command, mine, chimes, tmp_path, capsys):
    out, truth = shutil.copy(mine, tmp_path), tmp_path / "truth.tsv"
    truth.write_text("0.wav\t1\t2\tdog\n")
    assert run(*command, "--audio", chimes[0], "--truth", truth, "--out", out) == 2
    assert "was taught doorbell, which would be lost" in capsys.readouterr().err
    assert clip_counts(out) == {"doorbell": 3}


def test_a_tuned_copy_of_a_taught_model_may_be_made_again(mine, chimes, tmp_path):
    out, truth = shutil.copy(mine, tmp_path), tmp_path / "truth.tsv"
    truth.write_text("0.wav\t2\t3.2\tdoorbell\n")
    assert run("tune", "--model", mine, "--audio", chimes[0], "--truth", truth, "--name", "again", "--out", out) == 0
    assert load_model(out).name == "again"
    assert clip_counts(out) == {"doorbell": 3}


def test_a_bundled_model_is_not_overwritten(capsys):
    assert run("teach", "bell", "--out", MODELS / "home.onnx") == 2
    assert "bundled model" in capsys.readouterr().err


def test_teaching_again_keeps_the_models_mode(mine, tmp_path):
    out = Path(shutil.copy(mine, tmp_path))
    out.chmod(0o600)
    before = out.stat().st_mode
    assert run("teach", "ratchet", *recordings(tmp_path / "ratchets", ratchet(), 1), "--out", out) == 0
    assert out.stat().st_mode == before


def test_export_does_not_write_over_a_taught_class(mine, tmp_path, capsys):
    pytest.importorskip("torch")
    assert run("export", tmp_path, "--out", shutil.copy(mine, tmp_path)) == 2
    assert "was taught doorbell, which would be lost" in capsys.readouterr().err


@pytest.mark.parametrize(
    "label",
    [
        "\u0918\u0902\u091f\u0940",  # Hindi
        "\u0e01\u0e23\u0e34\u0e48\u0e07",  # Thai
        "\u0632\u0646\u06af\u200c\u062f\u0631",  # Persian, with a non-joiner
        "cafe\u0301",
    ],
)
def test_a_label_may_have_combining_marks(label):
    composed = unicodedata.normalize("NFC", label)
    assert teaching.check_label(label, load_model().card) == as_file_name(composed) == composed


def test_a_further_class_of_a_network_gives_way_to_a_taught_one():
    card = load_model("home-10s").card
    assert "doorbell" in card.members[0].classes
    assert teaching.check_label("Doorbell", card) == "doorbell"
