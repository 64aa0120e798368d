"""The reader of settings files and recipes: its limits, and files saved or damaged in any way."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.errors import SettingsError
from streamsed.service.settings import Settings, load_settings
from streamsed.settings_files import MAX_DEPTH, MAX_MEGABYTES, read_yaml

SAMPLE = """\
labels: [dog, cat]
streams:
  porch: &camera
    source: rtsp://cam/
    password: hush
    thresholds: {dog: 0.7}
  yard:
    <<: *camera
    gain_db: -2.5
server:
  port: ${UNSET_PORT:-9000}
"""
SCRAPS = [*"\n\t :-,[]{}&*!|>'\"%#?=\0\xa0", "<<", "!!int ", "!!bool ", "!!set ", '"\\U99999999"', "2024-13-01", "${"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "settings.yaml"

    def save(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return save


def doubling(line):
    return "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {line.format(f'*a{n}')}\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (MAX_MEGABYTES * 10**6 + 1), f"is over {MAX_MEGABYTES} MB"),
        (doubling("[{0}, {0}]"), "counting those that aliases repeat"),
        (doubling("{{<<: [{0}, {0}]}}"), "counting those that aliases repeat"),
        (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]", "counting those that aliases repeat"),
        ("a: &a [*a]", "within itself"),
        ("a: " + "[" * 2000, f"over {MAX_DEPTH} deep"),
        (doubling("[[[{0}]]]"), f"over {MAX_DEPTH} deep"),
        ("a: 2024-13-01", "line 1 .* no proper timestamp"),
        ("a: 1\n[b]: 2", "line 2 .* key is in brackets"),
        ("a: 1\nb:\xa02\nc: 3", "no-break spaces"),
    ],
    ids=range(10),
)
def test_a_file_past_a_limit_or_out_of_shape_is_refused(saved, text, words):
    with pytest.raises(SettingsError, match=words):
        read_yaml(saved(text))


def test_a_thousand_streams_are_within_the_limits(saved):
    streams = "".join(f"  camera {number}: *camera\n" for number in range(1000))
    assert len(load_settings(saved(SAMPLE.replace("server:", f"{streams}server:"))).streams) == 1002


@pytest.mark.parametrize("number", ["1,000", "1.000,5", "5 s"])
def test_a_number_in_doubt_is_refused(saved, number):
    with pytest.raises(SettingsError, match="hop: must be a plain number"):
        load_settings(saved(f"hop: {number}"))


@settings(max_examples=60)
@given(
    names=st.lists(st.text("ab1 é:#'-", min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=3, unique=True),
    password=st.text("01a é#:'\"\\{}*&%", max_size=8),
    hundredths=st.integers(0, 100),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    mark=st.sampled_from(".,"),
    separator=st.sampled_from([",", ", ", "; "]),
    style=st.fixed_dictionaries({"indent": st.integers(2, 6), "default_flow_style": st.booleans()}),
    newline=st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_way_of_saving_reads_back(
    saved, names, password, hundredths, case, mark, separator, style, newline, encoding
):
    clean = {"source": "rtsp://cam/", "password": password, "threshold": hundredths / 100, "transport": "udp"}
    typed = {**clean, "threshold": str(clean["threshold"]).replace(".", mark), "transport": case("udp")}
    stream = {case(key): value for key, value in typed.items()}
    tree = {case("labels"): f"dog{separator}cat", case("streams"): dict.fromkeys(names, stream)}
    text = "# Ma maison à moi\n" + yaml.safe_dump(tree, allow_unicode=True, width=1000, **style)
    expected = Settings(labels=["dog", "cat"], streams=dict.fromkeys(names, clean))
    assert load_settings(saved(text.replace("\n", newline), encoding)) == expected


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 12), st.sampled_from(SCRAPS)), max_size=3))
def test_a_damaged_file_gives_settings_or_one_line(saved, edits):
    text = SAMPLE
    for at, length, scrap in edits:
        text = text[:at] + scrap + text[at + length :]
    for read in read_yaml, load_settings:
        try:
            assert isinstance(read(path := saved(text)), dict | Settings)
        except SettingsError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
            assert str(error).isprintable()  # noqa: PT017
