import numpy as np
import pytest
import torch

from streamsed.detection.engine import Engine
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions
from streamsed.errors import ModelError
from streamsed.training.checkpoint import Checkpoint
from streamsed.training.export import layers
from streamsed.training.export.exporter import export, training_weights
from streamsed.training.networks.crnn import Crnn
from streamsed.training.recipe_files import changed_recipe, load_recipe
from streamsed.training.tasks.validation import window_scores
from tests.detection.feeding import RATE, demo, hear
from tests.training.networks import shaken


def untrained(name, *changes):
    recipe = load_recipe(name, ["network.temperature=1", *changes])
    network = shaken(lambda: Crnn(recipe.network, recipe.front_end, len(recipe.classes) + 2))
    return Checkpoint(recipe, [*recipe.classes, "a", "b"], {"student": network.state_dict()}, 1), network


def features_of(state, samples):
    front_end = FrontEnd(state.recipe.front_end)
    return front_end.features(samples)[:, : state.recipe.clip_frames]


@pytest.mark.parametrize("name", ["tfd", "mdfd"])
def test_a_desed_clip_is_one_window_with_the_papers_post_processing(name, tmp_path):
    state, network = untrained(f"desed/{name}", "network.width=11")
    clip = demo()[: 10 * RATE]
    expected = window_scores(network, features_of(state, clip)[None], 7)[0][0, :, :10]
    engine = Engine(export(state, "student", tmp_path / "m.onnx"), RunOptions(files=True))
    heard = hear(engine, clip, range(0, len(clip), 9000))
    np.testing.assert_allclose(heard.scores, expected, atol=1e-4)
    for column, label in enumerate(state.recipe.classes):
        runs = np.flatnonzero(np.diff(heard.scores[:, column] > 0.5, prepend=False, append=False))
        assert [edge for e in heard.closed if e.label == label for edge in (e.onset, e.offset)] == list(
            heard.edges[runs]
        )


def test_a_streaming_network_in_its_general_form_equals_torch(tmp_path):
    state, network = untrained(
        "home",
        "network={activation: gate, stem_channels: 4, gru_layers: 2}",
        "network={branches: [[1, 1, 1, 1], [1, 2, 3, 3]], branch_share: 1/4}",
        "network.shapes=[{widths: 1, pool: [2, 2]}, {widths: 1, stride: [2, 2]}, {widths: 2, pool: [1, 3]}]",
        "median_frames=1",
        "further_classes=[]",
        "off_by_default=[]",
    )
    model = export(state, "student", tmp_path / "m.onnx")
    front_end, engine = FrontEnd(state.recipe.front_end), Engine(model)
    features = front_end.features(demo())[None, :, :640]
    expected = network(torch.tensor(features)).early.sigmoid()[0, engine.early_lead :, :-2].detach()[:-9]
    stream = engine.open(RATE)
    early = np.concatenate([engine.step({stream: each})[stream].early_scores for each in np.array_split(demo(), 90)])
    np.testing.assert_allclose(early[engine.early_lead :][: len(expected)], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["home", "home-10s"])
def test_a_two_channel_model_hears_both_channels_and_a_mono_sound_twice(name, tmp_path):
    state, _ = untrained(name, "front_end.channels=2")
    engine, left = Engine(export(state, "student", tmp_path / "m.onnx")), demo()[: 2 * RATE]
    mono, twice, stereo = (hear(engine, x).scores for x in (left, np.c_[left, left], np.c_[left, left[::-1]]))
    np.testing.assert_allclose(mono, twice, atol=1e-5)
    assert np.abs(mono - stereo).max() > 1e-4


@pytest.mark.parametrize("name", ["home", "home-10s"])
def test_an_export_that_differs_from_torch_is_refused(name, tmp_path, monkeypatch):
    right = layers.norm_affine
    monkeypatch.setattr(layers, "norm_affine", lambda norm: (right(norm)[0], right(norm)[1] + 0.05))
    with pytest.raises(ModelError, match="differs from the torch network"):
        export(untrained(name)[0], "student", tmp_path / "m.onnx")


@pytest.mark.parametrize("name", ["home", "home-10s"])
def test_a_bundled_model_holds_the_weights_to_go_on_from(name, tmp_path):
    bundled = load_model(name)
    weights = {key: tensor.float() for key, tensor in training_weights(bundled).items()}
    training = bundled.card.members[0].training
    recipe = changed_recipe(training["recipe"], ["pretrained=null", "network.projector_units=null"], tmp_path)
    state = Checkpoint(recipe, training["outputs"], {"student": weights}, 1)
    again, first = (hear(Engine(model, embed=True), demo()) for model in (export(state, "student", tmp_path), bundled))
    np.testing.assert_allclose(again.embeddings, first.embeddings, atol=0.05)
