"""The head that ships for YAMNet, and how one is made, on a tagger that has layers of the same shapes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.io import wavfile

import streamsed
from streamsed.detection.card import Origin, Signature
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.importing.assembly import imported_model
from streamsed.importing.kit import YAMNET_KIT, Kit
from streamsed.importing.names import AUDIOSET_NAMES
from streamsed.importing.spectrum import magnitudes
from streamsed.importing.tagger import Tagger
from streamsed.onnx_nodes import NodeWriter, assemble
from streamsed.teaching.reference import Reference, teaching_member
from streamsed.training.data.bank import held_out_clips
from streamsed.training.tagger_head import build, examples
from streamsed.training.tagger_head.network import INPUTS
from streamsed.training.tagger_head.recipe import load_head_recipe
from tests.detection.feeding import RATE, demo, hear
from tests.detection.test_chunking import assert_same
from tests.importing.taggers import scene

WINDOW, OUTPUTS = 15_600, 521
TONES = {"events/dog": 500, "other/doorbell": 1000, "other/hum": 3000}


@pytest.fixture(scope="module")
def tagger():
    """Its layers are random mixes of the spectrum, and its own scores say nothing."""
    weights, random = {}, np.random.default_rng(0)
    graph = NodeWriter("", weights)
    frames = graph("Reshape", graph.cut(graph.input("samples", WINDOW), 1, WINDOW - 24 * 640), [-1, 640])
    spectra = graph("Tanh", graph("Div", magnitudes(graph, frames, 640), 100.0))
    for name, (steps, bands, channels, _) in INPUTS.items():
        means = graph("ReduceMean", graph("Reshape", spectra, [-1, 24 // steps, 321]), [1])
        layer = graph("Clip", graph("MatMul", means, random.normal(size=(321, bands * channels))), 0.0, 6.0)
        shape = (1, channels) if name == "embedding" else (steps, bands, channels)
        graph.output(name, graph("Reshape", layer, [-1, *shape]), *shape)
    graph.output("scores", graph("Sigmoid", graph("MatMul", "embedding", np.zeros((1024, OUTPUTS)))), 1, OUTPUTS)
    names = list(dict.fromkeys(name for group in AUDIOSET_NAMES.values() for name in group))
    names += [f"Sound {number}" for number in range(OUTPUTS - len(names))]
    signature = Signature("onnx", "samples", (-1, WINDOW), "scores", "none", "embedding", 1024)
    return Tagger(
        assemble([graph], weights, "t").SerializeToString(), signature, RATE, names, Origin("t", "", ""), None
    )


def test_the_shipped_kit_fits_home_and_brings_reference_sounds(tagger):
    model = imported_model(tagger, Path("m.onnx"), load_model("home"), Kit.load(YAMNET_KIT))
    further = "doorbell", "scream", "gun_shot", "laughing", "phone_ring", "door"
    assert model.card.on_by_default == tuple(
        label for label in model.classes if label in {*load_model("home").card.on_by_default, *further}
    )
    assert model.card.members[1].head_classes == tuple(AUDIOSET_NAMES)
    assert Reference.of(model, model.card.members[teaching_member(model)]).embeddings.shape == (2300, 3, 192)
    engine, options = Engine(model), StreamOptions(["dog", "music", "sound_7"], 0.01)
    heard = hear(engine, demo(), options=options)
    assert heard.scores.std(0).all()
    assert_same(hear(engine, demo(), range(0, len(demo()), 1536), options=options), heard)


def write_bank(bank):
    def write(name, *sounds, seconds=2):
        (bank / name).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(bank / name, RATE, scene(*sounds, seconds=seconds))

    for split, sources in {"train": "abxyz", "dev": "c"}.items():
        for source in sources:
            for kind, hz in TONES.items():
                write(f"{split}/{kind}/{source}__0.wav", (hz, 0.5, 1.3))
            write(f"{split}/backgrounds/fan/{source}__0.wav")
    write("dev_scenes/audio/0.wav", (500, 2, 3), (3000, 5, 6), seconds=8)
    (bank / "dev_scenes/labels.tsv").write_text("filename\tonset\toffset\tevent_label\n0.wav\t2\t3\tdog\n")
    (bank / "CREDITS.tsv").write_text("source\tcollection\na\tA\nb\tA\nc\tA\nx\tApart\ny\tApart\nz\tApart\n")
    return bank


def test_a_head_learns_what_is_in_a_window_and_when(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "SCENES_PER_SHARD", 60)
    monkeypatch.setattr("streamsed.teaching.reference.FEWEST_SOUNDS", 30)
    changes = {
        "held_out": ("Apart",),
        "scenes": 1,
        "held_out_scenes": 1,
        "steps": 100,
        "synthetic": {},
        "bfloat16": False,
    }
    recipe, bank = load_head_recipe().model_copy(update=changes), write_bank(tmp_path / "bank")
    assert {clip.stem[0] for clip in held_out_clips(bank, recipe.held_out)} == {*"xyz"}
    build.build_kit(recipe, tagger, load_model("home"), bank, tmp_path)
    assert Kit.load(tmp_path / "kit").head == onnx.load(tmp_path / "final.onnx") != onnx.load(tmp_path / "trial.onnx")
    samples = scene((500, 1, 2), (1000, 4, 4.6), (3000, 7, 8))
    (event,) = streamsed.tag(samples, sample_rate=RATE, model=tmp_path / "held-out.onnx", labels=["doorbell"])
    assert (event.onset, event.offset) == pytest.approx((4, 4.6), abs=0.17)
