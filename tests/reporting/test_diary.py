import numpy as np
import pytest

from streamsed.cli.main import main
from streamsed.local_time import find_zone, iso_time
from streamsed.reporting import page
from streamsed.reporting.bout_table import iso_times
from tests.reporting.diaries import event, list_bouts, make_page, write_table

WEEK = {
    "a.wav": (
        "2026-07-06 22:00+01:00",
        2,
        [event(60, 62), event(70, 71, lafmax=-10), event(82, 83), event(7195, 7199)],
    ),
    "b.wav": ("2026-07-07 00:00+01:00", 2.5, [event(2, 125), event(30, 31, "siren"), event(55, 56, "siren")]),
    "quiet.wav": ("2026-07-09 12:00+01:00", 3, []),
}


@pytest.fixture
def week(tmp_path):
    return write_table(tmp_path / "events.csv", WEEK)


def test_events_become_bouts_in_local_time_across_files(tmp_path, week):
    bouts = list_bouts(tmp_path, week)
    assert list(bouts[0])[:7] == ["start", "end", "source", "label", "events", "seconds", "level"]
    assert [" ".join(list(bout.values())[:8]) for bout in bouts] == [
        "2026-07-06T22:01:00.000+01:00 2026-07-06T22:01:11.000+01:00 a.wav dog 2 11.000 -10.0 dBFS",
        "2026-07-06T22:01:22.000+01:00 2026-07-06T22:01:23.000+01:00 a.wav dog 1 1.000 -20.0 dBFS",
        "2026-07-06T23:59:55.000+01:00 2026-07-07T00:02:05.000+01:00 a.wav dog 2 130.000 -20.0 dBFS",
        "2026-07-07T00:00:30.000+01:00 2026-07-07T00:00:56.000+01:00 b.wav siren 2 26.000 -20.0 dBFS",
    ]
    mean = 10 * np.log10((2 * 10**-2.5 + 10**-1.5) / 3)
    assert [bouts[0][key] for key in ("laeq", "la90", "sounding_seconds")] == [f"{mean:.1f}", "-50.0", "3.000"]
    assert list_bouts(tmp_path, write_table(tmp_path / "events.jsonl", WEEK)) == bouts


@pytest.mark.parametrize(
    ("flags", "starts"),
    [
        ("--gap=11 --labels=Dog", ["06T22:01", "06T23:59"]),
        ("--from=2026-07-07", ["07T00:00", "07T00:00"]),
        ("--from=2026-07-06T23:00 --to=2026-07-06", ["06T23:59"]),
        ("--timezone=America/New_York --labels=siren", ["06T19:00"]),
        ("--from=2027-01-01", []),
    ],
)
def test_flags_choose_the_bouts(tmp_path, week, flags, starts):
    assert [bout["start"][8:16] for bout in list_bouts(tmp_path, week, *flags.split())] == starts
    assert len(make_page(tmp_path, week, *flags.split()).tables.get("All bouts", [0])) == 1 + len(starts)


def test_the_page_has_totals_and_tells_quiet_hours_from_unrecorded_ones(tmp_path, week):
    diary = make_page(tmp_path, week, "--labels=dog")
    assert diary.tables["Totals by day"][1:] == [
        ["Mon 6 Jul 2026", "2 h 00 min", "3", "17 s", "1", "5.0 s", "4", "8.0 s"],
        ["Tue 7 Jul 2026", "2 h 30 min", "0", "2 min 05 s", "0", "2 min 05 s", "1", "2 min 03 s"],
        ["Wed 8 Jul 2026", "Not recorded"],
        ["Thu 9 Jul 2026", "3 h 00 min", "0", "0 s", "0", "0 s", "0", "0 s"],
        ["All days", "7 h 30 min", "3", "2 min 22 s", "1", "2 min 10 s", "5", "2 min 11 s"],
    ]
    assert diary.chart_row("Mon 6 Jul 2026") == "/" * 22 + "11"
    assert diary.chart_row("Tue 7 Jul 2026") == "2.~" + "/" * 21
    assert diary.chart_row("Thu 9 Jul 2026") == "/" * 12 + "..." + "/" * 9
    assert [diary.tables[name][1][0] for name in ("Longest bouts", "Loudest bouts")] == ["3", "1"]
    for words in "Europe/London", "found by a computer model", "No event has been confirmed", "home", "dog 0.625":
        assert words in diary.text
    assert not {"script", "img", "link"} & diary.tags
    assert "At night (22:00\N{EN DASH}06:00): 3 bouts" in make_page(tmp_path, week, "--night=22:00-06:00").text


def test_a_sound_that_was_listened_for_and_never_heard_gets_a_chart(tmp_path, week):
    diary = make_page(tmp_path, week, "--labels=cat")
    assert "No bouts in 7 h 30 min of recording" in diary.text
    assert diary.chart_row("Mon 6 Jul 2026").endswith("/..")


def test_without_a_manifest_no_hour_is_called_quiet_or_unrecorded_on_a_guess(tmp_path):
    diary = make_page(tmp_path, write_table(tmp_path / "events.csv", WEEK, manifest=False), "--labels=dog")
    assert diary.chart_row("Tue 7 Jul 2026") == "2" + "/" * 23
    for words in "not known to be recorded", "does not say which model", "UTC+01:00":
        assert words in diary.text


def test_days_of_23_and_25_hours(tmp_path):
    recordings = {
        "spring.wav": ("2026-03-29 00:00+00:00", 23, [event(3590, 3620)]),
        "autumn.wav": ("2026-10-25 00:00+01:00", 25, [event(5400, 5440), event(9000, 9040)]),
    }
    diary = make_page(tmp_path, write_table(tmp_path / "events.csv", recordings))
    assert [row[:2] for row in diary.tables["Totals by day"][1:4]] == [
        ["Sun 29 Mar 2026 (23 hours)", "23 h 00 min"],
        ["Mon 30 Mar 2026 to Sat 24 Oct 2026", "Not recorded"],
        ["Sun 25 Oct 2026 (25 hours)", "25 h 00 min"],
    ]
    assert diary.chart_row("Sun 29 Mar 2026") == "1-1" + "." * 21
    assert diary.chart_row("Sun 25 Oct 2026") == ".2" + "." * 22
    assert [row[2:5] for row in diary.tables["All bouts"][1:]] == [
        ["00:59:50", "02:00:20", "30 s"],
        ["01:30:00 BST", "01:30:40 BST", "40 s"],
        ["01:30:00 GMT", "01:30:40 GMT", "40 s"],
    ]


@pytest.mark.parametrize("name", ["Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC-03:30"])
def test_times_in_bulk_are_those_given_one_by_one(name):
    times = np.concatenate(
        [1.79e9 + np.random.default_rng(0).uniform(0, 4e7, 300), 1_792_890_000 - np.arange(3) / 2000]
    )
    assert iso_times(times, find_zone(name)) == [iso_time(time, find_zone(name)) for time in times.tolist()]


def test_only_calibrated_levels_are_called_dba_and_scales_are_not_mixed(tmp_path, week):
    assert "dB(A)" not in make_page(tmp_path, week).html
    assert (
        "The loudest reached 90.0 dB(A), over a background of 50.0"
        in make_page(tmp_path, week, "--calibration=100").text
    )
    events = [event(0, 1, lafmax=-3), event(2, 3, lafmax=-4, unit="dB(A)"), event(100, 101, lafmax=-1)]
    mixed = write_table(tmp_path / "mixed.csv", {"a.wav": ("2026-07-06 22:00Z", 1, events)})
    assert [(bout["level"], bout["level_unit"]) for bout in list_bouts(tmp_path, mixed)] == [
        ("-4.0", "dB(A)"),
        ("-1.0", "dBFS"),
    ]
    assert len(make_page(tmp_path, mixed).tables["Loudest bouts"]) == 2


@pytest.mark.parametrize(
    ("names", "later", "bouts"),
    [
        (("2026-07-06/rec.wav", "2026-07-07/rec.wav"), "00:00:00", 1),
        (("monday.wav", "tuesday.wav"), "00:00:00", 1),
        (("garden/a.wav", "porch/a.wav"), "00:00:00", 2),
        (("mic1_20260706_230000.wav", "mic2_20260706_230000.wav"), None, 2),
    ],
)
def test_bouts_join_across_files_of_one_microphone_only(tmp_path, names, later, bouts):
    second = (f"2026-07-07 {later}Z", 1, [event(1, 2)]) if later else ("2026-07-06 23:00Z", 1, [event(3599, 3600)])
    recordings = dict(zip(names, [("2026-07-06 23:00Z", 1, [event(3598, 3599)]), second], strict=True))
    assert len(list_bouts(tmp_path, write_table(tmp_path / "events.csv", recordings))) == bouts


def test_what_is_given_twice_counts_once(tmp_path, week):
    once = list_bouts(tmp_path, week)
    assert list_bouts(tmp_path, week, week, write_table(tmp_path / "events.jsonl", WEEK)) == once
    week.write_text(2 * week.read_text())
    assert list_bouts(tmp_path, week) == once


def test_verdicts_edits_and_events_without_times_are_stated(tmp_path):
    table = write_table(tmp_path / "events.csv", {**WEEK, "untimed.wav": (None, 1, [event(1, 2)])})
    lines, verdicts = table.read_text().splitlines(), ["verdict", "Right", "", "wrong", "", "", "", "", ""]
    edited = [f"{line},{verdict}\n" for line, verdict in zip(lines, verdicts, strict=True) if "siren" not in line]
    (tmp_path / "checked.csv").write_text("".join(edited))
    diary = make_page(tmp_path, tmp_path / "checked.csv", tmp_path / "events.csv.recordings.json")
    for words in (
        "confirmed 1 of the 4 events",
        "1 event that a person marked as wrong",
        "1 event with no time",
        "rows taken out: 2",
    ):
        assert words in diary.text
    assert [row[-2] for row in diary.tables["All bouts"]] == ["Confirmed", "1 of 2", ""]


@pytest.mark.parametrize("text", ['<script>alert("x")</script>', '=HYPERLINK("a";"b"),c', "{{ 7 * 7 }}&amp;", "-犬"])
def test_names_labels_and_titles_stay_text(tmp_path, text):
    recordings = {
        text: ("2026-07-06 22:00Z", 1, [event(1, 2, text)]),
        "other/b.wav": ("2026-07-06 22:00Z", 1, [event(3, 4)]),
    }
    table = write_table(tmp_path / "events.csv", recordings)
    diary = make_page(tmp_path, table, f"--title={text}")
    assert "script" not in diary.tags
    assert diary.tables["All bouts"][1][4].startswith(text)
    assert diary.tables["All bouts"][1][-1].startswith(text)
    bout, is_formula = list_bouts(tmp_path, table)[0], text[0] in "=-"
    assert (bout["source"], bout["label"]) == ((f"./{text}", f"'{text}") if is_formula else (text, text))


def test_a_page_of_too_many_bouts_lists_the_longest_and_says_so(tmp_path, week, monkeypatch):
    monkeypatch.setattr(page, "MOST_LISTED_BOUTS", 2)
    assert [row[0] for row in make_page(tmp_path, week).tables["The 2 longest of 4 bouts"][1:]] == ["3", "4"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("events.csv --out events.csv", 2, "is a table of events"),
        ("untimed.csv --out events.csv", 2, "is a table of events"),
        ("events.csv --out diary.pdf", 2, "print the .html"),
        ("missing.csv", 1, "No such file"),
        ("untimed.csv", 1, "--timezone"),
        ("empty.csv", 1, "no events"),
        ("events.csv --labels dgo", 2, "did you mean dog"),
        ("events.csv --sources attic", 2, "no source 'attic'"),
        ("events.csv --from 06/07/2026", 2, "either way round"),
        ("events.csv --from 2026-07-08 --to 2026-07-06", 2, "before --to"),
        ("events.csv --from 1971-01-01", 1, "shorter period"),
        ("events.csv --calibration -20", 1, "from 0 to 200"),
        ("events.csv.recordings.json", 2, "name its table first"),
        ("events.csv broken.recordings.json", 1, "not as `tag` wrote it"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_nothing(tmp_path, week, monkeypatch, capsys, arguments, status, cause):
    write_table(tmp_path / "untimed.csv", {"a.wav": (None, 1, [event(1, 2)])})
    for name, text in {"empty.csv": "", "broken.recordings.json": '{"version": 1}', "diary.html": "earlier"}.items():
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    assert main(["report", "--out=diary.html", "--timezone=UTC", *arguments.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
