import re
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

from streamsed.audio.media import read_audio
from streamsed.cli.main import main
from streamsed.service.storage.history_file import HistoryFile
from tests.audio_files.forms import write_wav
from tests.reporting.diaries import event, list_bouts, make_page, write_table
from tests.tagging.commands import demo_samples, rows

RATE = 16_000
RELEASE = Path(__file__).parents[1] / "release" / "v1"
RECORDINGS = {"a b.wav": ("2026-07-06 22:00+01:00", 2, [event(60.5, 62.25), event(1234.5, 1240, "siren")])}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: text.replace(",", "\t"),
        lambda text: f"Barks in July\n\n{text},,,\n\n# checked\n",
        lambda text: text.replace(",", " , ").replace("\n", ",,\n"),
        lambda text: text.replace("file,onset,offset,label", "File,Onset (s),Offset (s),Label"),
        lambda text: re.sub(
            r"2026-07-06T(\d\d):(\S+?)\+01:00", lambda it: f"2026/7/6 {int(it[1]) - 12}:{it[2]} PM", text
        ),
        lambda text: "\n".join(",".join(reversed(line.split(","))) for line in text.splitlines()),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_bouts(tmp_path, save):
    table = write_table(tmp_path / "events.csv", RECORDINGS)
    expected = list_bouts(tmp_path, table)
    table.write_bytes(save(table.read_text()).encode())
    assert list_bouts(tmp_path, table, "--timezone=Europe/London") == expected


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".csv", "2026-07-06T22:20:34.500+01:00", "06/07/2026 22:20", "row 3: the time is '06/07/2026 22:20'; the day"),
        (".csv", "34.500+01:00", "34.500", "give --timezone"),
        (".csv", "1240.000", "12.000", "row 3: the onset and offset"),
        (".csv", "1234.500", "soon", "row 3: the onset is 'soon'"),
        (".csv", "1234.500", "1234,500", "row 3: it has more cells"),
        (".csv", ",time,", ",when,", "no column time"),
        (".csv", "siren", "", "row 3: the label is empty"),
        (".csv", "siren", '"siren', "quotation marks"),
        (".jsonl", '"siren"', '["siren"]', "row 2: the label is a list"),
        (".jsonl", '"siren"', "siren", "row 2: it is not a JSON object"),
    ],
)
def test_a_faulty_table_gets_its_row_and_the_cause(tmp_path, capsys, suffix, old, new, cause):
    table = write_table(tmp_path / f"events{suffix}", RECORDINGS, manifest=False)
    table.write_text(table.read_text().replace(old, new))
    assert main(["report", str(table), "--out", str(tmp_path / "diary.html")]) == 1
    assert cause in capsys.readouterr().err


def test_a_label_typed_in_another_way_is_the_same_label(tmp_path):
    events = [event(1, 2, "Dog."), event(3, 4), event(5, 6), event(7, 8, "DOG")]
    table = write_table(tmp_path / "events.csv", {"a.wav": ("2026-07-06 22:00+01:00", 1, events)}, manifest=False)
    assert [(bout["label"], bout["events"]) for bout in list_bouts(tmp_path, table)] == [("dog", "4")]


def test_from_recordings_to_a_diary_with_clips(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    sound = np.tile(demo_samples(), 2)[: 20 * RATE]
    for name, part in zip(("2026-07-06_23-59-50", "2026-07-07_00-00-00"), np.split(sound, 2), strict=True):
        write_wav(tmp_path / "week" / f"{name}.wav", part)
    tag = [
        "tag",
        "week",
        "--timezone=Europe/London",
        "--output=events.csv",
        "--labels=dog",
        "--threshold=0",
        "--jobs=1",
    ]
    assert main([*tag, "--calibration=100"]) == 0
    diary = make_page(tmp_path, "events.csv", "--clips=week/#1 clips")
    for words in "1 bout, lasting 20 s in all, in 20 s of recording", "dog 0 ", "calibration +100 dB", "dB(A)":
        assert words in diary.text
    (link,) = diary.links
    assert link == "./week/%231%20clips/2026-07-06_23-59-50_dog.wav"
    np.testing.assert_allclose(read_audio(unquote(link), RATE), sound, atol=1e-4)

    # The clip is no recording, and the rows of one that has gone keep their own method.
    Path("week/2026-07-06_23-59-50.wav").rename("gone.wav")
    assert main(tag) == 0
    assert len(rows(Path("events.csv").read_text())) == 2
    methods = make_page(tmp_path, "events.csv").tables["How this diary was made"][1:]
    assert ["calibration" in row[2] for row in methods] == [True, False]

    Path("week").rename("moved")
    assert not make_page(tmp_path, "events.csv", "--clips").links
    assert "name their folder with --audio" in caplog.text
    assert make_page(tmp_path, "events.csv", "--clips", "--audio=moved").links


def test_a_folder_of_tables(tmp_path):
    write_wav(tmp_path / "in" / "20260706_120000.wav", demo_samples())
    tag = ["tag", str(tmp_path / "in"), "--timezone=UTC", "--format=jsonl", f"--output={tmp_path / 'tables'}/"]
    assert main([*tag, "--labels=cat", "--threshold=1"]) == 0
    assert "No bouts in 13 s of recording" in make_page(tmp_path, tmp_path / "tables", "--labels=cat").text


def test_a_history_with_verdicts_spans_and_clips(tmp_path):
    noon, noise = (
        datetime.fromisoformat("2026-07-06 12:00Z").timestamp(),
        np.random.default_rng(0).uniform(-0.5, 0.5, 12 * RATE),
    )
    messages, records = [], []
    for name, onset, more in (
        ("a", 1, {}),
        ("b", 2.5, {}),
        ("c", 9, {}),
        ("d", 100, {}),
        ("e", 200, {"held_back": "muted"}),
    ):
        common = {
            "id": name,
            "stream": "garden",
            "label": "dog",
            "onset": onset,
            "score": 0.9,
            "level_dbfs": -9,
            **more,
        }
        levels = {"offset": onset + 1, "laeq": 60, "lafmax": 70 + onset, "la90": 40, "level_unit": "dB(A)"}
        for kind, seconds, own in ("onset", onset, {}), ("offset", onset + 1, levels):
            time = datetime.fromtimestamp(noon + seconds, UTC).isoformat()
            messages.append({"type": kind, "seq": len(messages) + 1, "time": time, **common, **own})
        if onset < 10:
            write_wav(tmp_path / "kept" / f"{name}.wav", noise[round((onset - 1) * RATE) : round((onset + 2) * RATE)])
            records.append({"type": "clip", "id": name, "lead_in": 1})
    records.append(
        {
            "type": "listening",
            "stream": "garden",
            "start": noon,
            "stop": noon + 7200,
            "model": "mine",
            "thresholds": '{"dog": 0.7}',
        }
    )
    with closing(HistoryFile(path := tmp_path / "events.db")) as history:
        history.save(
            [*messages, {**messages[0], "id": "open", "seq": 99}], {"clips_folder": str(tmp_path / "kept")}, records
        )
        history.save_verdict("a", "right")
        history.save_verdict("d", "wrong")
        diary = make_page(tmp_path, path, "--timezone=UTC", "--clips")
    (row,) = diary.tables["All bouts"][1:]
    assert row[2:] == [
        "12:00:01",
        "12:00:10",
        "9.0 s",
        "3",
        "79.0",
        "60.0",
        "40.0",
        "1 of 3",
        "2026-07-06_12-00-01_dog.wav",
    ]
    assert diary.chart_row("Mon 6 Jul 2026") == "/" * 12 + "1." + "/" * 10
    for words in "1 event that a person marked as wrong", "held back", "mine", "dog 0.7":
        assert words in diary.text
    noise[round(4.5 * RATE) : 8 * RATE] = 0
    np.testing.assert_allclose(read_audio(tmp_path / diary.links[0], RATE), noise[: 11 * RATE], atol=1e-4)


def test_the_releases_history_and_table(tmp_path):
    history = Path(shutil.copy(RELEASE / "history.sqlite3", tmp_path))
    assert "not known to be recorded" in make_page(tmp_path, history, "--timezone=UTC").text
    assert history.read_bytes() == (RELEASE / "history.sqlite3").read_bytes()
    (table := tmp_path / "old.csv").write_text(
        "file,onset,offset,label,score,time,level_dbfs\na.wav,1.000,2.000,dog,0.900,2026-07-06T23:02:00.000Z,-20.4\n"
    )
    (bout,) = list_bouts(tmp_path, table, "--timezone=Europe/London")
    assert (bout["start"], bout["level"], bout["level_unit"]) == (
        "2026-07-07T00:02:00.000+01:00",
        "-20.4",
        "dBFS unweighted",
    )
    assert "LAFmax" not in make_page(tmp_path, table, "--timezone=UTC").text
