import json
from types import SimpleNamespace

import pytest

from streamsed.cli.main import main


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
