"""Models of several members."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from streamsed.detection.engine import Engine
from streamsed.detection.fusion import Fusion, FusionWeights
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


def test_members_may_differ_in_frame_rate_and_classes():
    card = load_model("home").card
    fine = replace(card.members[0], classes=("dog", "cat"))
    coarse = replace(fine, classes=("cat",), frames_per_score=5, biases=(0.2,))
    weights = FusionWeights(replace(card, classes=("dog", "cat"), members=(fine, coarse)))
    fusion, steps = Fusion(weights, [2, 1]), np.float32([[0.2], [0.6], [1.0]])
    calls = [(2, steps[:0], None), (4, steps[:1], None), (0, steps[1:2], None), (2, steps[2:], 8)]
    fused = [fusion.push([np.full((count, 2), 0.4, np.float32), rows], end)[0] for count, rows, end in calls]
    assert [len(each) for each in fused] == [0, 2, 3, 3]
    np.testing.assert_allclose(np.concatenate(fused).T, [[0.4] * 8, [0.2] * 2 + [0.4] * 3 + [0.6] * 3], atol=1e-6)
