"""Training with a pretrained teacher, unsure labels and held-out collections."""

import shutil

import numpy as np
import pytest
import torch

from streamsed.cli.main import main
from streamsed.detection.model import load_model
from streamsed.training.checkpoint import load_checkpoint
from streamsed.training.data.datasets import scene_mixers
from streamsed.training.data.scenes import UNSURE
from streamsed.training.distributed import ProcessGroup
from streamsed.training.export.exporter import training_weights
from streamsed.training.recipe_files import load_recipe
from streamsed.training.run import make_first_state, make_task
from streamsed.training.tasks.frame_loss import FrameLoss
from tests.importing.taggers import onnx_tagger, tone
from tests.training.conftest import write
from tests.training.test_train_command import PLAIN_BANK, QUICK, TINY, words

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """The teacher calls 1 kHz a beep, and 3 kHz a whistle."""
    folder = tmp_path_factory.mktemp("teacher")
    (folder / "classes.txt").write_text("rumble\nbeep\nwhistle\n")
    tagger = onnx_tagger(folder / "tagger.onnx")
    assert main(["import", str(tagger), "--classes", str(folder / "classes.txt"), "--out", str(folder / "t.onnx")]) == 0
    return [*TINY, *PLAIN_BANK, *QUICK, f"pretrained.model={folder / 't.onnx'}", "data.takes=0.3"]


@pytest.fixture(scope="module")
def wider_bank(bank, tmp_path_factory):
    folder = shutil.copytree(bank, tmp_path_factory.mktemp("wider") / "bank")
    write(folder / "train/unlabelled/beeping/found__0.wav", tone(1000, 2))
    write(folder / "train/unlabelled/whistling/found__1.wav", tone(3000, 2))
    write(folder / "train/events/beep/far__0.wav", tone(6000, 1))
    (folder / "CREDITS.tsv").write_text("source\tcollection\nfar\tKept apart\nfound\tAnother\n")
    return folder


def draw(mixer, count=60):
    return mixer.clips(count, 256, np.random.default_rng(0))


@pytest.mark.parametrize(("kind", "unsure"), [("beeping", True), ("whistling", False)])
def test_unlabelled_sound_is_a_negative_unless_the_teacher_hears_the_class(kind, unsure, changes, wider_bank, cache):
    scenes = f"{{events_per_minute: 0, others_per_minute: 0, unlabelled_per_minute: 20, weights: {{{kind}: 1.0e+9}}}}"
    recipe = load_recipe("home", [*changes, f"data.scenes={scenes}"])
    labels = draw(scene_mixers(recipe, recipe.data, wider_bank, cache, CPU)[0]).labels.flatten(0, 1)
    assert (labels <= 0).all()
    assert (labels == UNSURE).any(0).tolist() == [unsure, False, True]


def test_held_out_collections_are_heard_in_the_last_cycle_alone(changes, wider_bank, cache):
    scenes = "data.scenes={events_per_minute: 30, snr_db: [30, 30], equaliser_db: 0, weights: {hiss: 1.0e-9}}"
    recipe = load_recipe("home", [*changes, scenes, "data.held_out=[apart]"])

    def highest_beep(mixer):
        scenes = draw(mixer)
        return np.percentile(scenes.spectra.argmax(2)[scenes.labels[..., 0] == 1], 95)

    first, last = map(highest_beep, scene_mixers(recipe, recipe.data, wider_bank, cache, CPU))
    assert first < 45 < last


def test_the_network_learns_the_teachers_embedding(changes, wider_bank, cache):
    recipe = load_recipe("home", [*changes, "pretrained={weight: 1000, last_weight: 1000}"])
    task, random = make_task(recipe, wider_bank, cache, ProcessGroup(CPU)), np.random.default_rng(0)
    state = make_first_state(recipe, task)
    student = state.network(state.weights["student"])
    optimiser, losses = torch.optim.Adam(student.parameters(), 0.003), []
    student.mix_evenly(True)
    for _ in range(220):
        optimiser.zero_grad()
        (loss := task.loss({"student": student}, 0, 100, random)).backward()
        optimiser.step()
        losses.append(loss.item())
    assert np.mean(losses[-20:]) < 0.7 * np.mean(losses[:10])


def test_a_last_cycle_gives_the_weights_and_the_first_the_thresholds(changes, wider_bank, cache, tmp_path):
    short = [*changes, "optimiser={steps: 30, last_cycle_share: 1/3}", "data.held_out=[apart]"]
    assert main(words("home", wider_bank, tmp_path, cache, short)) == 0
    state = load_checkpoint(tmp_path / "checkpoint.pt")
    model, held_out = (load_model(tmp_path / name) for name in ("model.onnx", "held-out.onnx"))
    assert model.card.decoder == held_out.card.decoder
    biases = [training_weights(each)["strong_head.bias"] for each in (model, held_out)]
    assert torch.equal(biases[0], state.weights["student"]["strong_head.bias"])
    assert not torch.equal(*biases)
    assert not any("embedding_head" in name for name in training_weights(model))


def test_a_missing_teacher_is_named_with_the_way_to_get_it(changes, bank, cache, tmp_path, capsys):
    assert main(words("home", bank, tmp_path, cache, [*changes, "pretrained.model=absent"])) == 1
    assert "streamsed import yamnet --name yamnet" in capsys.readouterr().err


def test_an_unsure_label_takes_no_loss():
    labels, logits = torch.zeros(1, 50, 2), torch.zeros(1, 50, 2, requires_grad=True)
    labels[0, :30, 0] = UNSURE
    FrameLoss(load_recipe("home").data, 1, 0.04)(logits, labels).backward()
    assert not logits.grad[0, :28, 0].any()
    assert logits.grad[0, 30:].all()
