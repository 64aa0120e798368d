import json
import wave
from types import SimpleNamespace

import numpy as np
import pytest

from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.evaluation.labels import read_labels
from support.metric_cases import write_labels

RATE = 16_000


@pytest.fixture
def command(capsys, caplog):
    """Runs `streamsed` in this process. `messages` holds its warnings and its error."""

    def run(*arguments):
        caplog.clear()
        status = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        return SimpleNamespace(status=status, out=output.out, error=output.err, messages=caplog.text + output.err)

    return run


@pytest.fixture
def evaluated(command):
    """The result of a successful `streamsed evaluate`, without intervals."""

    def run(*arguments):
        done = command("evaluate", "--format", "json", "--bootstrap", 0, *arguments)
        assert done.status == 0, done.messages
        return json.loads(done.out)

    return run


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """Holds truth.tsv, audio/ with the demo in ever more noise and one file of noise alone, and scores/ from `tag`."""
    folder = tmp_path_factory.mktemp("recordings")
    (folder / "audio").mkdir()
    demo, random = read_audio(DEMO_RECORDING, RATE), np.random.default_rng(0)
    (labels,) = read_labels(DEMO_RECORDING.with_suffix(".tsv")).values()
    truth = {}
    for number, (gain, noise) in enumerate([(1, 0), (1, 0.003), (0.5, 0.01), (0.3, 0.03), (0.1, 0.05), (0, 0.01)]):
        name, lead = f"{'=Y'[number > 0]}{number}_30.000_40.000.wav", 0.75 * number
        samples = np.r_[np.zeros(round(lead * RATE)), gain * demo]
        samples += random.normal(0, noise, len(samples))
        with wave.open(str(folder / "audio" / name), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        truth[name] = [(round(on + lead, 3), round(off + lead, 3), label) for on, off, label in labels if gain]
    write_labels(folder / "truth.tsv", truth)
    assert main(["tag", str(folder / "audio"), "--jobs", "1", "--scores", str(folder / "scores")]) == 0
    return folder
