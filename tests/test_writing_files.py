"""Rewriting a file, two commands on one file, and a signal in the middle."""

import os
import signal
import subprocess
import sys

import pytest

from streamsed.atomic import claimed, written_whole
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli import models
from streamsed.cli.main import main
from streamsed.errors import DataError
from streamsed.signals import STOP_SIGNALS

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@needs_posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_rewritten_file_keeps_its_mode_and_is_never_more_open(tmp_path, mode):
    (path := tmp_path / "file").write_text("old")
    path.chmod(mode)
    with written_whole(path) as partial:
        partial.write_text("new")
        assert partial.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can give a file away")
def test_a_file_that_root_rewrites_keeps_its_owner(tmp_path):
    (path := tmp_path / "file").write_text("old")
    try:
        os.chown(path, 1234, 5678)
    except OSError:
        pytest.skip("this namespace has no other users")
    with written_whole(path) as partial:
        partial.write_text("new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@needs_posix
def test_a_claim_holds_through_a_link_and_leaves_nothing(tmp_path):
    (tmp_path / "link").symlink_to("file")
    with claimed(tmp_path / "file"), pytest.raises(DataError, match="another command"), claimed(tmp_path / "link"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["link"]


def test_the_claim_of_a_killed_command_is_void(tmp_path):
    program = "import os, pathlib, streamsed.atomic as a\nwith a.claimed(pathlib.Path('file')): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    with claimed(tmp_path / "file"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("teach bell {demo} --out m.onnx", "m.onnx"),
        ("tune --audio {demo} --labels dog --out m.onnx", "m.onnx"),
        ("fuse home --truth t.tsv --audio {demo} --out m.onnx", "m.onnx"),
        ("export run --out m.onnx", "m.onnx"),
        ("train home --data bank --out run", "run/model.onnx"),
        ("record {demo} --seconds 1 --out a.wav", "a.wav"),
        ("tag {demo} --report r.csv", "r.csv"),
    ],
)
def test_a_file_that_another_command_is_writing_is_refused(command, out, tmp_path, monkeypatch, capsys):
    if command.startswith("train"):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    with claimed(tmp_path / out):
        assert main([word.format(demo=DEMO_RECORDING) for word in command.split()]) == 1
    assert "another command is writing" in capsys.readouterr().err
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_leaves_no_half_written_file_in_any_command(number, tmp_path, monkeypatch):
    def run(_):
        with claimed(tmp_path / "file"), written_whole(tmp_path / "file") as partial:
            partial.write_text("half")
            signal.raise_signal(number)

    monkeypatch.setattr(models, "run", run)
    assert main(["models"]) == 128 + number
    assert not list(tmp_path.iterdir())


def test_a_second_signal_does_not_cut_the_clearing_up_short(monkeypatch):
    cleared = []

    def run(_):
        try:
            signal.raise_signal(STOP_SIGNALS[-1])
        finally:
            signal.raise_signal(STOP_SIGNALS[-1])
            cleared.append(True)

    monkeypatch.setattr(models, "run", run)
    main(["models"])
    assert cleared


def test_corrections_are_not_lost_to_another_command(tmp_path, capsys):
    mine, labels = str(tmp_path / "mine.onnx"), str(DEMO_RECORDING.with_suffix(".tsv"))
    assert main(["teach", "dog", "--not", str(DEMO_RECORDING), "--out", mine]) == 0
    given = ["--truth", labels, "--audio", str(DEMO_RECORDING.parent)]
    assert main(["tune", *given, "--out", mine]) == 2
    assert "has corrections of dog" in capsys.readouterr().err
    assert main(["fuse", mine, "home-10s", *given, "--out", str(tmp_path / "fused.onnx")]) == 1
    assert "has corrections, which cannot be fused" in capsys.readouterr().err
