"""`evaluate` with the bundled model, on recordings made from the demo."""

import json
import shutil

import pytest

EVENT_METRICS = ["collar_f1", "intersection_f1", "segment_er", "segment_f1", "false_alarms_per_hour", "detections"]
OUTPUTS = {
    "tsv": "events.tsv",
    "csv": "events.csv",
    "jsonl": "events.jsonl",
    "audacity": "tracks",
    "raven": "raven.txt",
}


def test_audio_gives_the_psds_of_tag_s_score_tables(recordings, evaluated):
    direct = evaluated(recordings / "truth.tsv", "--audio", recordings / "audio")
    from_tables = evaluated(recordings / "truth.tsv", "--scores", recordings / "scores")
    for metric in ("psds1", "psds2", "hours"):
        assert direct[metric] == pytest.approx(from_tables[metric], abs=1e-6)
    assert direct["classes"]["speech"]["overlap_recall"] > 0
    assert direct["settings"]["model"] == "home"


@pytest.mark.parametrize("form", OUTPUTS)
def test_audio_gives_the_event_metrics_of_tag_s_output(recordings, tmp_path, command, evaluated, form):
    events, report = tmp_path / OUTPUTS[form], tmp_path / "report.tsv"
    assert (
        command(
            "tag", recordings / "audio", "--jobs", 1, "--format", form, "--output", events, "--report", report
        ).status
        == 0
    )
    direct = evaluated(recordings / "truth.tsv", "--audio", recordings / "audio")
    from_events = evaluated(recordings / "truth.tsv", "--events", events, "--durations", report)
    assert direct["detections"] > 0
    assert [from_events[metric] for metric in EVENT_METRICS] == pytest.approx(
        [direct[m] for m in EVENT_METRICS], rel=1e-3
    )


def test_absent_unreadable_and_cut_recordings_are_missing(recordings, tmp_path, command):
    absent, empty, cut, *rest = sorted(shutil.copytree(recordings / "audio", tmp_path / "audio").iterdir())
    arguments = ["evaluate", recordings / "truth.tsv", "--audio", tmp_path / "audio", "--format", "json"]
    for path, spoil in [
        (cut, lambda: cut.write_bytes(cut.read_bytes()[:100_000])),
        (empty, lambda: empty.write_bytes(b"")),
        (absent, absent.unlink),
    ]:
        spoil()
        done = command(*arguments)
        assert (done.status, done.out) == (1, "")
        assert path.name in done.error
    result = json.loads(command(*arguments, "--skip-missing", "--labels", "speech").out)
    assert result["files_missing"] == [absent.name, empty.name, cut.name]
    assert result["files_scored"] == [path.name for path in rest]
    assert list(result["classes"]) == ["speech"]
