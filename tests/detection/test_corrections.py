"""Events that are held back: the gate by itself, and corrections in a model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamsed
from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.detection.clock import Clock
from streamsed.detection.corrections import LabelCorrections
from streamsed.detection.embedding_space import EmbeddingSpace
from streamsed.detection.events import Event, Update
from streamsed.detection.gate import HoldBackGate, Reason
from streamsed.detection.model import load_model
from streamsed.detection.recent_frames import RecentFrames
from streamsed.detection.taught import normalise
from tests.teaching.sounds import RATE, save

FRAME = 0.04


class Until:
    """Holds back everything but cats, up to some time."""

    def __init__(self, seconds, patience=0.0):
        self.seconds, self.patience = seconds, patience

    def may_hold_back(self, event):
        return event.label != "cat"

    def find_reason(self, _event, _frames, seconds):
        return Reason("test", None, self.patience) if seconds <= self.seconds else None


def through(judge, spans, step_frames=2, label="dog"):
    """Each event that comes out, after the time at which it did. The decoder is taken to be 0.12 s late."""
    frames, out = RecentFrames(), []
    gate = HoldBackGate(judge, frames)
    due = [(at + 0.12, Event(label, a, b if at == b else None, 0.9, -20)) for a, b in spans for at in (a, b)]
    for first in range(0, 500, step_frames):
        rows, now = np.zeros((step_frames, 1), np.float32), (first + step_frames) * FRAME
        frames.push(Update([], rows, rows[:, 0], None, rows, Clock(FRAME), first))
        events, due = [each for at, each in due if at <= now], [each for each in due if each[0] > now]
        out += [(now, each) for each in gate.push(events, ended=now >= 20)]
    return out


def closed(out):
    return [(each.onset, each.offset, each.held_back) for _, each in out if each.offset is not None]


@pytest.mark.parametrize(
    ("label", "held_back", "at"), [("dog", "test", 1.28), ("cat", None, 1.12), ("smoke_alarm", None, 1.12)]
)
def test_only_an_event_that_may_be_held_back_waits(label, held_back, at):
    (when, onset), (_, offset) = through(Until(99), [(1.0, 2.0)], label=label)
    assert (onset.held_back, offset.held_back, when) == (held_back, held_back, pytest.approx(at))


def test_the_rest_of_an_event_is_let_through_once_its_reason_has_long_ceased():
    assert closed(through(Until(3, patience=2), [(1.0, 9.0)])) == [(1, 2.92, "test"), (2.92, 9, None)]
    assert closed(through(Until(3, patience=2), [(1.0, 4.5)])) == [(1, 4.5, "test")]


@given(st.lists(st.integers(4, 60), min_size=2, max_size=8), st.floats(0, 12), st.sampled_from([0, 2]))
def test_onsets_and_offsets_take_turns_and_do_not_depend_on_the_steps(lengths, until, patience):
    edges = (np.cumsum(lengths) * FRAME).round(2).tolist()
    spans = list(zip(edges[::2], edges[1::2], strict=False))
    live, whole = ([each for _, each in through(Until(until, patience), spans, step)] for step in (2, 500))
    assert live == whole
    assert [each.offset is None for each in live] == [True, False] * (len(live) // 2)
    assert sum(each.offset - each.onset for each in live[1::2]) == pytest.approx(sum(b - a for a, b in spans))


def test_a_right_example_protects_what_is_closer_to_it():
    space = EmbeddingSpace.of(load_model())
    wrong, other, unrelated = normalise(np.random.default_rng(0).standard_normal((3, space.dimensions), np.float32))
    right = normalise(wrong + other)
    alone = LabelCorrections(space, "dog", {"kettle": wrong[None]}, {})
    both = LabelCorrections(space, "dog", {"kettle": wrong[None]}, {"bark": right[None]})
    assert [alone.find_match(each[None]) for each in (wrong, right, unrelated)] == ["kettle", "kettle", None]
    assert [both.find_match(each[None]) for each in (wrong, right, unrelated)] == ["kettle", None, None]


@pytest.mark.parametrize("base", ["home", "plus"])
def test_teach_not_corrects_a_built_in_class_and_leaves_the_others(base, request, tmp_path, capsys):
    base = request.getfixturevalue(base) if base == "plus" else base
    demo = read_audio(DEMO_RECORDING, RATE)
    clip, out = save(tmp_path / "knock.wav", demo[round(9.6 * RATE) :]), tmp_path / "mine.onnx"
    counts = []
    for _ in range(2):
        assert (
            main(
                ["teach", "Knock", "--not", str(clip), "--out", str(out), *(() if out.exists() else ("--model", base))]
            )
            == 0
        )
        assert "knock now holds back" in capsys.readouterr().out
        counts.append(load_model(out).card.corrected)
    assert counts[0] == counts[1] != {}
    again = np.float32(0.3 * demo + 3e-4 * np.random.default_rng(0).standard_normal(len(demo)))

    def events(model, size):
        detector = streamsed.Detector(RATE, model=model)
        found = [each for at in range(0, len(again), size) for each in detector.feed(again[at : at + size])]
        return sorted((each.label, each.onset, each.offset) for each in found + detector.flush() if each.offset)

    before = events(base, len(again))
    assert "knock" in {each[0] for each in before}
    assert events(out, 1280) == events(out, len(again)) == [each for each in before if each[0] != "knock"]
    assert main(["teach", "cat", "--not", str(clip), "--model", base, "--out", str(out)]) == 2
    assert "corrections of knock, which would be lost" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("label", "status", "words"), [("smoke_alarm", 2, "never held back"), ("cat", 1, "nothing in")]
)
def test_a_correction_that_cannot_be_made_says_why(label, status, words, tmp_path, capsys):
    quiet = save(tmp_path / "quiet.wav", np.zeros(2 * RATE))
    assert main(["teach", label, "--not", str(quiet), "--out", str(tmp_path / "mine.onnx")]) == status
    assert words in capsys.readouterr().err
    assert not (tmp_path / "mine.onnx").exists()
