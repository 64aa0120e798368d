"""What a taught model hears."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

import streamsed
from streamsed.detection.engine import Engine
from streamsed.detection.model import Model, load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.detection.stored import with_arrays
from streamsed.detection.taught import reference_prefix
from streamsed.teaching import reference
from streamsed.teaching.teach import teach
from tests.detection.feeding import demo, hear
from tests.teaching.sounds import RATE, chime, in_room, ratchet, recordings, save

WORDS = slice(round(0.8 * RATE), round(1.8 * RATE))  # of the demo


def scene():
    """Talk, and then the doorbell from 3.5 to 4.7 s."""
    return np.r_[demo()[: 2 * RATE], np.zeros(round(4.5 * RATE), np.float32)] + in_room(chime(), 3.5, 6.5, seed=9)


def fired(model, label, samples):
    return hear(Engine(model), samples, options=StreamOptions([label])).closed


def without_reference(model):
    return with_arrays(model, reference_prefix(model.card.members[0]))


def fused():
    """Only its second member has reference sounds."""
    first, second = without_reference(load_model("home-10s")), load_model("home")
    first.proto.graph.MergeFrom(onnx.compose.add_prefix_graph(second.proto.graph, "1/"))
    members = first.card.members[0], replace(second.card.members[0], prefix="1/" + second.card.members[0].prefix)
    return Model(replace(second.card, members=members), first.proto, first.path)


MODELS = {
    "streaming": lambda: load_model("home"),
    "windowed": lambda: load_model("home-10s"),
    "fused": fused,
    "without reference sounds": lambda: without_reference(load_model("home")),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_taught_class_is_found_and_changes_no_other_score(kind, chimes, monkeypatch):
    monkeypatch.setattr(reference, "FEWEST_SOUNDS", 50)
    base, options = MODELS[kind](), RunOptions(hop_seconds=2.0)
    engine = Engine(teach(base, "doorbell", chimes[:2]).model, options)
    before, after = hear(Engine(base, options), scene()), hear(engine, scene())
    np.testing.assert_array_equal(after.scores[:, :-1], before.scores)
    assert [event for event in after.events if event.label != "doorbell"] == before.events
    (ring,) = (event for event in after.closed if event.label == "doorbell")
    assert (ring.onset, ring.offset) == (pytest.approx(3.5, abs=0.4), pytest.approx(5.0, abs=0.7))
    np.testing.assert_allclose(hear(engine, scene(), range(0, 7 * RATE, 1531)).scores, after.scores, atol=1e-4)


def test_the_detector_reports_it_and_nothing_else_sets_it_off(mine):
    detector = streamsed.Detector(RATE, mine)
    events = detector.feed(np.r_[demo(), np.zeros(2 * RATE), in_room(ratchet()), in_room(chime())]) + detector.flush()
    onsets = [event.onset for event in events if event.label == "doorbell" and event.offset]
    assert onsets == [pytest.approx(len(demo()) / RATE + 9, abs=0.4)]


def test_the_sound_is_found_among_words_and_taps(tmp_path):
    words, paths, places = demo()[WORDS], [], [(1.0, 3.0), (3.5, 1.0), (0.8, 3.4)]
    for number, (spoken, rung) in enumerate(places):
        samples = in_room(0.3 * chime(), rung, 5.5, seed=number)
        samples[round(spoken * RATE) :][: len(words)] += 0.5 * words / np.abs(words).max()
        samples[:1200] += 0.3 * ratchet()[:1200]
        paths.append(save(tmp_path / f"{number}.wav", samples))
    result = teach(load_model(), "doorbell", paths)
    spans = [(own.min(), own.max()) for own in result.spans.values()]
    np.testing.assert_allclose(spans, [(rung, rung + 1.2) for _, rung in places], atol=0.3)
    assert result.taught.found_when_left_out == 3
    assert not fired(result.model, "doorbell", demo())


def test_a_clip_of_another_sound_is_missed_when_left_out(chimes, tmp_path):
    result = teach(load_model(), "doorbell", [*chimes, *recordings(tmp_path / "other", ratchet(), 1)])
    assert [bool(scores[0] > 0.5) for scores in result.fit.left_out] == [True, True, True, False]


def test_a_negative_stops_a_false_alarm(mine, tmp_path):
    model, neighbour = load_model(mine), chime(780)
    result = teach(model, "doorbell", [], recordings(tmp_path / "next door", neighbour, 1))
    assert not result.firing
    before, after = (hear(Engine(each), in_room(neighbour, seed=5)).scores[:, -1] for each in (model, result.model))
    assert after.max() < min(0.5, before.max())
    assert fired(result.model, "doorbell", scene())


def test_a_negative_that_is_the_sound_is_named_and_leaves_the_class_hearing(mine, tmp_path):
    path = save(tmp_path / "evening.wav", scene())
    result = teach(load_model(mine), "doorbell", [], [path])
    assert result.firing == [str(path)]
    assert fired(result.model, "doorbell", in_room(chime(), 1, 3.5))


def test_reference_sounds_are_kept_by_kind_and_never_changed_under_a_taught_class(chimes, mine, monkeypatch):
    monkeypatch.setattr(reference, "FEWEST_SOUNDS", 5)
    model = reference.with_reference_sounds(load_model(), chimes)
    sounds = reference.Reference.of(model, model.card.members[0])
    assert [sounds.kind_names[kind] == "chimes" for kind in sounds.kinds] == [True] * 3 + [False] * 2
    onnx.checker.check_model(model.proto)
    with pytest.raises(streamsed.StreamsedError, match="rest on its reference sounds"):
        reference.with_reference_sounds(load_model(mine), [])
