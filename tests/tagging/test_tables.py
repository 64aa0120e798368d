import io
import json
from pathlib import Path

import numpy as np
import pytest

from streamsed.detection.events import Event
from streamsed.recordings.inputs import Recording
from streamsed.tagging.job import Outcome, Status
from streamsed.tagging.overview import COLUMNS, Overview
from streamsed.tagging.tables import TABLES, TableLayout, write_report
from tests.tagging.commands import rows


def result(name, label="dog", seconds=10.0, rate=48_000, start_time=None):
    events = [Event(label, 1.5, 2.25, 0.91234, -20.44, False, -31.26, -24.0, None)] if label else []
    return Recording(Path("/disk") / name, name), Outcome(Status.OK, "", events, seconds, rate, start_time)


def written(format, *results):
    file = io.StringIO()
    table = TABLES[format](file, TableLayout(name_width=5, label_width=3, model_rate=16_000, channel=None))
    for recording, outcome in results:
        table.add(recording, outcome)
    return file.getvalue()


def test_tsv_is_dcase():
    assert written("tsv", result("a.wav")) == "filename\tonset\toffset\tevent_label\na.wav\t1.500\t2.250\tdog\n"


def test_audacity_has_no_header():
    assert written("audacity", result("a.wav")) == "1.500000\t2.250000\tdog\n"


def test_jsonl_has_the_time_of_the_onset():
    assert json.loads(written("jsonl", result("a.wav", start_time=86_400.0))) == {
        "file": "a.wav",
        "onset": 1.5,
        "offset": 2.25,
        "label": "dog",
        "score": 0.912,
        "time": "1970-01-02T00:00:01.500Z",
        "level_dbfs": -20.4,
        "laeq": -31.3,
        "lafmax": -24.0,
        "la90": None,
        "level_unit": "dBFS",
        "early_only": False,
    }


def test_raven_counts_time_through_every_file_and_stays_below_nyquist():
    text = written("raven", result("a.wav"), result("quiet.wav", None, 60.0), result("b.wav", rate=8000))
    columns = "Selection", "Begin Time (s)", "End Time (s)", "File Offset (s)", "High Freq (Hz)"
    table = rows(text, "\t")
    assert [[float(row[column]) for column in columns] for row in table] == [
        [1, 1.5, 2.25, 1.5, 8000],
        [2, 71.5, 72.25, 1.5, 4000],
    ]
    assert Path(table[1]["Begin Path"]) == Path("/disk/b.wav")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_no_name_or_label_becomes_a_formula(text):
    (row,) = rows(written("csv", result(text, text)))
    assert (row["file"], row["label"]) == (f"./{text}", f"'{text}")
    report = io.StringIO()
    write_report(report, [result(text)], ",")
    assert rows(report.getvalue())[0]["file"] == f"./{text}"


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_odd_names_stay_in_their_cell(format, delimiter):
    name = '"a",\tb;\nc.wav'
    (row,) = rows(written(format, result(name)), delimiter)
    assert next(iter(row.values())) == name


@pytest.mark.parametrize("format", ["table", "raven"])
def test_formats_without_quoting_spell_control_characters_out(format):
    _, line = written(format, result("a\n\x1b[2J.wav")).splitlines()
    assert "a\\n\\x1b[2J.wav" in line


def test_a_plot_of_hours_keeps_a_short_peak_in_bounded_memory():
    overview = Overview(1)
    for minute in range(300):
        values = np.zeros((1500, 1), np.float32)
        values[0] = minute == 100
        overview.add(np.linspace(60 * minute, 60 * minute + 60, 1501), values)
    assert len(overview.values) <= 3 * COLUMNS
    assert overview.edges[overview.values.argmax()] == pytest.approx(6000, abs=20)
    assert overview.values.sum() == 1
