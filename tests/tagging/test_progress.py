import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from streamsed.recordings import progress as module
from streamsed.recordings.inputs import Recording


@pytest.mark.parametrize("on_terminal", [False, True])
def test_the_time_left_follows_the_bytes_that_are_still_to_be_read(on_terminal, monkeypatch, caplog, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    caplog.set_level("INFO", "streamsed")
    progress = module.Progress(files=3, size=1400)
    progress.pass_over(Recording(Path("resumed.wav"), "resumed.wav", 1000))
    progress.finish(2, [Recording(Path("short.wav"), "short.wav", 60)])
    clock.monotonic = lambda: 30.0
    progress.advance(3, 40)
    shown = capsys.readouterr().err if on_terminal else caplog.text
    progress.hide()
    assert "25%, 2 of 3 files, 0:01:30 left" in shown
