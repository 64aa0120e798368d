import pytest

from streamsed.cli.main import main
from streamsed.teaching import teach as teaching
from tests.teaching.sounds import chime, recordings


@pytest.fixture(scope="module", autouse=True)
def _few_augmentations():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(teaching, "MOST_AUGMENTATIONS_PER_CLIP", 3)
        yield


@pytest.fixture(scope="module")
def chimes(tmp_path_factory):
    return recordings(tmp_path_factory.mktemp("clips") / "chimes", chime())


@pytest.fixture(scope="module")
def mine(chimes, _few_augmentations):
    """`home`, taught a doorbell."""
    path = chimes[0].parents[1] / "mine.onnx"
    assert main(["teach", "doorbell", str(chimes[0].parent), "--out", str(path)]) == 0
    return path
