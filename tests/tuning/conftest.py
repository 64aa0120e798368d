import numpy as np
import pytest

from streamsed.bundled import DEMO_RECORDING
from streamsed.evaluation.labels import read_labels
from support.metric_cases import write_labels
from tests.audio_files.forms import write_wav
from tests.detection.feeding import RATE, demo
from tests.evaluation.conftest import command, evaluated  # noqa: F401


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Holds truth.tsv, and audio/ with the demo in ever more noise."""
    folder = tmp_path_factory.mktemp("scenes")
    (folder / "audio").mkdir()
    (labels,) = read_labels(DEMO_RECORDING.with_suffix(".tsv")).values()
    random, truth = np.random.default_rng(0), {}
    for number, (gain, noise) in enumerate([(1, 0.001), (0.5, 0.01), (0.4, 0.03), (0.1, 0.02)]):
        lead = 0.37 * number
        samples = np.r_[np.zeros(round(lead * RATE)), gain * demo()]
        write_wav(folder / "audio" / f"{number}.wav", (samples + random.normal(0, noise, len(samples))).clip(-1, 1))
        truth[f"{number}.wav"] = [(round(on + lead, 3), round(off + lead, 3), label) for on, off, label in labels]
    write_labels(folder / "truth.tsv", truth)
    return folder
