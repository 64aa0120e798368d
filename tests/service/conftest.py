import os
from contextlib import ExitStack

import pytest

from support.service import sounds
from support.service.listener import Listener
from support.service.servers import MissingProgram


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Without a server its tests are skipped, except in CI, where that would hide them."""
    try:
        return (yield)
    except MissingProgram as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.fixture
def running():
    """Enters a context, and leaves it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def listen(running, tmp_path):
    return lambda *flags, **options: running(Listener(tmp_path, *flags, **options))


@pytest.fixture
def speech_file(tmp_path):
    return sounds.write_wav(tmp_path / "speech.wav", sounds.speech())
