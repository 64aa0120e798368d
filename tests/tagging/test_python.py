import io

import numpy as np
import pytest

import streamsed
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.errors import AudioError
from tests.tagging.commands import demo_samples, tag


def test_a_path_an_open_file_and_an_array_give_the_same():
    events, frames = streamsed.tag(DEMO_RECORDING), streamsed.score(DEMO_RECORDING)
    assert events
    assert frames.embeddings is None
    assert frames.scores.shape == (len(frames.edges) - 1, len(frames.labels))
    with DEMO_RECORDING.open("rb") as file:
        assert streamsed.tag(file) == events
        assert not file.closed
    for other in (
        streamsed.score(io.BytesIO(DEMO_RECORDING.read_bytes())),
        streamsed.score(demo_samples(), sample_rate=16_000),
    ):
        np.testing.assert_allclose(other.scores, frames.scores, atol=1e-4)
        np.testing.assert_array_equal(other.edges, frames.edges)


def test_what_is_no_sound_gets_a_clear_error():
    with DEMO_RECORDING.open() as text, pytest.raises(AudioError, match="'rb'"):
        streamsed.tag(text)
    with pytest.raises(AudioError, match="the open file"):
        streamsed.score(io.BytesIO(b"no sound"))
    nothing = streamsed.score(np.zeros(0), sample_rate=16_000, labels=["dog"], embed=True)
    assert (nothing.edges.tolist(), nothing.scores.shape, len(nothing.embeddings)) == ([0], (0, 1), 0)


@pytest.mark.parametrize("with_tagger", [False, True])
def test_tag_writes_the_embeddings_and_scores_that_python_gives(tmp_path, plus, with_tagger):
    model = plus if with_tagger else "home"
    frames = streamsed.score(DEMO_RECORDING, model=model, embed=True)
    np.testing.assert_allclose(frames.scores, streamsed.score(DEMO_RECORDING, model=model).scores, atol=1e-4)
    outputs = [f"--embeddings={tmp_path / 'e'}", f"--scores={tmp_path / 's'}", f"--model={model}"]
    assert main(["tag", str(DEMO_RECORDING), *outputs]) == 0
    with np.load(tmp_path / "e" / "demo.npz") as stored:
        assert stored["embeddings"].std(axis=0).any()
        np.testing.assert_allclose(stored["embeddings"], frames.embeddings, atol=1e-4)
        np.testing.assert_array_equal(stored["edges"], frames.edges)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "s" / "demo.tsv", skiprows=1)[:, 2:], frames.scores, atol=1e-3)


def test_workers_write_embeddings_and_a_rerun_replaces_a_lost_one(tmp_path):
    (tmp_path / "in" / "night").mkdir(parents=True)
    for name in "a.flac", "night/b.flac":
        (tmp_path / "in" / name).write_bytes(DEMO_RECORDING.read_bytes())
    arguments = "in", "--embeddings=e", "--output=events.csv", "--jobs=1"
    tag(*arguments, cwd=tmp_path)
    (tmp_path / "e" / "night" / "b.npz").unlink()
    assert "1 unchanged" in tag(*arguments, cwd=tmp_path).stderr
    with np.load(tmp_path / "e" / "night" / "b.npz") as stored:
        assert stored["embeddings"].shape == streamsed.score(DEMO_RECORDING, embed=True).embeddings.shape


def test_an_engine_steps_many_streams():
    engine = streamsed.Engine()
    hall, porch = engine.open(16_000), engine.open(48_000, streamsed.StreamOptions(labels=["dog"]))
    updates = engine.step({hall: demo_samples(), porch: np.zeros(48_000)}, ending=[hall, porch])
    closed = sorted((event.onset, event.label) for event in updates[hall].events if event.offset is not None)
    assert closed == [(event.onset, event.label) for event in streamsed.tag(DEMO_RECORDING)]
    assert updates[porch].scores.shape == (25, 1)
