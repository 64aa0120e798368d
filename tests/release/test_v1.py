"""What users stored with the release still opens. write_files.py had the release write the files in v1/."""

import csv
import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import streamsed
from streamsed.cli.main import main
from streamsed.detection.model import load_model, save_model
from streamsed.tagging.job import Outcome
from support.service.listener import Listener
from tests.release.inputs import RATE, TAG_ARGUMENTS, make_scene, write_archive, write_bank, write_scene

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def detect(model):
    return streamsed.tag(make_scene(99), sample_rate=RATE, model=model)


def assert_as_released(model, name):
    events, expected = detect(model), EXPECTED["events"][name]
    assert [event.label for event in events] == [each["label"] for each in expected]
    for field in ("onset", "offset", "score"):
        assert [getattr(event, field) for event in events] == pytest.approx(
            [each[field] for each in expected], abs=2e-3
        )


@pytest.mark.parametrize("name", ["taught", "tuned", "fused"])
def test_a_model_gives_the_same_events_also_once_it_is_saved_again(name):
    model = shutil.copy(V1 / f"{name}.onnx", ".")
    assert_as_released(model, name)
    save_model(load_model(model))
    assert_as_released(model, name)


def test_a_taught_class_keeps_its_clips_when_it_is_taught_again():
    model = shutil.copy(V1 / "taught.onnx", ".")
    (before,) = load_model(model).card.taught
    run("teach", "chord", write_scene(Path("more.wav"), 3, ["chord"]), "--out", model)
    (after,) = load_model(model).card.taught
    assert (len(after.clips), after.clips[:3]) == (4, before.clips)
    assert [event.onset for event in detect(model) if event.label == "chord"] == [pytest.approx(5.2, abs=0.4)]


def test_a_checkpoint_exports_the_same_network():
    run("export", V1 / "checkpoint.pt", "--out=exported.onnx")
    assert_as_released("exported.onnx", "exported")


def test_a_run_that_was_stopped_halfway_goes_on(caplog):
    Path("run").mkdir()
    shutil.copy(V1 / "checkpoint.pt", "run")
    run("train", V1 / "recipe.yaml", "--data", write_bank(Path("bank")), "--cache=cache", "--out=run")
    assert "Resuming from step 101 of 200" in caplog.text
    assert json.loads(Path("run/metrics.json").read_text())["evaluation"]["overlap_recall"] > 0.8


def test_a_history_is_served_whole_and_its_numbers_go_on(tmp_path):
    history = {"path": shutil.copy(V1 / "history.sqlite3", "."), "keep_days": 36_500}
    settings = {"model": str(V1 / "tuned.onnx"), "history": history, "streams": {"hall": {"ingest": True}}}
    with Listener(tmp_path, settings=settings) as listener:
        served = json.loads(listener.get("/history").body)["messages"]
        for message, expected in zip(reversed(served), EXPECTED["history"], strict=True):
            assert message.items() >= expected.items()
        listener.push("hall", (32_767 * make_scene(0, ["beep"])).astype("<i2").tobytes())
        assert listener.expect(type="onset")["seq"] > served[0]["seq"]
        listener.finish(signal.SIGTERM)


def test_a_half_finished_tag_is_finished():
    def read_rows(path):
        rows = csv.DictReader(path.read_text().splitlines())
        return [(row["file"], row["label"], row["onset"], row["offset"]) for row in rows]

    expected, noted = read_rows(V1 / "events.csv"), []
    with closing(sqlite3.connect(shutil.copy(V1 / "ledger.sqlite3", ".events.csv.streamsed-resume"))) as ledger, ledger:
        for path, outcome in ledger.execute("SELECT path, outcome FROM outcomes ORDER BY path").fetchall():
            name, events = Path(os.fsdecode(path)).name, Outcome.from_json(outcome).events
            noted += [(name, each.label, f"{each.onset:.3f}", f"{each.offset:.3f}") for each in events]
            here = os.fsencode(Path.cwd() / "in" / name)  # it holds whole paths
            ledger.execute("UPDATE outcomes SET path = ? WHERE path = ?", (here, path))
    assert noted == expected[:21]
    write_archive(Path())
    write_scene(Path("in/last.wav"), 99)
    run("tag", *TAG_ARGUMENTS, "--model", V1 / "tuned.onnx")
    assert read_rows(Path("events.csv")) == expected
