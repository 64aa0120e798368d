"""Crashes, hangs, interruptions and resuming."""

import os
import signal

import numpy as np
import psutil
import pytest

from streamsed.tagging.archive import BATCH_FILES
from tests.audio_files.forms import write_wav
from tests.tagging.commands import (
    demo_samples,
    finish,
    held_open,
    needs_pipes,
    rows,
    start_tag,
    tag,
    wait_for,
    workers_of,
)


@pytest.fixture
def folder(tmp_path):
    for name in "a.wav", "c.wav":
        write_wav(tmp_path / "in" / name, demo_samples())
    return tmp_path


def statuses(folder):
    return {row["file"]: (row["status"], row["detail"]) for row in rows((folder / "report.csv").read_text())}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_pipes
def test_a_hang_costs_one_file(folder):
    os.mkfifo(folder / "in/b.wav")
    tag("in/a.wav", "in/b.wav", "in/c.wav", "--timeout=2", "--report=report.csv", cwd=folder, status=1)
    report = statuses(folder)
    assert report["a.wav"] == report["c.wav"] == ("ok", "")
    assert "hung for 2 s" in report["b.wav"][1]


@needs_pipes
def test_a_crash_costs_one_file(folder):
    os.mkfifo(folder / "in/b.wav")
    process = start_tag("in/a.wav", "in/b.wav", "in/c.wav", "--jobs=1", "--report=report.csv", cwd=folder)
    for _ in "in its batch", "alone":
        with held_open(folder / "in/b.wav"):
            (worker,) = workers_of(process)
            worker.kill()
            worker.wait()
    finish(process, status=1)
    report = statuses(folder)
    assert report["a.wav"] == report["c.wav"] == ("ok", "")
    assert "crashed" in report["b.wav"][1]


@needs_pipes
@pytest.mark.parametrize(
    ("signal_name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9)]
)
def test_an_interrupted_run_leaves_no_table_and_resumes(signal_name, status, tmp_path):
    for number in range(BATCH_FILES):
        write_wav(tmp_path / f"in/{number:02}.wav", demo_samples()[16_000:24_000])
    stuck = tmp_path / "in/stuck.wav"
    os.mkfifo(stuck)
    arguments = "in/??.wav", stuck, "--jobs=1", "--output=events.csv", "--threshold=0"
    process = start_tag(*arguments, cwd=tmp_path)
    with held_open(stuck):
        workers = workers_of(process)
        saved = tmp_path / ".events.csv.streamsed-resume-wal"
        wait_for(lambda: b"63.wav" in saved.read_bytes())
        process.send_signal(getattr(signal, signal_name))
        process.wait()
        # A parent that is killed cannot stop its worker, which ends by itself once it has nothing left to read.
        assert list(map(is_alive, workers)) == [signal_name == "SIGKILL"]
    wait_for(lambda: not any(map(is_alive, workers)))
    finish(process, status)
    assert not (tmp_path / "events.csv").exists()

    stuck.unlink()
    write_wav(stuck, demo_samples())
    assert f"{BATCH_FILES} unchanged since the last run" in tag(*arguments, cwd=tmp_path).stderr
    assert len({row["file"] for row in rows((tmp_path / "events.csv").read_text())}) == BATCH_FILES + 1


def test_a_file_is_skipped_only_while_it_the_model_the_settings_and_its_outputs_are_unchanged(folder):
    def unchanged(*flags):
        summary = tag("in", "--output=events.tsv", "--scores=scores", "--jobs=1", *flags, cwd=folder).stderr
        return [number for number in (1, 2) if f"{number} unchanged" in summary]

    assert unchanged() == []
    table = (folder / "events.tsv").read_bytes()
    assert unchanged() == [2]
    assert (folder / "events.tsv").read_bytes() == table

    (folder / "scores/a.tsv").unlink()
    assert unchanged() == [1]
    assert (folder / "scores/a.tsv").exists()

    write_wav(folder / "in/c.wav", np.zeros_like(demo_samples()))
    assert unchanged() == [1]
    assert {row["filename"] for row in rows((folder / "events.tsv").read_text(), "\t")} == {"a.wav"}

    assert unchanged("--threshold=0.9") == []
    assert unchanged("--threshold=0.9", "--model=home-10s") == []
