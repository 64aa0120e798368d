import json
import math

import numpy as np
import pytest
import torch
from scipy.io import wavfile

from streamsed.cli.main import main
from streamsed.detection.engine import Engine
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import load_model
from streamsed.errors import DataError
from streamsed.training.checkpoint import Checkpoint, load_checkpoint
from streamsed.training.data.tut import split_fold
from streamsed.training.export.exporter import export
from streamsed.training.networks.base import parameter_count
from streamsed.training.networks.build import build_network
from streamsed.training.networks.capsules import margin_loss
from streamsed.training.optimiser import rate_at
from streamsed.training.recipe_files import load_recipe, load_recipes
from tests.detection.feeding import RATE, demo, hear
from tests.training.conftest import sound
from tests.training.networks import shaken


def untrained(name, *changes):
    recipe = load_recipe(name, changes)
    network = shaken(lambda: build_network(recipe, len(recipe.classes)))
    with torch.no_grad():
        network.vote_head *= 12  # long votes, so that the rounds of routing differ
    return recipe, network


@pytest.mark.parametrize(("name", "count"), [("home", 266_994), ("residential", 252_280)])
def test_the_baselines_sizes_are_exact(name, count):
    assert parameter_count(untrained(f"tut-sed/{name}")[1]) == count


def plain_squash(s):
    squared = s @ s
    return s * squared / ((1 + squared) * math.sqrt(squared + 1e-7))


def plain_lengths(primary, network):
    """One frame's (bands, capsules, size) primary capsules to the lengths of its class capsules, vector by vector."""
    norm, settings, weights = network.primary_norm, network.settings, network.vote_head.double()
    u = [plain_squash(each) for band in primary.double() for each in band]
    u = [(each - norm.running_mean) / (norm.running_var + 1e-3).sqrt() * norm.weight + norm.bias for each in u]
    votes = [[weights[j, i] @ u[i] for i in range(len(u))] for j in range(len(weights))]
    b = torch.zeros(len(weights), len(u), dtype=torch.float64)
    for _ in range(settings.rounds):
        c = b.softmax(0)
        v = [plain_squash(sum(c[j, i] * votes[j][i] for i in range(len(u)))) for j in range(len(weights))]
        agreement = torch.tensor([[vote @ v[j] for vote in own] for j, own in enumerate(votes)])
        b = b + agreement if settings.damping is None else settings.damping * b + (1 - settings.damping) * agreement
    return torch.stack([each.norm() for each in v]).float()


@pytest.mark.parametrize("change", ["network.rounds=3", "network.rounds=1", "network.damping=0.9"])
@torch.no_grad()
def test_routing_equals_a_plain_transcription(change):
    _, network = untrained("tut-sed/home", "front_end.mels=64", change)
    features = torch.randn(2, 2, 5, 64)
    primary = network.primary(network.blocks(features)).permute(0, 2, 3, 1).unflatten(3, (8, 9))
    lengths = network(features).lengths
    assert lengths.max() - lengths.min() > 0.1
    for clip, frame in ((0, 0), (1, 3)):
        torch.testing.assert_close(
            lengths[clip, frame], plain_lengths(primary[clip, frame], network), atol=1e-5, rtol=0
        )


def test_the_margin_loss_by_hand():
    lengths, labels = torch.tensor([[[0.5, 0.3], [0.6, 0.95]]]), torch.tensor([[[1.0], [0.0]]])
    # The class is on and then off, and "no event" the other way about.
    assert margin_loss(lengths, labels).item() == pytest.approx((0.4**2 + 0.5 * 0.5**2 + 0.5 * 0.2**2 + 0) / 2)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("home", ["front_end.mels=64"]),
        ("residential", ["network.damping=0.9"]),
        ("home", ["front_end.mels=40", "network={scaling: contrast, kernel: 3, time_pools: [2, 2]}"]),
    ],
)
def test_the_export_equals_torch_for_any_chunking(name, changes, tmp_path):
    recipe, network = untrained(f"tut-sed/{name}", "data.clip_seconds=1.28", *changes)
    state = Checkpoint(recipe, list(recipe.classes), {"student": network.state_dict()}, 1)
    engine, clip = Engine(export(state, "student", tmp_path / "m.onnx")), demo()[: 3 * RATE]
    whole, cut = hear(engine, clip), hear(engine, clip, range(0, len(clip), 1234))
    np.testing.assert_allclose(whole.scores, cut.scores, atol=1e-4)
    first = torch.tensor(FrontEnd(recipe.front_end).features(clip[: RATE * 24 // 25])[None, :, :48])
    expected = network(first).strong.sigmoid()[0].detach()
    assert expected.std() > 0.01
    np.testing.assert_allclose(hear(engine, clip[: RATE * 24 // 25]).scores, expected, atol=1e-4)


@pytest.fixture(scope="module")
def tut(tmp_path_factory):
    """Eight stereo recordings in TUT's layout. A beep is dishes, and on the right alone; a hiss is a tap."""
    folder, random, rows = tmp_path_factory.mktemp("tut"), np.random.default_rng(0), {}
    for part in ("audio/home", "meta/home", "evaluation_setup"):
        (folder / part).mkdir(parents=True)
    for number in range(8):
        samples, events = random.normal(0, 0.003, (4 * RATE, 2)), []
        for start, (kind, label) in zip(
            (0.1, 2.1), random.permutation([("beep", "dishes"), ("hiss", "water tap running")]), strict=True
        ):
            own = sound(kind, random)
            samples[round(start * RATE) :][: len(own)] += np.outer(own, [kind == "hiss", 1])
            events.append(f"{start}\t{start + len(own) / RATE}\t{label}\n")
        wavfile.write(folder / f"audio/home/a03{number}.wav", RATE, samples.astype(np.float32))
        (folder / f"meta/home/a03{number}.ann").write_text("".join(events))
        rows[number] = "".join(f"audio/home/a03{number}.wav\thome\t{event}" for event in events)
    for fold in range(4):
        for part, tested in (("train", False), ("evaluate", True)):
            listed = "".join(own for number, own in rows.items() if (number % 4 == fold) == tested)
            (folder / f"evaluation_setup/home_fold{fold + 1}_{part}.txt").write_text(listed)
    return folder


def train(name, tut, out, *changes):
    sets = [word for change in ("data={batch_size: 4, clip_seconds: 0.64}", *changes) for word in ("--set", change)]
    assert main(["train", *name.split(), "--data", str(tut), "--out", str(out), *sets]) == 0
    return out / "model.onnx"


def test_a_fold_is_three_sets_that_share_no_recording(tut):
    training, validation = split_fold(tut, load_recipe("tut-sed/home", ["data.fold=4"]).data)
    assert sorted(name[-5] for name in training) == ["1", "2", "5", "6"]
    assert sorted(name[-5] for name in validation) == ["0", "4"]


def test_folds_that_leak_are_refused(tut, tmp_path):
    (tmp_path / "evaluation_setup").mkdir()
    for path in (tut / "evaluation_setup").iterdir():  # every fold trains on the fourth's list
        source = path.with_name("home_fold4_train.txt") if "train" in path.name else path
        (tmp_path / "evaluation_setup" / path.name).write_text(source.read_text())
    with pytest.raises(DataError, match="overlap in audio/home/a030"):
        split_fold(tmp_path, load_recipe("tut-sed/home").data)


def test_the_papers_recipe_learns_and_stops_when_it_gets_no_better(tut, tmp_path):
    changes = "front_end.mels=40", "network={channels: [8, 8, 8], norm_momentum: 0.2}", "optimiser.patience=8"
    train("tut-sed/home", tut, tmp_path, *changes)
    results, state = json.loads((tmp_path / "metrics.json").read_text()), load_checkpoint(tmp_path / "checkpoint.pt")
    assert [name[-8:] for name in results["evaluation"]["files_scored"]] == ["a030.wav", "a034.wav"]
    assert results["evaluation"]["segment_er"] < 0.3
    assert state.step == state.steps < 100 * 7
    means = state.weights["student"]["standardiser.mean"]
    assert (means[1] - means[0]).max() > 0.3  # the beeps, which only the right channel has


def test_the_rate_can_fall_with_each_epoch():
    settings = load_recipe("tut-sed/home", ["optimiser.epoch_decay=0.9"]).optimiser
    assert [rate_at(step, 100, settings, 10) for step in (0, 9, 10, 25)] == pytest.approx([1, 1, 0.9, 0.81])


def test_the_largest_representations_train_export_and_fuse(tut, tmp_path):
    assert len(load_recipes("tut-sed/residential-all")) == 7
    quick = "optimiser.steps=1", "network.channels=[4, 4, 4]"
    variants = "stft-1024", "stft-2048", "mel-512", "mel-64"
    models = [str(train(f"tut-sed/home-all --variant {name}", tut, tmp_path / name, *quick)) for name in variants]
    truth = ["--truth", str(tut / "evaluation_setup/home_fold2_evaluate.txt"), "--audio", str(tut / "audio")]
    assert main(["fuse", *models, *truth, "--out", str(tmp_path / "all.onnx")]) == 0
    fused = load_model(tmp_path / "all.onnx")
    assert [member.front_end.bands for member in fused.card.members] == [513, 1025, 512, 64]
    engine, clip = Engine(fused), np.c_[demo()[:RATE], demo()[RATE : 2 * RATE]]
    whole = hear(engine, clip).scores
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(whole, hear(engine, clip, range(0, RATE, 777)).scores, atol=1e-4)
