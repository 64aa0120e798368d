import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.detection.model import load_model
from streamsed.signals import STOP_SIGNALS
from streamsed.training import loop
from streamsed.training.checkpoint import load_checkpoint
from streamsed.training.distributed import ProcessGroup
from streamsed.training.export.exporter import training_weights
from streamsed.training.recipe_files import load_recipe, load_recipes
from streamsed.training.run import make_first_state, make_task

CLASSES = "classes=[beep, hiss]"
PLAIN_BANK = ["further_classes=[]", "data.scenes={}", "reference_clips=0", "start_from=null", "distillation=null"]
PLAIN_BANK += ["pretrained=null", "off_by_default=[]"]
TINY = [CLASSES, "network.width=4", "network.gru_units=16"]
QUICK = ["data.batch_size=6", "data.clip_seconds=2.56", "optimiser={steps: 150, warmup_steps: 5, rate: 0.02}"]
SMALL_DESED = [*TINY, "data.batch_sizes=[2, 2, 2]", "data.clip_seconds=2", "optimiser.steps=6", "validate_every=3"]


def words(recipe, data, out, cache, changes):
    sets = [word for change in changes for word in ("--set", change)]
    variant = ["--variant", "tfd"] * (recipe == "desed/sound-bank")
    return ["train", recipe, *variant, "--data", str(data), "--out", str(out), "--cache", str(cache), *sets]


def metrics(out):
    return json.loads((out / "metrics.json").read_text())


@pytest.mark.parametrize("recipe", ["home", "home-10s"])
def test_a_bundled_recipe_learns(recipe, bank, cache, tmp_path):
    changes = [*TINY, *PLAIN_BANK, *QUICK, "data.scenes.events_per_minute=40"]
    assert main(words(recipe, bank, tmp_path, cache, changes)) == 0
    assert metrics(tmp_path)["evaluation"]["overlap_recall"] > 0.8
    assert metrics(tmp_path)["evaluation"]["overlap_precision"] > 0.8
    assert load_model(tmp_path / "model.onnx").classes == ("beep", "hiss")
    assert (tmp_path / "log.csv").read_text().startswith("step,seconds,loss")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["crnn", "fdy", "dfd", "pfd", "mdfd", "tfd", "tap-mdfd"])
def test_each_of_the_papers_networks_trains_exports_and_tags_at_full_size(name, desed, cache, tmp_path, capsys):
    quick = ["data={batch_sizes: [1, 1, 1], clip_seconds: 1.024, mean_teacher: false}", "optimiser.steps=1"]
    test = "data.test={labels: one.tsv, audio: audio/validation/validation}"
    (desed / "one.tsv").write_text("filename\tonset\toffset\tevent_label\nYtest00000_0.000_10.000.wav\t1\t2\tbeep\n")
    assert main(words(f"desed/{name}", desed, tmp_path, cache, [CLASSES, *quick, test])) == 0
    assert metrics(tmp_path)["parameters"] > 4_400_000
    capsys.readouterr()
    flags = ["--model", str(tmp_path / "model.onnx"), "--threshold", "0", "--format", "tsv", "--jobs", "1"]
    assert main(["tag", str(desed / "audio/validation/validation/Ytest00001_0.000_10.000.wav"), *flags]) == 0
    assert capsys.readouterr().out.count("\t0.000\t10.000\t") == 2
    shutil.rmtree(tmp_path)  # hundreds of megabytes


@pytest.fixture(scope="module")
def unbroken(desed, cache, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert main(words("desed/sound-bank", desed, out, cache, SMALL_DESED)) == 0
    return out


def test_student_and_teacher_are_scored_as_evaluate_scores_them(unbroken, desed, capsys):
    results, truth = metrics(unbroken), desed / "metadata/validation/validation.tsv"
    assert set(results["networks"]) == {"student", "teacher"}
    audio, model = desed / "audio/validation/validation", unbroken / "model.onnx"
    capsys.readouterr()
    assert main(["evaluate", str(truth), "--audio", str(audio), "--model", str(model), "--format", "json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    for key in ("psds1", "psds2", "collar_f1", "segment_er"):
        assert figures[key] == results["evaluation"][key] == results["networks"][results["chosen"]][key]
    assert main(["compare", str(unbroken)]) == 0


def test_a_signal_writes_a_checkpoint_and_the_run_resumes_to_the_same_weights(
    unbroken, desed, cache, tmp_path, monkeypatch, capsys
):
    command, step = words("desed/sound-bank", desed, tmp_path, cache, SMALL_DESED), loop.Trainer.step
    signals = list(STOP_SIGNALS)
    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "step", lambda self: signal.raise_signal(signals.pop()) or step(self))
        assert {main(command) for _ in STOP_SIGNALS} == {1}
    assert f"stopped at step {len(STOP_SIGNALS)} of 6" in capsys.readouterr().err
    assert main([*command, "--seed", "5"]) == 1
    assert "was trained with another `seed`" in capsys.readouterr().err
    assert main(command) == 0
    resumed, whole = (load_checkpoint(out / "checkpoint.pt").weights for out in (tmp_path, unbroken))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_two_processes_train_together(desed, cache, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = tmp_path / "train.py"
    script.write_text(
        "import os, sys, torch\n"
        "from streamsed.cli.main import main\n"
        "from streamsed.training.loop import Trainer\n"
        "run = Trainer.run\n"
        "def run_and_keep(self):\n"
        "    run(self)\n"
        "    torch.save(list(self._networks['student'].parameters()), __file__ + os.environ['RANK'])\n"
        "Trainer.run = run_and_keep\n"
        "sys.exit(main())\n"
    )
    command = [*launch, script, *words("desed/sound-bank", desed, tmp_path / "run", cache, SMALL_DESED)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("PSDS1") == 1
    torch.testing.assert_close(torch.load(f"{script}0"), torch.load(f"{script}1"), rtol=0, atol=0)


@pytest.fixture
def trainer(desed, cache, tmp_path):
    recipe = load_recipe("desed/tfd", [*SMALL_DESED, "optimiser.warmup_steps=0"])
    group = ProcessGroup(torch.device("cpu"))
    task = make_task(recipe, desed, cache, group)
    return loop.Trainer(make_first_state(recipe, task), task, group, tmp_path)


def test_the_teacher_is_the_mean_of_the_students_so_far(trainer):
    student, teacher = (trainer._networks[name].strong_head.weight for name in ("student", "teacher"))
    seen = []
    for _ in range(4):
        seen.append(student.detach().clone())
        trainer.step()
    assert teacher.grad is None
    assert not torch.allclose(seen[0], seen[-1])
    torch.testing.assert_close(teacher, torch.stack(seen).mean(0))


def test_mixed_precision_gives_nearly_the_same_loss(trainer):
    losses = []
    for mixed in (False, True):
        torch.manual_seed(0)
        trainer._networks["student"].mixed_precision = mixed
        losses.append(trainer._task.loss(trainer._networks, 0, 6, np.random.default_rng(0)))
    losses[1].backward()
    assert 0 < abs((losses[0] - losses[1]).item()) < 0.02


def test_missing_and_unreadable_clips_are_reported_and_left_out(desed, tmp_path, caplog):
    data = shutil.copytree(desed, tmp_path / "desed")
    for folder in ("audio", "metadata"):  # as some downloads have it
        (data / "dcase_synth" / folder / "train").mkdir(parents=True)
        (data / folder / "train/synthetic21_train").rename(data / "dcase_synth" / folder / "train/synthetic21_train")
    (data / "audio/train/weak/Yweak00003_0.000_10.000.wav").unlink()
    (data / "audio/validation/validation/Ytest00002_0.000_10.000.wav").unlink()
    (data / "audio/train/unlabel_in_domain/Yunlabelled00001_0.000_10.000.wav").write_bytes(b"")
    assert main(words("desed/sound-bank", data, tmp_path / "run", tmp_path / "cache", SMALL_DESED)) == 0
    assert "lacks 1 of 12 clips: Yweak00003" in caplog.text
    assert "cannot be read: Yunlabelled00001" in caplog.text
    assert metrics(tmp_path / "run")["evaluation"]["files_missing"] == ["Ytest00002_0.000_10.000.wav"]


def test_export_makes_a_model_that_runs(unbroken, desed, tmp_path):
    out = tmp_path / "mine.onnx"
    assert main(["export", str(unbroken), "--out", str(out), "--data", str(desed)]) == 0
    assert main(["tag", str(DEMO_RECORDING), "--model", str(out)]) == 0


def test_a_run_starts_from_a_model_and_keeps_what_it_knew_of_a_class(bank, cache):
    changes = [*PLAIN_BANK, "classes=[beep, alarm]", "data.scenes.synthetic={alarm: 1}", "data.takes=0.01"]
    recipe, home = load_recipe("home", [*changes, "start_from=home"]), load_model("home")
    weights = make_first_state(recipe, make_task(recipe, bank, cache, ProcessGroup(torch.device("cpu")))).weights[
        "student"
    ]
    assert weights["blocks.0.norm.num_batches_tracked"] > 1000
    known = training_weights(home)["strong_head.bias"].view(2, -1)[:, home.classes.index("alarm")]
    torch.testing.assert_close(weights["strong_head.bias"].view(2, 4)[:, 1], known)


def test_synthetic_and_further_classes_are_tuned_and_measured_on_scenes_of_their_own(bank, cache, tmp_path):
    scenes = "data.scenes={synthetic: {smoke_alarm: 1}, events_per_minute: 40, others_per_minute: 20}"
    changes = [*TINY, *PLAIN_BANK, *QUICK, scenes, "classes=[beep, hiss, smoke_alarm]", "further_classes=[hum]"]
    assert main(words("home", bank, tmp_path, cache, [*changes, "data.takes=0.1"])) == 0
    card = load_model(tmp_path / "model.onnx").card
    assert (card.on_by_default, card.off_by_default) == (("beep", "hiss", "smoke_alarm"), ("hum",))
    for label in ("smoke_alarm", "hum"):
        assert card.evaluation["classes"][label]["true_events"] > 5
        assert card.evaluation["classes"][label]["overlap_recall"] > 0.3
    assert card.decoder["smoke_alarm"].gap_seconds == 5.5
    assert "too few clips: hum" in card.notes[0]
    assert "no labels for smoke_alarm, hum" in card.notes[1]


def test_describe_needs_no_data(capsys):
    assert main(["train", "desed/pfd", "--describe"]) == 0
    text = capsys.readouterr().out
    assert "56 static + 1 x 8 dynamic (1,1,1,1)" in text
    assert "5,400,540" in text
    assert f"{32 * 9 * 624 * 128 / 1e6 + 32 * 32 * 624 * 128 / 1e6:.1f}" in text  # block 1: its kernels and its gate


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train hom --describe", 1, "no recipe hom: give a folder of recordings, a YAML file, or one of desed/crnn"),
        ("train home --describe --set network.widht=3", 1, "network.widht"),
        ("train home --describe --set width", 1, "not KEY=VALUE"),
        ("train home --describe --set front_end.mel=3", 1, "front_end.mel"),
        ("train home --describe --set front_end.hop_size=0", 1, "hop_size"),
        ("train home --describe --set network.branch_share=2", 1, "branch_share"),
        ("train desed/tfd --describe --set front_end.mels=40", 1, "pool all 40 bands away"),
        ("train desed/table-2 --describe --variant x", 1, "it has ta, va"),
        ("train home --describe --set data.scenes.synthetic={{owl:1}}", 1, "synthetic"),
        ("train home --describe --set classes=[dog]", 1, "implies names something that is not among the classes"),
        ("train home --describe --sample-rate 48000", 2, "are for a folder"),
        ("train tut-sed/home --describe --set network.width=3", 1, "network.width: no such setting"),
        ("train tut-sed/home --out {tmp} --data {tmp}", 1, "must name TUT-sound-events-2016-development"),
        ("train home --out {tmp}", 2, "needs --data"),
        ("train home --out {tmp} --data {tmp}", 1, "must name a sound bank"),
        ("train desed/tfd --out {tmp} --data {tmp}", 1, "must name DESED's folder"),
        ("export {demo} --out {tmp}/m.onnx", 1, "no checkpoint of streamsed"),
        ("export {tmp} --out {tmp}/m.onnx", 1, "No such file"),
    ],
)
def test_a_mistake_gets_one_line(arguments, status, message, tmp_path, capsys):
    assert main([word.format(tmp=tmp_path, demo=DEMO_RECORDING) for word in arguments.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_run_goes_on_in_the_precision_that_it_began_in(unbroken, desed, cache, tmp_path, caplog):
    out = shutil.copytree(unbroken, tmp_path / "run")
    assert main(words("desed/sound-bank", desed, out, cache, [*SMALL_DESED, "optimiser.mixed_precision=true"])) == 0
    assert "mixed_precision stays false" in caplog.text


@pytest.mark.parametrize("family", ["desed", "tut-sed"])
def test_the_papers_recipes_train_in_full_precision(family):
    names = [path.stem for path in (Path(__file__).parents[2] / "training" / family).glob("[!_]*.yaml")]
    recipes = [recipe for name in names for recipe in load_recipes(f"{family}/{name}", [], None).values()]
    assert {recipe.optimiser.mixed_precision for recipe in recipes} == {False}
