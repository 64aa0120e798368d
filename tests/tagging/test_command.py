import json
import shutil
import wave
from collections import Counter
from datetime import datetime

import numpy as np
import pytest

import streamsed
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.errors import AudioError
from tests.audio_files.forms import PICTURE, ffmpeg, needs_ffmpeg, write_wav
from tests.tagging.commands import demo_samples, rows, tag

MOTH = "comment=Recorded at 23:59:58 31/12/2023 (UTC-3:30) by AudioMoth 24E144085F256163 at medium gain"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A disk as it comes back from the field, tagged once with every output."""
    top = tmp_path_factory.mktemp("archive")
    disk = top / "disk"
    whole = write_wav(disk / "site b" / "20240501_063000.WAV", demo_samples()).read_bytes()
    write_wav(disk / "site a" / "take.wav", demo_samples())
    shutil.copy(DEMO_RECORDING, disk / "site a" / "take.flac")
    write_wav(disk / "quiet.wav", np.zeros(16_000))
    (disk / "cut.wav").write_bytes(whole[: len(whole) // 2])
    (disk / "broken.mp3").write_text("not a sound")
    (disk / "CONFIG.TXT").write_text("Gain: medium")
    (disk / "._take.wav").write_bytes(bytes(4096))
    before = set(disk.rglob("*"))
    outputs = ["--output=out/events.csv", "--report=report.csv", "--scores=scores", "--clips=clips", "--plot=plots"]
    result = tag("disk", *outputs, "--timezone=Europe/Paris", "--jobs=2", cwd=top, status=1)
    assert set(disk.rglob("*")) == before
    return top, result


def test_the_report_tells_nothing_heard_from_never_read(archive):
    top, result = archive
    report = rows((top / "report.csv").read_text())
    assert [(row["file"], row["status"]) for row in report] == [
        ("CONFIG.TXT", "skipped"),
        ("broken.mp3", "failed"),
        ("cut.wav", "damaged"),
        ("quiet.wav", "warning"),
        ("site a/take.flac", "warning"),
        ("site a/take.wav", "warning"),
        ("site b/20240501_063000.WAV", "ok"),
    ]
    assert [(row["duration"], row["events"]) for row in (report[1], report[3])] == [("", ""), ("1.000", "0")]
    assert "broken.mp3: not audio" in result.stderr
    assert "cut.wav: cut short" in result.stderr
    assert "in 5 recordings" in result.stderr
    assert result.stdout == ""


def test_the_summary_counts_the_tables_events_by_class(archive):
    top, result = archive
    counts = Counter(row["label"] for row in rows((top / "out/events.csv").read_text()))
    lines = result.stderr.partition("length\n")[2].splitlines()
    assert {line.split()[0]: int(line.split()[1]) for line in lines} == counts != {}


def test_the_table_has_the_events_of_the_python_function(archive):
    table = rows((archive[0] / "out/events.csv").read_text())
    assert ",".join(table[0]) == "file,onset,offset,label,score,time,level_dbfs,laeq,lafmax,la90,level_unit"
    listed = [(row["label"], float(row["onset"])) for row in table if row["file"] == "site a/take.flac"]
    assert listed == [(event.label, round(event.onset, 3)) for event in streamsed.tag(DEMO_RECORDING)]
    assert {row["file"] for row in table if row["time"].startswith("2024-05-01T06:30:")} == {
        row["file"] for row in table if row["time"]
    }
    assert any(row["time"].endswith("+02:00") for row in table)


def test_scores_mirror_the_folders_and_have_no_gaps(archive):
    scores = archive[0] / "scores"
    assert sorted(path.relative_to(scores).as_posix() for path in scores.rglob("*.tsv")) == [
        "cut.tsv",
        "quiet.tsv",
        "site a/take.flac.tsv",
        "site a/take.wav.tsv",
        "site b/20240501_063000.tsv",
    ]
    frames = rows((scores / "site a/take.wav.tsv").read_text(), "\t")
    assert list(frames[0])[:2] == ["onset", "offset"]
    assert [row["onset"] for row in frames] == ["0.000000"] + [row["offset"] for row in frames[:-1]]
    assert float(frames[-1]["offset"]) == pytest.approx(len(demo_samples()) / 16_000, abs=1e-3)


def test_clips_hold_the_samples_of_their_events(archive):
    top, _ = archive
    events = [row for row in rows((top / "out/events.csv").read_text()) if row["file"] == "site a/take.wav"]
    assert len(list((top / "clips/site a/take.wav").iterdir())) == len(events) > 0
    for event in events:
        with wave.open(str(top / f"clips/site a/take.wav/{float(event['onset']):09.3f}_{event['label']}.wav")) as clip:
            high_bytes = np.frombuffer(clip.readframes(clip.getnframes()), np.uint8).reshape(-1, 3)[:, 1:].copy()
        start = round(float(event["onset"]) * 16_000)
        assert len(high_bytes) / 16_000 == pytest.approx(float(event["offset"]) - float(event["onset"]), abs=2e-3)
        expected = demo_samples()[start : start + len(high_bytes)]
        np.testing.assert_allclose(high_bytes.view("<i2")[:, 0] / 32_768, expected, atol=1e-4)


def test_each_recording_that_was_read_has_a_plot(archive):
    from matplotlib.image import imread

    plots = archive[0] / "plots"
    assert len(list(plots.rglob("*.png"))) == 5
    assert imread(plots / "site a/take.wav.png").std() > 0.1


@needs_ffmpeg
def test_audiomoth_headers_give_times_and_triggered_files_are_named(tmp_path):
    for name in "moth.wav", "20231231_235958T.WAV":
        ffmpeg(tmp_path / name, ["-metadata", MOTH])
    ffmpeg(tmp_path / "mute.mp4", "-an -t 1 -c:v mpeg4", PICTURE)
    result = tag(tmp_path / "*", "--format=jsonl")
    last = {event["file"]: event for event in map(json.loads, result.stdout.splitlines())}
    since_start = datetime.fromisoformat(last["moth.wav"]["time"]) - datetime.fromisoformat("2024-01-01T03:29:58Z")
    assert since_start.total_seconds() == pytest.approx(last["moth.wav"]["onset"], abs=2e-3)
    assert last["20231231_235958T.WAV"]["time"] is None
    assert "235958T.WAV: an AudioMoth triggered recording" in result.stderr
    assert "mute.mp4: no sound track" in result.stderr


def test_clips_in_the_inputs_folder_are_not_inputs_of_the_next_run(tmp_path, monkeypatch, capsys):
    write_wav(tmp_path / "a.wav", demo_samples()[:16_000])
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert main(["tag", ".", "--clips=clips", "--format=csv", "--labels=speech", "--threshold=0"]) == 0
        assert [row["file"] for row in rows(capsys.readouterr().out)] == ["a.wav"]
    assert len(list(tmp_path.glob("clips/a/*.wav"))) == 1


def test_a_table_in_a_folder_is_replaced_only_if_it_is_as_tag_wrote_it(tmp_path, caplog):
    table = tmp_path / "demo.tsv"
    command = ["tag", str(DEMO_RECORDING), "--format=tsv", "--output", str(tmp_path)]
    table.write_text("my own labels")
    assert main([*command, "--labels=dog", "--threshold=0"]) == 0
    assert table.read_text() == "my own labels"
    assert "demo.tsv in --output was edited or made elsewhere" in caplog.text
    table.unlink()
    for label in ("dog", "cat"):
        assert main([*command, f"--labels={label}", "--threshold=0"]) == 0
        assert {row["event_label"] for row in rows(table.read_text(), "\t")} == {label}
    table.write_text(corrected := table.read_text().replace("cat", "kitten"))
    assert main([*command, "--labels=cat", "--threshold=0"]) == 0
    assert table.read_text() == corrected


def test_audacity_labels_go_into_a_folder(tmp_path):
    for name in "in/a.wav", "in/deep/b.wav":
        write_wav(tmp_path / name, demo_samples())
    tag("in", "--format=audacity", "--output=labels", cwd=tmp_path)
    alone = tag(tmp_path / "in/a.wav", "--format=audacity").stdout
    assert (tmp_path / "labels/a.txt").read_text() == (tmp_path / "labels/deep/b.txt").read_text() == alone != ""


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.wav --output kept.csv", 1, "no such file"),
        ("empty", 1, "no audio or video files"),
        ("in --labels dgo", 1, "dgo"),
        ("in --timezone Mars/Base", 2, "unknown time zone"),
        ("in --format audacity", 2, "give a folder"),
        ("in --scores in", 2, "beside the recordings"),
        (". --format audacity --output in", 2, "beside the recordings"),
        ("in --report kept.csv/report.csv", 1, "--report cannot be written"),
        ("in --output events.xlsx", 2, "end it in .csv"),
        ("rtsp://admin:s3cret@127.0.0.1/live", 2, "streamsed record"),
        ("in --output in/a.wav", 2, "names a recording"),
        ("in --output kept.csv --report kept.csv", 2, "the same file"),
        ("in --plot kept.csv", 2, "is a file"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_nothing(arguments, status, cause, tmp_path, monkeypatch, capsys, caplog):
    for name in "in/a.wav", "in/b.wav":
        write_wav(tmp_path / name, np.zeros(100))
    (tmp_path / "empty").mkdir()
    (tmp_path / "kept.csv").write_text("earlier results")
    monkeypatch.chdir(tmp_path)
    assert main(["tag", "--provider=cpu", *arguments.split()]) == status
    stdout, stderr = capsys.readouterr()
    (line,) = stderr.splitlines() + caplog.messages
    assert cause in line
    assert "s3cret" not in line
    assert stdout == ""
    assert (tmp_path / "kept.csv").read_text() == "earlier results"


def test_the_python_function_takes_options():
    events = streamsed.tag(str(DEMO_RECORDING))
    assert [event.onset for event in events] == sorted(event.onset for event in events)
    assert all(event.offset > event.onset for event in events)
    label = events[0].label
    assert {event.label for event in streamsed.tag(DEMO_RECORDING, labels=[label])} == {label}
    assert streamsed.tag(DEMO_RECORDING, threshold=1.0) == []
    assert streamsed.tag(DEMO_RECORDING, threshold={label: 1.0}) == [it for it in events if it.label != label]


def test_the_python_function_warns_of_damage_and_raises_on_failure(tmp_path):
    path = write_wav(tmp_path / "cut.wav", demo_samples())
    path.write_bytes(path.read_bytes()[:-40_000])
    with pytest.warns(UserWarning, match="cut short"):
        assert streamsed.tag(path)
    with pytest.raises(AudioError, match="no such file"):
        streamsed.tag(tmp_path / "missing.wav")


def test_the_python_function_takes_an_array(tmp_path):
    stereo = np.column_stack([np.zeros(2 * len(demo_samples())), np.tile(demo_samples(), 2)])
    path, whole = write_wav(tmp_path / "stereo.wav", stereo), (stereo * 32_767).astype(np.int16)
    assert streamsed.tag(whole, sample_rate=16_000) == streamsed.tag(path) != []
    assert streamsed.tag(whole, sample_rate=16_000, channel=1) == streamsed.tag([], sample_rate=16_000) == []
    assert streamsed.tag(demo_samples().tolist(), sample_rate=16e3) == streamsed.tag(DEMO_RECORDING)


@pytest.mark.parametrize(
    ("sound", "rate", "cause"),
    [
        (np.zeros(100), None, "give sample_rate="),
        (np.zeros(100), "16000", "give sample_rate="),
        (np.zeros(100), float("nan"), "give sample_rate="),
        ([[0.0, 0.0], [0.0]], 16_000, "ragged"),
        (np.zeros((2, 1000)), 16_000, "transpose"),
        (np.zeros(100, np.uint8), 16_000, "must be float"),
        (np.zeros((2, 2, 2)), 16_000, "one file's path, an open file, or samples"),
        (["a.wav", "b.wav"], None, "one file's path, an open file, or samples"),
        (None, None, "one file's path, an open file, or samples"),
        (DEMO_RECORDING, 16_000, "leave out sample_rate="),
        ("rtsp://admin:s3cret@127.0.0.1/live", None, "^only files are read, not URLs: save the stream"),
    ],
)
def test_the_python_function_names_what_is_wrong_with_its_sound(sound, rate, cause):
    with pytest.raises(streamsed.StreamsedError, match=cause):
        streamsed.tag(sound, sample_rate=rate)
