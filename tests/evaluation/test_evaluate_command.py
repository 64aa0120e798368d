"""`evaluate` on score tables and on lists of events."""

import json

import pytest
from matplotlib.image import imread

from streamsed.evaluation.results import evaluate
from streamsed.evaluation.scores import events_above
from support.metric_cases import random_case, write_case, write_labels

CLASSES = ["cat", "dog", "running_water"]
EVENT_METRICS = ["collar_f1", "intersection_f1", "segment_er", "segment_f1", "false_alarms_per_hour"]
TRUTH, SCORES = random_case(0, files=10, classes=CLASSES)
EXPECTED = evaluate(TRUTH, CLASSES, scores=SCORES, resamples=0)
FIRST = next(iter(TRUTH))


def figures(result, names=("psds1", "psds2", *EVENT_METRICS)):
    return {name: result[name] for name in names}


@pytest.fixture
def case(tmp_path, monkeypatch):
    """Works in a folder with truth.tsv, scores/, events.tsv and durations.tsv."""
    write_case(tmp_path, TRUTH, SCORES, CLASSES)
    events = {file: events_above(table, dict.fromkeys(CLASSES, 0.5)) for file, table in SCORES.items()}
    write_labels(tmp_path / "events.tsv", {file: each for file, each in events.items() if each})
    (tmp_path / "durations.tsv").write_text("filename\tduration\n" + "".join(f"{file}\t9.984\n" for file in TRUTH))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def edit(path, old, new, count=-1):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, count))


def first_table(case):
    return case / "scores" / FIRST.replace(".wav", ".tsv")


def test_tables_give_the_result_in_memory(case, evaluated):
    result = evaluated("truth.tsv", "--scores", "scores")
    assert result["settings"]["thresholds"] == dict.fromkeys(CLASSES, 0.5)
    assert {**result, "settings": None} == {**EXPECTED, "settings": None}


def test_events_give_the_same_event_metrics_and_no_psds(case, evaluated):
    result = evaluated("truth.tsv", "--events", "events.tsv", "--durations", "durations.tsv")
    assert figures(result) == pytest.approx({**figures(EXPECTED), "psds1": None, "psds2": None})
    assert evaluated("truth.tsv", "--events", "events.tsv")["false_alarms_per_hour"] is None


def test_durations_replace_the_length_of_the_scores(case, evaluated):
    edit(case / "durations.tsv", "9.984", "99.84")
    result = evaluated("truth.tsv", "--scores", "scores", "--durations", "durations.tsv")
    assert result["false_alarms_per_hour"] == pytest.approx(EXPECTED["false_alarms_per_hour"] / 10)
    assert result["psds1"] > EXPECTED["psds1"]


def test_an_empty_list_of_events_misses_everything(case, evaluated):
    (case / "none.jsonl").write_text("")
    result = evaluated("truth.tsv", "--events", "none.jsonl")
    assert (result["collar_f1"], result["segment_er"], result["overlap_precision"]) == (0, 1, None)


def test_an_audacity_track_is_about_the_only_recording_and_delays_are_reported(case, evaluated):
    (case / "Labels 1.txt").write_text("1\t3\tDog\n")
    (case / "live.csv").write_text("file,onset,offset,label,onset_reported,offset_reported\nx.wav,1,3,dog,1.25,3.5\n")
    result = evaluated("Labels 1.txt", "--events", "live.csv")
    assert (result["collar_f1"], result["onset_delay_seconds"], result["offset_delay_seconds"]) == (1, 0.25, 0.5)


@pytest.mark.parametrize("source", [("--scores", "scores"), ("--events", "events.tsv", "--durations", "durations.tsv")])
def test_other_spellings_and_mapped_labels_change_nothing(case, evaluated, source):
    edit(case / "truth.tsv", "running_water", "Running Water")
    edit(case / "truth.tsv", "dog", "Bark")
    edit(case / "truth.tsv", FIRST, FIRST.upper(), 1)
    result = evaluated("truth.tsv", *source, "--map", "bark=dog")
    assert figures(result, EVENT_METRICS) == pytest.approx(figures(EXPECTED, EVENT_METRICS))


def test_labels_and_thresholds_apply_to_tables(case, evaluated):
    result = evaluated("truth.tsv", "--scores", "scores", "--labels", "Dog,cat", "--threshold", "cat=1")
    assert list(result["classes"]) == ["cat", "dog"]
    assert result["classes"]["cat"]["detections"] == 0
    assert result["collar_f1"] == pytest.approx(EXPECTED["classes"]["dog"]["collar_f1"] / 2)


def test_a_missing_file_fails_unless_it_may_be_skipped(case, command):
    first_table(case).rename(case / "scores/other.tsv")
    refused = command("evaluate", "truth.tsv", "--scores", "scores")
    assert (refused.status, refused.out) == (1, "")
    assert f"no score table for {FIRST} (--skip-missing" in refused.error
    done = command("evaluate", "truth.tsv", "--scores", "scores", "--skip-missing", "--format", "json")
    result = json.loads(done.out)
    assert (result["files_missing"], result["files_unlabelled"]) == ([FIRST], ["other"])
    assert result["files_scored"] == list(TRUTH)[1:]
    assert FIRST in done.messages
    assert "other" in done.messages


def test_classes_on_one_side_alone_are_reported(case, command):
    edit(case / "truth.tsv", "cat", "owl")
    done = command("evaluate", "truth.tsv", "--scores", "scores", "--format", "json")
    result = json.loads(done.out)
    assert (result["classes_unscored"], result["classes_without_events"]) == (["owl"], ["cat"])
    assert "no such class (see --map): owl" in done.messages
    assert "counts as false (see --labels): cat" in done.messages


def test_the_table_and_the_plot_show_labels_as_they_are(case, command):
    label = "[bold]$x^$"
    for path in [case / "truth.tsv", *(case / "scores").iterdir()]:
        edit(path, "dog", label)
    done = command("evaluate", "truth.tsv", "--scores", "scores", "--plot", "plots/roc.png")
    (row,) = [line.split() for line in done.out.splitlines() if line.startswith("PSDS1")]
    assert row[1] == f"{EXPECTED['psds1']:.3f}"
    assert float(row[2]) < float(row[1]) < float(row[4])
    assert done.out.count(label) == 2
    assert imread(case / "plots/roc.png").std() > 0.05


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("nothing.tsv --scores scores", 1, "nothing.tsv: No such file"),
        ("truth.tsv --scores nowhere", 1, "nowhere: No such file"),
        ("truth.tsv --scores durations.tsv", 1, "must be about the same recordings"),
        ("truth.tsv --events durations.tsv", 1, "durations.tsv, row 1: cannot tell the columns"),
        ("truth.tsv --scores scores --labels cow", 1, "no class 'cow'"),
        ("truth.tsv --scores scores --threshold 50", 1, "from 0 to 1"),
        ("truth.tsv --scores scores --label-column kind", 1, "no column is named 'kind'"),
        ("truth.tsv --scores scores --map cat=a --map dog=b --map running_water=c", 1, "--map THEIRS=OURS"),
        ("truth.tsv --scores scores --model home", 2, "--model needs --audio"),
        ("truth.tsv --events events.tsv --plot roc.png", 2, "--plot needs frame scores"),
        ("truth.tsv --scores scores --plot roc", 2, ".png"),
    ],
)
def test_a_mistake_gets_one_line(case, command, arguments, status, message):
    done = command("evaluate", *arguments.split())
    assert (done.status, done.out, done.error.count("\n")) == (status, "", 1)
    assert message in done.error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("onset", "time", "is no score table"),
        ("0.064000\t0.128000", "0.064000\tx", "is no score table"),
        ("0.064000\t0.128000", "0.070000\t0.128000", "frame 2: it must begin where"),
        ("0.064000\t0.128000", "0.064000\tnan", "frame 2: a value is NaN"),
        ("cat", "owl", "has other classes"),
    ],
)
def test_a_faulty_score_table_is_named(case, command, old, new, message):
    edit(first_table(case), old, new)
    done = command("evaluate", "truth.tsv", "--scores", "scores")
    assert done.status == 1
    assert first_table(case).name in done.error
    assert message in done.error


def test_labels_in_milliseconds_are_refused(case, command):
    scaled = {file: [(1000 * on, 1000 * off, label) for on, off, label in each] for file, each in TRUTH.items()}
    done = command("evaluate", write_labels(case / "ms.tsv", scaled), "--scores", "scores")
    assert done.status == 1
    assert "times must be seconds" in done.error
