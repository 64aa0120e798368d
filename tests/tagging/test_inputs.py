import os
from contextlib import closing

import pytest

from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.errors import DataError
from streamsed.recordings.inputs import Inputs, find_recordings
from streamsed.tagging.job import Job
from streamsed.tagging.ledger import Ledger

JOB = Job(None, "digest", RunOptions(), StreamOptions())


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def files(*names, content=b"x"):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)

    return files


def listed(*arguments, exclude=()):
    with closing(Ledger(None, JOB)) as ledger:
        ledger.list_inputs(Inputs(arguments, exclude))
        return [recording for _, recording in ledger.recordings() if not recording.skipped]


def names(*arguments, **options):
    return [recording.name for recording in listed(*arguments, **options)]


def test_folders_are_walked_in_order_past_what_is_not_audio(make):
    make("d/b.WAV", "d/a/z.mp4", "d/a b/y.flac", "d/notes.txt", "d/._b.WAV", "d/.Trashes/old.wav", "d/photo.jpg")
    make("d/FILE0001.CHK", content=b"RIFF\0\0\0\0WAVEfmt ")
    assert names("d") == ["FILE0001.CHK", "a/z.mp4", "a b/y.flac", "b.WAV"]
    assert {recording.name for recording in find_recordings(["d"])} == set(names("d"))


def test_arguments_keep_their_order_and_repeats_count_once(make):
    make("x/take.wav", "y/take.wav", "y/other.wav")
    assert names("y/take.wav", "x", "y", "x/../x/take.wav") == ["y/take.wav", "x/take.wav", "y/other.wav"]


def test_wildcards_are_expanded_unless_a_file_has_that_name(make):
    make("d/[1] a.wav", "d/[1] b.wav", "d/[1] c.txt", "d/deep/e.wav")
    assert names("d/[1]*") == ["[1] a.wav", "[1] b.wav"]
    assert names("d/[1] a.wav") == ["[1] a.wav"]
    assert names("d/**/*.wav") == ["[1] a.wav", "[1] b.wav", "deep/e.wav"]
    assert "no such file" in listed("d/*.ogg")[0].error


def test_no_two_inputs_share_an_output_on_any_file_system(make):
    make("d/a.wav", "d/a.mp3", "d/a.wav.flac", "d/b.wav", "d/b.txt", "d/C.wav", "d/c.WAV")
    stems = {recording.name: recording.stem for recording in listed("d")}
    assert len({stem.lower() for stem in stems.values()}) == len(stems)
    assert (stems["a.wav"], stems["a.mp3"], stems["b.wav"]) == ("a.wav", "a.mp3", "b")


def test_outputs_are_not_inputs(make, tmp_path):
    make("d/a.wav", "d/clips/a/dog.wav")
    assert names("d", exclude=[tmp_path / "d/clips"]) == ["a.wav"]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_links_are_followed_but_not_in_circles(make, tmp_path):
    make("d/a.wav", "elsewhere/b.wav")
    (tmp_path / "d/loop").symlink_to(tmp_path / "d")
    (tmp_path / "d/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "d/gone.wav").symlink_to(tmp_path / "nowhere")
    assert [(it.name, bool(it.error)) for it in listed("d")] == [("a.wav", 0), ("gone.wav", 1), ("more/b.wav", 0)]


def test_a_name_that_is_not_utf_8_is_spelled_out(make):
    try:
        make(os.fsdecode(b"d/caf\xe9.wav"))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes Unicode names alone")
    (recording,) = listed("d")
    assert recording.name == "caf\\xe9.wav"
    assert recording.path.exists()


def test_a_ledger_in_use_or_damaged_is_refused(tmp_path):
    with closing(Ledger(tmp_path / "resume", JOB)), pytest.raises(DataError, match="another run"):
        Ledger(tmp_path / "resume", JOB)
    with closing(Ledger(tmp_path / "resume", JOB)), pytest.raises(DataError, match="another run"):
        Ledger(tmp_path / "resume", JOB)
    (tmp_path / "resume").write_text("scribbled over" * 100)
    with pytest.raises(DataError, match="delete it"):
        Ledger(tmp_path / "resume", JOB)
