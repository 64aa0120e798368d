import hashlib
import shutil
from dataclasses import astuple

import numpy as np
import pytest
import soxr
import torch
from scipy.io import wavfile

import streamsed
from streamsed.cli.main import main
from streamsed.detection.features import FrontEnd
from streamsed.detection.model import load_model
from streamsed.evaluation.labels import Label
from streamsed.training.own.library import Library, LibraryEntry
from streamsed.training.own.material import own_bank
from streamsed.training.own.pieces import read_pieces
from streamsed.training.own.plan import FolderOptions, own_recipe
from tests.detection.feeding import demo
from tests.training.conftest import RATE, sound, write
from tests.training.test_caches import replace_in_disguise

QUICK = ["optimiser={steps: 40, warmup_steps: 3, rate: 0.01}", "data={batch_size: 6, clip_seconds: 2.56, takes: 0.1}"]


def recording(random, *kinds):
    """A sound every 3 s, and their labels."""
    samples, labels = random.normal(0, 0.003, (3 * len(kinds) + 2) * RATE), []
    for number, kind in enumerate(kinds):
        own, start = sound(kind, random), 1 + 3 * number
        samples[start * RATE :][: len(own)] += own
        labels.append(Label(start, start + len(own) / RATE, kind))
    return samples, labels


def train(folder, out, *flags, changes=()):
    sets = [word for change in (*QUICK, "data.scenes.events_per_minute=30", *changes) for word in ("--set", change)]
    return main(["train", str(folder), "--out", str(out), *sets, *flags])


@pytest.fixture
def folders(tmp_path):
    random = np.random.default_rng(0)
    for number in range(4):
        for name, kind in (("Door bell", "beep"), ("kettle", "hiss"), ("Background", "hum")):
            write(tmp_path / "data" / name / f"{number}.wav", recording(random, kind)[0])
    (tmp_path / "data" / "README.txt").write_text("Recorded in May.")
    return tmp_path / "data"


def test_the_classes_that_the_model_had_are_kept_unless_told_not_to(folders, tmp_path):
    (folders / "kettle").rename(folders / "Dog")
    mine, model = tmp_path / "mine.onnx", tmp_path / "run" / "model.onnx"
    clips = [str(clip) for clip in (folders / "Background").iterdir()]
    assert main(["teach", "drone", *clips, "--out", str(mine)]) == 0
    write(tmp_path / "glass.wav", demo()[6 * RATE : 8 * RATE])
    assert main(["teach", "glass_break", "--not", str(tmp_path / "glass.wav"), "--out", str(mine)]) == 0

    def fine_tune(*flags):
        changes = ["optimiser={steps: 100, rate: 0.004, static_share: 0.9}"]
        return train(folders, tmp_path / "run", "--model", str(mine), *flags, changes=changes)

    assert fine_tune() == 0
    write(tmp_path / "new.wav", np.r_[demo(), recording(np.random.default_rng(1), "hiss", "hum", "beep")[0]])

    def events(model, *labels):
        return [event for event in streamsed.tag(tmp_path / "new.wav", model=model) if event.label in labels]

    others = [label for label in load_model(mine).classes if label != "dog"]
    assert events(model, *others) == events(mine, *others)
    assert {"speech", "drone"} <= {event.label for event in events(model, *others)}
    assert not events(model, "glass_break")
    assert events("home", "glass_break")
    assert "old_dog" in load_model(model).card.off_by_default
    with_the_rest = events(model, "Dog", "Door bell")

    assert fine_tune() == 0  # the taught class is no obstacle
    model.unlink()
    assert fine_tune("--only-new-classes") == 0
    assert set(load_model(model).classes) == {"Dog", "Door bell"}
    assert [event[:3] for event in map(astuple, events(model, "Dog", "Door bell"))] == [
        event[:3] for event in map(astuple, with_the_rest)
    ]
    assert with_the_rest


def test_folders_become_a_model_that_finds_their_sounds(folders, tmp_path, capsys):
    assert train(folders, tmp_path / "run", changes=["optimiser={steps: 100, rate: 0.004}"]) == 0
    said, model = capsys.readouterr().out, tmp_path / "run" / "model.onnx"
    assert "| Door bell " in said
    assert "Non-commercial" in said  # as the weights that it started from
    write(tmp_path / "new.wav", recording(np.random.default_rng(1), "hiss", "hum", "beep")[0])
    events = [(event.label, round(event.onset)) for event in streamsed.tag(tmp_path / "new.wav", model=model)]
    assert [each for each in events if each[0] not in load_model("home").classes] == [("kettle", 1), ("Door bell", 7)]

    write(folders / "kettle" / "another.wav", recording(np.random.default_rng(2), "hiss")[0])
    assert train(folders, tmp_path / "run", changes=["optimiser={steps: 100, rate: 0.004}"]) == 1
    assert "choose a new --out" in capsys.readouterr().err


def audacity(name, labels):
    return f"labels/{name}.txt", "".join(f"{on}\t{off}\t{label}\n" for on, off, label in labels)


def raven(name, labels):
    header = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
    views = "Waveform 1", "Spectrogram 1"
    rows = [
        f"{n}\t{view}\t1\t{on}\t{off}\t0\t8000\t{label}\n"
        for n, (on, off, label) in enumerate(labels)
        for view in views
    ]
    return f"audio/{name}.Table.1.selections.txt", header + "".join(rows)


def dcase(name, labels):
    rows = [
        f"{name}.wav;{on};{off};{label}\r\n".replace(f"{off}", f"{off}".replace(".", ",")) for on, off, label in labels
    ]
    return f"{name}-events.csv", "\ufefffilename;onset;offset;event_label\r\n" + "".join(rows)


def labelled(folder, form, labels_kept=slice(None)):
    random, truth = np.random.default_rng(0), {}
    for name in ("a", "b", "c", "d"):
        samples, truth[f"audio/{name}.wav"] = recording(random, "beep", "hiss", "beep")
        write(folder / "audio" / f"{name}.wav", samples)
        path, text = form(name, truth[f"audio/{name}.wav"][labels_kept])
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return truth


@pytest.mark.parametrize("form", [audacity, raven, dcase])
def test_every_form_of_labels_gives_the_same_library(form, tmp_path):
    truth = labelled(tmp_path, form)
    write(tmp_path / "audio" / "unlabelled.wav", np.ones(RATE))
    library = Library(tmp_path, None)
    assert {entry.name: entry.labels for entry in library.entries} == truth
    assert (library.classes, library.left_out) == (["beep", "hiss"], ["audio/unlabelled.wav"])


@pytest.mark.parametrize("partial", [False, True])
def test_partial_labels_keep_unlabelled_stretches_from_being_negatives(partial, tmp_path):
    labelled(tmp_path, audacity, slice(2))  # the last beep of each has no label
    write(tmp_path / "background" / "room.wav", np.random.default_rng(0).normal(0, 0.003, 3 * RATE))
    recipe = own_recipe(tmp_path, FolderOptions(partial_labels=partial), ["data.takes=0.01"])
    front_end = FrontEnd(recipe.front_end)
    bank = own_bank(Library(tmp_path, None).entries, recipe.classes, front_end, recipe.data)
    near_beep = np.abs(front_end.band_hz - 2000) < 500
    beep_shares = [
        rendering.spectra[:, near_beep].sum() / rendering.spectra.sum()
        for renderings in bank["backgrounds"]["background"]
        for rendering in renderings
    ]
    assert (max(beep_shares) > 0.5) != partial


def test_partly_labelled_recordings_train_and_only_what_is_labelled_is_judged(tmp_path):
    labelled(tmp_path / "data", raven, slice(2))
    write(tmp_path / "data" / "background" / "room.wav", np.random.default_rng(0).normal(0, 0.003, 6 * RATE))
    assert train(tmp_path / "data", tmp_path / "run", "--partial-labels", "--model", "home-10s") == 0
    figures = load_model(tmp_path / "run" / "model.onnx").card.evaluation
    assert (figures["true_events"], figures["overlap_recall"], figures["overlap_precision"]) == (2, 1, 1)


def test_a_recording_and_the_clips_cut_from_it_are_on_one_side_of_the_split(tmp_path):
    for name in [f"owl/night{night}__{clip}.wav" for night in range(10) for clip in range(3)] + ["fox/once.wav"]:
        write(tmp_path / name, np.ones(100))
    training, held_out = ({entry.source for entry in side} for side in Library(tmp_path, None).split(0.2))
    assert (len(training), len(held_out), training & held_out) == (9, 2, set())
    assert "fox/once.wav" in training


def test_a_long_recording_is_read_in_pieces_that_keep_their_labels_in_place(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.001, 70 * 44_100)
    samples[64 * 44_100 : 65 * 44_100] *= 100
    wavfile.write(tmp_path / "long.wav", 44_100, np.c_[samples, -samples].astype(np.float32))
    *quiet, last = read_pieces(LibraryEntry("long.wav", tmp_path / "long.wav", [Label(64, 65, "hiss")]), RATE)
    assert [piece.labels for piece in quiet] == [[], []]
    ((onset, offset, _),) = last.labels
    assert last.part(onset, offset).samples.std() > 30 * last.part(offset + 0.01, 99).samples.std()


def test_a_sound_above_the_band_is_refused_until_the_rate_is_raised(tmp_path, capsys):
    random = np.random.default_rng(0)
    for number in range(4):  # a beep at six times the speed: 12 kHz
        samples = soxr.resample(recording(random, "beep", "beep", "beep")[0], 6 * RATE, 3 * RATE)
        (tmp_path / "data" / "cricket").mkdir(parents=True, exist_ok=True)
        wavfile.write(tmp_path / "data" / "cricket" / f"{number}.wav", 3 * RATE, samples.astype(np.float32))
    assert train(tmp_path / "data", tmp_path / "run") == 1
    assert "cricket lies mostly above the band" in capsys.readouterr().err
    small = ["network={width: 4, gru_units: 16}", "optimiser={steps: 90, rate: 0.02}"]
    assert train(tmp_path / "data", tmp_path / "run", "--sample-rate", "32000", changes=small) == 0
    assert "Hears 50 to 15600 Hz" in capsys.readouterr().out
    assert load_model(tmp_path / "run" / "model.onnx").card.evaluation["overlap_recall"] > 0.6


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ([], "", "holds no recordings"),
        (["a.wav", "b.wav"], "", "has no class"),
        (["owl/a.wav", "fox/a.wav"], "", "give each class two or more"),
        (["owl/a.wav", "owl/b.wav"], "--partial-labels", "add a folder `background`"),
        (["owl/a.wav", "owl/b.wav", "sites.csv"], "", "if it holds no labels, move it out"),
        (["owl/a.wav", "owl/b.wav"], "--sample-rate 48", "is in hertz"),
        (["owl/a.wav", "owl/b.wav"], "--sample-rate 48000 --model home", "leave one out"),
        (["owl/a.wav", "owl/b.wav"], "--out {data}/run", "choose another folder"),
    ],
)
def test_a_mistake_is_named_before_any_work(files, flags, message, tmp_path, capsys):
    (data := tmp_path / "data").mkdir()
    for name in files:
        write(data / name, np.ones(100)) if name.endswith(".wav") else (data / name).write_text("site,height\nwood,3")
    assert train(data, tmp_path / "run", *flags.format(data=data).split()) in (1, 2)
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_recording_replaced_by_one_of_the_same_length_changes_the_digest(folders, tmp_path):
    digest = Library(folders, None).digest
    assert Library(shutil.copytree(folders, tmp_path / "copy", copy_function=shutil.copy), None).digest == digest
    replace_in_disguise(folders / "kettle" / "0.wav")
    assert Library(folders, None).digest != digest


def test_a_checkpoint_with_the_early_digest_is_exported_and_resumed(folders, tmp_path):
    quick, path = ["optimiser.steps=4"], tmp_path / "run" / "checkpoint.pt"
    assert train(folders, path.parent, changes=quick) == 0
    listing = [(each.name, each.path.stat().st_size, each.kind, each.labels) for each in Library(folders, None).entries]
    plain = torch.load(path)
    plain["recipe"]["data"]["listing"] = hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
    torch.save(plain, path)
    assert main(["export", str(path), "--data", str(folders), "--out", str(tmp_path / "m.onnx")]) == 0
    assert train(folders, path.parent, changes=quick) == 0
    replace_in_disguise(folders / "kettle" / "0.wav")
    assert train(folders, path.parent, changes=quick) == 1
