"""Each form of tagger is imported, and each fault gets one line and leaves nothing."""

import hashlib
import http.server
import json
import sys
import threading
from dataclasses import replace

import numpy as np
import onnx
import pytest

import streamsed
from streamsed.cli.main import main
from streamsed.detection.model import load_model, save_model
from streamsed.detection.stored import with_arrays
from streamsed.errors import ModelError
from streamsed.importing import downloads, sources, tflite_graph
from streamsed.importing.tagger import Hints
from support.service.servers import free_port
from tests.importing.taggers import NAMES, onnx_tagger, scene, tflite_convolutional, tflite_tones, transformers_folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "m.onnx"


@pytest.fixture
def imported(out):
    def run(source, *flags):
        assert main(["import", str(source), "--out", str(out), *map(str, flags)]) == 0
        onnx.checker.check_model(out)
        return load_model(out).card

    return run


@pytest.fixture
def refused(out, capfd):
    def run(source, *flags):
        capfd.readouterr()
        assert main(["import", str(source), "--out", str(out), *map(str, flags)]) in (1, 2)
        assert not list(out.parent.glob("*"))
        (line,) = capfd.readouterr().err.splitlines()
        return line

    return run


def assert_hears_the_tones(model):
    events = streamsed.tag(
        scene((500, 2, 3), (1000, 6, 6.4)), sample_rate=16_000, model=model, labels=["dog", "doorbell"]
    )
    assert [event.label for event in events] == ["dog", "doorbell"]
    # The window is 1 s long.
    np.testing.assert_allclose([(each.onset, each.offset) for each in events], [(2, 3), (6, 6.4)], atol=0.09)


@pytest.mark.parametrize("shape", [("batch", "samples"), (1, 16_000), ("samples",), ("batch", 1, 16_000)])
@pytest.mark.parametrize("logits", [False, True])
def test_an_onnx_tagger(imported, out, tmp_path, shape, logits):
    source = onnx_tagger(tmp_path / "t.onnx", shape, logits=logits)
    card = imported(source, "--classes", tmp_path / "t.txt")
    assert card.members[0].origin.sha256 == hashlib.sha256(source.read_bytes()).hexdigest()
    assert {"dog", "bark", "doorbell", "ding_dong", "smoke_alarm", "smoke_detector"} <= set(card.classes)
    assert_hears_the_tones(out)


def test_a_tagger_at_a_rate_of_its_own_with_its_weights_in_another_file(imported, out, tmp_path):
    source = onnx_tagger(tmp_path / "t.onnx", rate=32_000)
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights")
    imported(source, "--classes", tmp_path / "t.txt", "--sample-rate", 32_000, "--window", 2)
    (tmp_path / "weights").unlink()
    assert_hears_the_tones(out)


@pytest.mark.parametrize("runtime", ["onnx", "litert"])
def test_a_tflite_tagger_takes_its_rate_labels_and_licence_from_its_metadata(imported, out, tmp_path, runtime):
    card = imported(tflite_tones(tmp_path / "any name", convertible=runtime == "onnx"))
    (member,) = card.members
    assert (member.front_end.sample_rate, member.names, member.signature.runtime) == (8000, tuple(NAMES), runtime)
    assert card.licence == "[any name] MIT."
    assert_hears_the_tones(out)


@pytest.mark.parametrize("integer", [False, True])
def test_convolutional_layers_are_converted(tmp_path, integer):
    tagger = sources.open_tagger(str(tflite_convolutional(tmp_path / "t.tflite", integer)), Hints())
    assert (tagger.signature.runtime, tagger.signature.embedding_units, tagger.rounded) == ("onnx", 32, integer)


@pytest.mark.parametrize("integer", [False, True])
def test_a_conversion_that_differs_from_the_original_is_refused(refused, tmp_path, monkeypatch, integer):
    monkeypatch.setitem(tflite_graph.REDUCTIONS, "MEAN", "ReduceMax")
    assert "gives other scores once imported" in refused(tflite_convolutional(tmp_path / "t.tflite", integer))


@pytest.mark.parametrize("kind", ["ast", "wav2vec2", "whisper"])
def test_a_transformers_folder(imported, out, tmp_path, kind):
    card = imported(transformers_folder(tmp_path / "tiny", kind), "--with", "home")
    assert card.members[1].origin.licence == "bsd-3-clause"
    assert card.members[1].signature.embedding_units
    assert streamsed.Detector(16_000, out, labels=["bark"], threshold=0).feed(scene(seconds=4))


def test_a_transformers_folder_that_would_run_code_or_is_no_classifier_is_refused(refused, tmp_path):
    folder, ran = transformers_folder(tmp_path / "tiny"), tmp_path / "ran"
    config = json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(ran)!r}, 'w')")
    own_code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    for changes, cause in [(own_code, "no code of its own"), ({"model_type": "bert"}, "no audio classifier")]:
        (folder / "config.json").write_text(json.dumps(config | changes))
        assert cause in refused(folder)
    (folder / "config.json").write_text(json.dumps(config))
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "check that it is whole" in refused(folder)
    weights.rename(folder / "pytorch_model.bin")
    assert "no safetensors" in refused(folder)
    assert not ran.exists()


def test_a_model_of_the_hub_is_fetched_without_its_code_or_pickles(imported, tmp_path, monkeypatch):
    from huggingface_hub.utils import filter_repo_objects

    folder, asked = transformers_folder(tmp_path / "0123abc"), {}
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda name, **more: asked.update(more, name=name) or folder
    )
    assert imported("hf:owner/tiny@v1").members[0].origin.source == "hf:owner/tiny@0123abc"
    needed = sorted(each.name for each in folder.iterdir())
    offered = [*needed, "own.py", "pytorch_model.bin"]
    assert [*filter_repo_objects(offered, allow_patterns=asked["allow_patterns"])] == needed
    assert (asked["name"], asked["revision"]) == ("owner/tiny", "v1")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a tiny tagger in YAMNet's place."""
    data = tflite_tones(tmp_path / "served.tflite").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(downloads.MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}/y.tflite")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield data
        server.shutdown()


def test_yamnet_is_downloaded_and_known_by_its_hash(imported, mirror, tmp_path, monkeypatch):
    for module in (downloads, sources):
        monkeypatch.setattr(module, "YAMNET_SHA256", hashlib.sha256(mirror).hexdigest())
    monkeypatch.setattr(sources, "YAMNET_TAPS", ())
    for source in ("yamnet", tmp_path / "served.tflite"):
        assert imported(source).members[0].origin.source == "YAMNet"


def test_a_download_with_a_wrong_hash_or_without_a_network_is_refused(refused, mirror, monkeypatch):
    assert "wrong SHA-256" in refused("yamnet")
    monkeypatch.setenv(downloads.MIRROR_VARIABLE, f"http://127.0.0.1:{free_port()}/secret")
    line = refused("yamnet")
    assert "check the network" in line
    assert "secret" not in line


@pytest.mark.parametrize(
    ("module", "extra", "source"),
    [("ai_edge_litert", "'import-tflite'", "t.tflite"), ("transformers", "'import'", "hf:owner/tiny")],
)
def test_a_missing_extra_is_named(refused, tmp_path, monkeypatch, module, extra, source):
    monkeypatch.chdir(tflite_tones(tmp_path / "t.tflite").parent)
    monkeypatch.delitem(sys.modules, "streamsed.importing.from_tflite", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    assert extra in refused(source)


@pytest.mark.parametrize("kept", [0, 6, 40, 0.5, 0.98])
@pytest.mark.parametrize("make", [tflite_tones, onnx_tagger])
def test_a_file_that_was_cut_short_is_refused(refused, tmp_path, make, kept):
    data = make(tmp_path / "t.model").read_bytes()
    (tmp_path / "t.model").write_bytes(data[: kept if isinstance(kept, int) else round(kept * len(data))])
    assert "damaged" in refused(tmp_path / "t.model")


def test_what_is_no_tagger_or_has_other_classes_is_refused(refused, tmp_path):
    tagger, classes = onnx_tagger(tmp_path / "t.onnx"), ["--classes", tmp_path / "t.txt"]
    (tmp_path / "two.txt").write_text("a\nb\n")
    assert "give --classes" in refused(tagger)
    assert "names 2 classes" in refused(tagger, "--classes", tmp_path / "two.txt")
    assert "gives 3 scores and names 2" in refused(tflite_tones(tmp_path / "t.tflite", names=NAMES[:2]))
    assert "gives 3 scores and names 0" in refused(tflite_tones(tmp_path / "t.tflite", with_metadata=False))
    assert "takes 8000 Hz" in refused(tflite_tones(tmp_path / "t.tflite"), "--sample-rate", 16_000)
    assert "does not run on 16016 samples" in refused(tagger, *classes, "--window", 1.001)
    assert "no audio classifier" in refused(onnx_tagger(tagger, ("batch", 3, 224, 224)), *classes)
    assert "no scores that change" in refused(onnx_tagger(tagger, silent=True), *classes)
    assert "a streamsed model already" in refused(load_model().path)
    assert "there is no file" in refused(tmp_path / "gone.tflite")
    assert "secret" not in refused("https://me:secret@host.example/y.tflite")


def test_a_stored_graph_that_reads_another_file_is_not_run(plus, tmp_path):
    source, model = onnx_tagger(tmp_path / "t.onnx"), load_model(plus)
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights")
    save_model(
        replace(with_arrays(model, "1/", graph=np.frombuffer(source.read_bytes(), np.uint8)), path=tmp_path / "m.onnx")
    )
    with pytest.raises(ModelError, match="reads other files"):
        streamsed.Detector(16_000, tmp_path / "m.onnx")
