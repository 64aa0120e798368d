import os
import signal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # and likewise under nohup
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True, scope="session")
def _no_models_of_the_user(tmp_path_factory):
    os.environ["STREAMSED_MODELS"] = str(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def plus(tmp_path_factory):
    """`home`, with a tagger that takes tones of 500, 1000 and 3000 Hz for dog, doorbell and smoke_alarm."""
    from streamsed.cli.main import main
    from tests.importing.taggers import onnx_tagger

    tagger = onnx_tagger(tmp_path_factory.mktemp("plus") / "tones.onnx")
    out, classes = tagger.with_name("plus.onnx"), tagger.with_suffix(".txt")
    assert main(["import", str(tagger), "--classes", str(classes), "--with", "home", "--out", str(out)]) == 0
    return str(out)
