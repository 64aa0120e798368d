import csv
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.errors import DataError
from streamsed.evaluation import labels, tables
from streamsed.evaluation.labels import Label, read_durations, read_labels
from streamsed.evaluation.names import match_files

HEADER = "filename\tonset\toffset\tevent_label\n"
ROWS = "a.wav\t1.5\t2.25\tdog\na.wav\t61.5\t63\tdog\nb.wav\t0\t4.5\trunning water\n"
CLEAN = {"a.wav": [Label(1.5, 2.25, "dog"), Label(61.5, 63, "dog")], "b.wav": [Label(0, 4.5, "running water")]}
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
PROPERTY = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")

    def save(text, name="labels.tsv"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return save


SAME_AS_CLEAN = {
    "DCASE": HEADER + ROWS,
    "no header": ROWS,
    "commas": (HEADER + ROWS).replace("\t", ","),
    "commas and spaces": (HEADER + ROWS).replace("\t", " , "),
    "semicolons and decimal commas": (HEADER + ROWS).replace("\t", ";").replace(".5", ",5").replace(".25", ",25"),
    "quoted decimal commas": 'file,start,end,class\na.wav,"1,5","2,25",dog\na.wav,"61,5",63,dog\n'
    'b.wav,0,"4,5",running water',
    "BOM and CRLF": "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
    "CR": (HEADER + ROWS).replace("\n", "\r"),
    "capitals": HEADER.upper() + ROWS,
    "blank rows": "\n\t\t\t\n" + HEADER + ROWS.replace("\n", "\n\n\t\t\t\n"),
    "a title": 'Garden labels, "final"; by Ann\nMay\t2026\n\n' + HEADER + ROWS,
    "a title and no header": "Garden labels\n" + ROWS,
    "joined tables": HEADER + ROWS.replace("b.wav", HEADER + "# second day\nb.wav"),
    "other columns": "note\tlabel\tend (s)\tfile\tstart (s)\n\tdog\t2.25\ta.wav\t1.5\n"
    '"two\nlines"\tdog\t63\ta.wav\t61.5\n\trunning water\t4.5\tb.wav\t0\n',
    "clock times": HEADER + ROWS.replace("61.5\t63", "1:01.5\t0:01:03"),
    "durations": "file,onset,duration,label\na.wav,1.5,.75,dog\na.wav,61.5,1.5,dog\nb.wav,0,4.5,running water\n",
    "TUT": ROWS.replace(".wav", ".wav\tstreet").replace("\n", "\tmixture\ta001\n"),
    "Raven, several files and views": f"{RAVEN}\tBegin File\tFile Offset (s)\tAnnotation\n"
    "1\tWaveform 1\t1\t1.5\t2.25\t0\t8000\ta.wav\t1.5\tdog\n1\tSpectrogram 1\t1\t1.5\t2.25\t0\t8000\ta.wav\t1.5\tdog\n"
    "2\tSpectrogram 1\t1\t61.5\t63\t0\t8000\ta.wav\t61.5\tdog\n"
    "3\tSpectrogram 1\t1\t100.1\t104.6\t0\t8000\tb.wav\t0\trunning water\n",
    "JSON lines": '{"file": "a.wav", "onset": 1.5, "offset": 2.25, "label": "dog", "time": null}\n'
    '{"label": "dog", "file": "a.wav", "onset": 61.5, "offset": 63}\n'
    '{"file": "b.wav", "onset": 0, "offset": 4.5, "label": "running water"}\n',
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_form_gives_the_clean_result(saved, form):
    assert read_labels(saved(SAME_AS_CLEAN[form])) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a.wav\t3\t2\tdog", "row 2: the offset 2 comes before the onset 3"),
        (HEADER + "\na.wav\t-1\t2\tdog", "row 3: the onset is '-1'"),
        (HEADER + "a.wav\tnan\t2\tdog", "row 2: the onset is 'nan'"),
        (HEADER + "a.wav\t1\t\tdog", "row 2: the offset is empty"),
        (HEADER + "a.wav\t1\t2\t", "row 2: it has times but no label"),
        (HEADER + ROWS + "\t1\t2\tdog", "row 5: it has no file name"),
        (HEADER + ROWS + "a.wav 1 2 dog", "row 5: .* use the same separator"),
        (HEADER + ROWS + "a.wav\t1,234\t1,235\tdog", "row 5: .* both '.' and ','"),
        (HEADER + "a.wav\t1\t1e9\tdog", "row 2: .* over 30 days"),
        (HEADER + 'a.wav\t1\t2\t"dog\n' + ROWS, "row 2: .* quotation marks"),
        (HEADER + 'a.wav\t1\t2\t"dog\na.wav\t3\t4\tcat"', "row 2: a cell holds '.n'"),
        ("file,onset,offset,label\na.wav,1,5,2,5,dog", "row 2: it has 6 cells where the table has 4"),
        ("a.wav,1,5,2,5,dog", "row 1: cannot tell the columns"),
        ("von\tDauer\twas\n1\t2\tdog", "row 1: cannot tell the columns"),
        ("a.wav\t1\tx\tdog\n" + ROWS, "row 1: cannot tell the columns"),
        ("a.wav 1 2 dog\n" + ROWS, "row 2: .* use the same separator"),
        (ROWS + HEADER + ROWS, "row 4: the onset is 'onset'"),
        ("filename\tevent_labels\na.wav\tDog,Cat", "row 1: cannot tell the columns"),
        ("file\tonset\tonset\toffset\tlabel\n", "row 1: two columns are named 'onset'"),
        (f"{RAVEN}\tSpecies\tAnnotation\n", "row 1: .* --label-column: .*'Species', 'Annotation'"),
        (f"{RAVEN}\tBegin File\tClass\n1\tv\t1\t1\t2\t0\t9\ta\tx\n2\tv\t1\t7\t8\t0\t9\tb\tx", "row 3: .*File Offset"),
        (HEADER, "lists no recording"),
        ((HEADER + "a.wav\t1\t2\tcafé").encode("cp1252"), "row 2: this is not UTF-8"),
        ((HEADER + ROWS).encode("utf-16"), "row 1: this is not UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_with_its_row_and_cause(saved, text, message):
    with pytest.raises(DataError, match=f"labels.tsv.*{message}"):
        read_labels(saved(text))


def test_recordings_without_events_are_kept(saved):
    assert read_labels(saved(HEADER + "a.wav\t\t\t\nb\nc.wav\tNaN\tNaN\tNaN\n")) == {"a.wav": [], "b": [], "c.wav": []}
    assert read_labels(saved("q.wav\thome\na.wav\thome\t1\t2\tdog\n")) == {"q.wav": [], "a.wav": [Label(1, 2, "dog")]}


def test_thousands_are_read_where_a_decimal_mark_follows(saved):
    assert read_labels(saved("1,234.5\t1,300.0\tdog")) == read_labels(saved("1.234,5\t1 300,0\tdog"))
    assert read_labels(saved("1,234\t1,300\tdog")) == {"labels": [Label(1.234, 1.3, "dog")]}


def test_spellings_of_a_label_are_one_class(saved):
    (events,) = read_labels(saved("1\t2\tDog bark\n3\t4\tdog_bark\n5\t6\tdog_bark\n")).values()
    assert {event.label for event in events} == {"dog_bark"}


def test_audacity_frequencies_are_passed_over_and_point_labels_reported(saved, caplog):
    path = saved("1.000000\t2.000000\tdog\n\\\t100.0\t-1.000000\n3.000000\t3.000000\tcat\n", "take.1.txt")
    assert read_labels(path) == {"take.1": [Label(1, 2, "dog")]}
    assert "left out: 1, the first on row 3" in caplog.text


def test_a_folder_holds_a_table_for_each_recording(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/a.Table.1.selections.txt").write_text(
        f"{RAVEN}\tCall Type\tNotes\n1\tv\t1\t1\t2\t0\t9\thoot\tfar"
    )
    (tmp_path / "b.ann").write_text("3\t4\tcar\n")
    (tmp_path / "quiet.txt").write_text("")
    (tmp_path / "._b.ann").write_bytes(b"\0\5\x16\7\xff")
    (tmp_path / "b.wav").write_bytes(b"RIFF\xff")
    expected = {"b": [Label(3, 4, "car")], "quiet": [], "site/a": [Label(1, 2, "hoot")]}
    assert read_labels(tmp_path, label_column="call type") == expected


def test_limits(saved, tmp_path):
    with (tmp_path / "huge.tsv").open("wb") as file:
        file.truncate(tables.MAX_MEGABYTES * 2**20 + 1)
    with pytest.raises(DataError, match="over the limit of 100 MB"):
        read_labels(tmp_path / "huge.tsv")
    with pytest.raises(DataError, match="over 10,000 different labels"):
        read_labels(saved("".join(f"1\t2\tnote{number}\n" for number in range(labels.MAX_CLASSES + 1))))


def test_durations(saved):
    assert read_durations(saved("Filename;Duration (s)\na.wav;9,5\n")) == read_durations(saved("a.wav\t9.5"))
    with pytest.raises(DataError, match=r"row 2: 'a\.wav' has another duration"):
        read_durations(saved("a.wav\t9.5\na.wav\t10"))


WORDS = st.text("abcéß猫 ,;|\"'.=", max_size=8).map(lambda text: f"x{text}z")
EVENTS = st.tuples(st.integers(0, 10**7), st.integers(1, 10**5), st.sampled_from(["dog", 'a "b", c; d|e', "猫"]))


@PROPERTY
@given(
    st.dictionaries(WORDS.map("{}.wav".format), st.lists(EVENTS, max_size=3), min_size=1, max_size=4),
    st.permutations(range(4)),
    st.sampled_from("\t,;"),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.lists(WORDS, max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_way_of_saving_reads_back(saved, files, order, separator, mark, newline, quoting, title, encoding):
    truth = {
        file: [Label(start / 1000, (start + length) / 1000, label) for start, length, label in events]
        for file, events in files.items()
    }
    rows = [["FileName", "Onset (s)", "offset", "Event Label"]]
    for file, events in truth.items():
        cells = [
            [str(onset).replace(".", mark), str(offset).replace(".", mark), label] for onset, offset, label in events
        ]
        rows += [[file, *each] for each in cells or [["", "", ""]]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([title, *([row[column] for column in order] for row in rows)])
    assert read_labels(saved(text.getvalue().encode(encoding))) == truth


@PROPERTY
@given(
    st.sampled_from(list(SAME_AS_CLEAN.values())),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.text('\t\n\r\0,;"\\{}[:.-e19a ', max_size=4))),
)
def test_a_damaged_table_gives_sound_labels_or_one_line(saved, text, edits):
    for start, length, new in edits[:4]:
        text = text[: start % (len(text) + 1)] + new + text[start % (len(text) + 1) + length :]
    try:
        outcome = all(0 <= on < off and label for each in read_labels(saved(text)).values() for on, off, label in each)
    except DataError as error:
        outcome = "labels.tsv" in str(error) and len(str(error).splitlines()) == 1
    assert outcome


@pytest.mark.parametrize(
    ("name", "found", "match"),
    [
        ("Y0_30.000_40.000.wav", ["Y0_30.000_40.000", "Y0_30.000_40.500"], "Y0_30.000_40.000"),
        ("Y0_30.000_40.000", ["Y0_30.000_40.000.flac", "Y0_30.000_40.flac"], "Y0_30.000_40.000.flac"),
        ("CAFE\u0301.WAV", ["café.wav"], "café.wav"),
        ("Yab.wav", ["YAB.wav", "Yab.wav"], "Yab.wav"),
        ("a.wav", ["a.flac", "a.wav"], "a.wav"),
        ("a.wav", ["may/a.wav"], "may/a.wav"),
        ("C:\\audio\\may\\a.wav", ["a.wav", "may/a.wav", "june/a.wav"], "may/a.wav"),
        ("may/a.wav", ["june/a.wav"], None),
    ],
)
def test_a_name_finds_its_file(name, found, match):
    assert match_files([name], found).get(name) == match


def test_no_file_is_taken_for_another():
    assert match_files(["a.wav", "a.flac", "may/a.wav"], ["a.wav"]) == {"a.wav": "a.wav"}
    with pytest.raises(DataError, match=r"could be may/a\.wav or june/a\.wav"):
        match_files(["a.wav"], ["may/a.wav", "june/a.wav"])
    with pytest.raises(DataError, match=r"both may/a\.wav and june/a\.wav"):
        match_files(["may/a.wav", "june/a.wav"], ["a.wav"])


@pytest.mark.parametrize("first", ["0.500000\t0.500000\t\n", "0,5\t0,5\n", "0.5\t0.5\t\n\\\t100\t200\n"])
def test_an_audacity_file_may_begin_with_an_unnamed_point(saved, first):
    assert read_labels(saved(f"{first}1\t2\tdog\n", "take.txt")) == {"take": [Label(1, 2, "dog")]}


def test_headings_that_differ_in_a_vowel_sign_are_told_apart(saved):
    table = saved("file,onset,offset,\u0928\u093e\u092e,\u0928\u092e\na.wav,1,2,dog,no\n")
    assert read_labels(table, "\u0928\u093e\u092e") == {"a.wav": [Label(1, 2, "dog")]}


def test_a_large_table_takes_little_memory_for_each_row(saved):
    path = saved(HEADER + "a.wav\t1\t2\tdog\n" * 20_000)
    tracemalloc.start()
    try:
        read_labels(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150 * 20_000
