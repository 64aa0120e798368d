"""Running `tag` again loses neither rows nor files."""

import hashlib
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamsed.cli.main import main
from streamsed.recordings.inputs import NOTES_FOLDER
from streamsed.tagging import run
from streamsed.tagging.executors import InProcess
from tests.audio_files.forms import write_wav
from tests.tagging.commands import demo_samples, rows

NAMES = ["a/1.wav", "b/2.wav", "c/3.wav"]


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run.Run, "_executor", lambda self, *_: InProcess(self._job, self._engine))
    for number, name in enumerate(NAMES):
        write_wav(tmp_path / "in" / name, demo_samples()[: 16_000 + number])


def tag(command, status=0):
    assert main(["tag", "--provider=cpu", "--labels=speech", "--threshold=0", *command.split()]) == status


def listed():
    return [row["file"] for row in rows(Path("e.csv").read_text())]


@pytest.mark.parametrize("format", ["table", "csv", "tsv", "jsonl", "raven"])
@pytest.mark.parametrize(
    ("inputs", "gone", "status"), [("in", "b", 0), ("in/*/*.wav", "a c", 0), ("in/a in/b in/c", "b", 1)]
)
def test_the_table_stays_the_same_while_recordings_are_away(format, inputs, gone, status, caplog):
    command = f"{inputs} --format={format} --output=e.txt"
    tag(command)
    table = Path("e.txt").read_text()
    for name in gone.split():
        Path("in", name).rename(name)
    for _ in range(2):
        tag(command, status)
        assert Path("e.txt").read_text() == table
    assert "are kept, though gone or unreadable" in caplog.text
    for name in gone.split():
        Path(name).rename(Path("in", name))
    tag(command)
    assert Path("e.txt").read_text() == table


def test_rows_outlast_other_settings_and_new_recordings():
    tag("in --output=e.csv")
    Path("in/b/2.wav").unlink()
    write_wav(Path("in/d/4.wav"), demo_samples()[:8_000])
    tag("in --output=e.csv --report=r.csv --channel=1")
    assert listed() == [*NAMES, "d/4.wav"]
    report = {row["file"]: row for row in rows(Path("r.csv").read_text())}
    assert (report["b/2.wav"]["events"], report["b/2.wav"]["status"]) == ("1", "warning")


def test_a_recording_that_can_no_longer_be_read_keeps_its_rows():
    tag("in --output=e.csv")
    Path("in/b/2.wav").write_bytes(b"")
    tag("in --output=e.csv --report=r.csv", status=1)
    assert listed() == NAMES
    assert [row["status"] for row in rows(Path("r.csv").read_text())] == ["ok", "failed", "ok"]


def test_a_moved_recording_is_listed_once_and_a_copy_stands_for_no_other():
    shutil.copy2("in/a/1.wav", "in/a/twin.wav")
    tag("in --output=e.csv")
    Path("in/a/twin.wav").unlink()
    Path("in/b").rename("in/z")
    tag("in --output=e.csv")
    assert listed() == ["a/1.wav", "a/twin.wav", "c/3.wav", "z/2.wav"]


def test_rows_go_when_the_table_is_deleted_or_their_recording_is_not_named():
    tag("in --output=e.csv")
    tag("in/a in/b --output=e.csv")
    shutil.rmtree("in/c")
    shutil.rmtree("in/b")
    tag("in --output=e.csv")
    assert listed() == NAMES[:2]
    Path("e.csv").unlink()
    for _ in range(2):
        tag("in --output=e.csv")
        assert listed() == NAMES[:1]


def test_a_recording_replaced_by_one_of_the_same_size_and_date_is_tagged_again():
    tag("in --output=e.csv")
    path, before = Path("in/a/1.wav"), Path("e.csv").read_text()
    status = path.stat()
    write_wav(path, demo_samples()[16_000:32_000])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    tag("in --output=e.csv")
    assert Path("e.csv").read_text() != before or os.name == "nt"


def as_version_1(ledger, *statements):
    with closing(sqlite3.connect(ledger)) as db, db:
        for statement in ("DROP TABLE listed",), ("PRAGMA user_version = 1",), *statements:
            db.execute(*statement)


def test_a_ledger_of_version_1_resumes_and_keeps_rows(caplog):
    tag("in --output=e.csv")
    failure = os.fsencode(Path("in/bad.wav").absolute()), '{"status": "failed", "detail": "not audio", "events": []}'
    as_version_1(".e.csv.streamsed-resume", ("INSERT INTO outcomes VALUES (?, NULL, ?)", failure))
    Path("in/b/2.wav").unlink()
    tag("in --output=e.csv")
    assert listed() == NAMES
    assert "2 unchanged since the last run" in caplog.text
    assert "rows of in/b/2.wav are kept".replace("/", os.sep) in caplog.text


def test_tables_that_version_1_wrote_in_a_folder_are_replaced_unless_edited():
    tag("in --output=out/ --format=tsv")
    shutil.rmtree(Path("out", NOTES_FOLDER))
    digests = [(name, hashlib.sha256(Path("out", name).read_bytes()).digest()) for name in ("a/1.tsv", "b/2.tsv")]
    notes = [("INSERT INTO written VALUES (?, ?)", (name.encode(), digest)) for name, digest in digests]
    as_version_1("out/.streamsed-resume", *notes)
    Path("out/b/2.tsv").write_text("edited")
    tag("in --output=out/ --format=tsv --labels=dog")
    assert "dog" in Path("out/a/1.tsv").read_text()
    assert Path("out/b/2.tsv").read_text() == "edited"


@pytest.mark.parametrize(
    ("flag", "name"), [("--scores", "1.tsv"), ("--plot", "1.png"), ("--clips", "1/00000.000_speech.wav")]
)
def test_an_output_is_replaced_only_if_it_is_as_tag_wrote_it(flag, name, caplog):
    command, path = f"in/a/1.wav {flag}=out", Path("out", name)
    path.parent.mkdir(parents=True)
    path.write_text("onset\toffset\tspeech\n0.0\t1.0\t0.5\n")
    tag(command)
    assert path.read_text().endswith("0.5\n")
    assert f"{name} in {flag} was edited or made elsewhere" in caplog.text

    path.unlink()
    tag(command)
    first = path.read_bytes()
    write_wav(Path("in/a/1.wav"), demo_samples()[16_000:32_000])
    tag(command)
    assert path.read_bytes() != first

    path.write_bytes(edited := path.read_bytes()[:-2] + b"77\n")
    tag(command)
    assert path.read_bytes() == edited
    assert not list(Path("out").rglob("*partial"))


@pytest.mark.parametrize(("flag", "name"), [("--scores", "1.tsv"), ("--plot", "1.png")])
def test_outputs_from_before_there_were_notes_are_replaced(flag, name):
    tag(f"in/a/1.wav {flag}=out")
    shutil.rmtree(Path("out", NOTES_FOLDER))
    first = Path("out", name).read_bytes()
    tag(f"in/a/1.wav {flag}=out --labels=dog")
    assert Path("out", name).read_bytes() != first
