"""What every command does with a URL in the wrong place, a closed pipe and too little memory."""

import errno
import os
import sys
from io import FileIO

import numpy as np
import pytest

from streamsed.audio import local
from streamsed.cli import models
from streamsed.cli.main import main
from tests.audio_files.forms import write_wav


@pytest.mark.parametrize("url", ["rtsp://me:hush@127.0.0.1/a.wav", "http://127.0.0.1/?key=hush", "me:hush@127.0.0.1/a"])
@pytest.mark.parametrize(
    "command",
    [
        "tune --audio {} --labels dog --out m.onnx",
        "tune --audio={} --labels dog --out m.onnx",
        "teach bell {} --out m.onnx",
        "teach {} --out m.onnx",
        "fuse {} --truth t.tsv --audio a --out m.onnx",
        "evaluate {} --events e.tsv",
        "evaluate t.tsv --scores {}",
        "train {} --out run",
        "export {} --out m.onnx",
        "compare {}",
        "models {}",
        "tag a.wav --scores {}",
        "tag a.wav --jobs {}",
        "listen --config {}",
        "listen --device {}",
        "record mic --seconds 1 --out {}",
        "record mic {} --seconds 1 --out a.wav",
        "{}",
    ],
)
def test_a_url_in_the_wrong_place_is_refused_unseen(command, url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stopped:
        sys.exit(main(command.format(url).split()))
    said = "".join(capsys.readouterr())
    assert stopped.value.code == 2
    assert "URL" in said
    assert "hush" not in said
    assert not list(tmp_path.iterdir())


def fail_with(error, monkeypatch):
    def run(_):
        raise error

    monkeypatch.setattr(models, "run", run)
    return main(["models"])


def test_too_little_memory_gets_one_line(monkeypatch, capsys):
    assert fail_with(MemoryError(), monkeypatch) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "not enough memory" in line


def test_windows_error_for_a_closed_pipe_is_silent_on_a_pipe_alone(monkeypatch, capsys, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    for target, said in (writing, ""), (tmp_path / "file", "streamsed: [Errno 22] Invalid argument\n"):
        with open(target, "w") as stdout, monkeypatch.context() as patch:  # noqa: PTH123
            patch.setattr(sys, "stdout", stdout)
            assert fail_with(OSError(errno.EINVAL, "Invalid argument"), patch) == 1
        assert capsys.readouterr().err == said


def test_a_pipe_that_claims_to_be_seekable_is_read_in_order(monkeypatch, tmp_path):
    class WindowsPipe(FileIO):
        def seekable(self):
            return True

        def seek(self, *_):
            pytest.fail("on Windows this would go nowhere, and raise nothing")

    reading, writing = os.pipe()
    with FileIO(writing, "w") as sender:
        sender.write(write_wav(tmp_path / "short.wav", np.zeros(1000)).read_bytes())
    with FileIO(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(local, "FileIO", WindowsPipe)
        assert list(local.PipeSource(None, None).blocks())


def test_a_label_that_the_output_cannot_spell_is_escaped(monkeypatch, tmp_path):
    monkeypatch.setattr(models, "run", lambda _: print("\u0918") or 0)
    with (tmp_path / "out").open("w", encoding="cp1252") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        assert main(["models"]) == 0
    assert (tmp_path / "out").read_text() == "\\u0918\n"
