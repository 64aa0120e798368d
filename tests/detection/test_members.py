"""Models of several members."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from streamsed.detection.engine import Engine
from streamsed.detection.frame_queue import FrameQueue
from streamsed.detection.fusion import fusions
from streamsed.detection.model import Model, load_model, save_model
from tests.detection.feeding import RATE, demo, engine_of, hear


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """`home` and `home-10s` in one file, weighted 3 to 1."""
    first, second = load_model("home"), load_model("home-10s")
    proto = onnx.ModelProto.FromString(first.proto.SerializeToString())
    proto.graph.MergeFrom(onnx.compose.add_prefix_graph(second.proto.graph, "1/"))
    members = replace(first.card.members[0], weight=3.0), replace(second.card.members[0], prefix="1/0/")
    path = tmp_path_factory.mktemp("fused") / "both.onnx"
    save_model(Model(replace(first.card, members=members), proto, path))
    return Engine(load_model(path), embed=True)


@pytest.mark.parametrize("cuts", [(), range(0, 13 * RATE, 3001)])
def test_the_scores_are_the_members_weighted_mean(both, cuts):
    first, second = (hear(engine_of(name), demo()) for name in ("home", "home-10s"))
    heard = hear(both, demo(), cuts)
    np.testing.assert_allclose(heard.scores, 0.75 * first.scores + 0.25 * second.scores, atol=1e-4)
    np.testing.assert_allclose(heard.embeddings, np.hstack([first.embeddings, second.embeddings]), atol=1e-3)
    assert "speech" in {event.label for event in heard.closed}


def test_a_coarser_member_is_read_on_the_model_s_frames():
    queue, read = FrameQueue(np.zeros((0, 1), np.float32), pace=2 / 5), []
    for score, stop in [(0.2, 2), (0.6, 5), (1.0, 7)]:
        queue.add(np.float32([[score]]))
        assert queue.ready == stop
        read += queue.read(len(read), stop).ravel().tolist()
        queue.drop_before(stop)
    assert read + queue.read(7, 8).ravel().tolist() == pytest.approx([0.2] * 2 + [0.6] * 3 + [1.0] * 3)


def test_networks_are_averaged_and_a_tagger_enters_by_a_geometric_mean(plus):
    home, tagger = load_model(plus).card.members
    first, second = replace(home, classes=("dog", "cat")), replace(home, classes=("cat",), biases=(0.2,))
    tagger = replace(tagger, classes=("owl", "cat"), weight=2.0, class_weights=())
    scores = np.float32([[0.3, 0.8]]), np.float32([[0.68]]), np.float32([[0.1, 0.04]])
    fused = {
        fusion.labels[0]: fusion.fused([scores[number] for number in fusion.numbers]).item()
        for fusion in fusions([first, second, tagger], ["dog", "cat", "owl"])
    }
    assert fused == pytest.approx({"dog": 0.3, "cat": (0.64 * 0.04) ** 0.5, "owl": 0.1})


def fed_live(engine):
    """Each event, after the number of samples that had been fed."""
    stream, stops = engine.open(RATE), range(1280, len(demo()), 1280)
    return [(stop, e) for stop in stops for e in engine.step({stream: demo()[stop - 1280 : stop]})[stream].events]


def test_a_class_waits_for_its_own_members_alone_and_keeps_its_early_onsets(both):
    card = both.model.card
    slow = replace(
        card.members[1], classes=tuple(label if label == "speech" else f"{label}2" for label in card.members[1].classes)
    )
    events = fed_live(Engine(replace(both.model, card=replace(card, members=(card.members[0], slow)))))
    alone = fed_live(engine_of("home"))
    assert [each for each in events if each[1].label != "speech"] == [
        each for each in alone if each[1].label != "speech"
    ]
    assert any(
        event.label == "dog" and event.offset is None and stop / RATE - event.onset < 0.36 for stop, event in events
    )
    began = [next(stop for stop, event in each if event.label == "speech") for each in (alone, events)]
    assert began[0] < began[1]


def test_two_streaming_members_keep_their_early_onsets():
    home = load_model("home")
    twice = replace(home, card=replace(home.card, members=home.card.members * 2))
    times = [[(stop, e.label, e.onset, e.offset) for stop, e in fed_live(Engine(each))] for each in (twice, home)]
    assert times[0] == times[1]
