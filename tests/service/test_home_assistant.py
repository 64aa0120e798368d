"""The real Home Assistant. Opt in with scripts/install-home-assistant, and STREAMSED_TEST_HASS as it says."""

import os
import subprocess
import sys

import pytest

from support.service.servers import REPOSITORY, program


@pytest.mark.skipif("STREAMSED_TEST_HASS" not in os.environ, reason="opt in with scripts/install-home-assistant")
def test_with_the_real_home_assistant(tmp_path):
    """It announces itself on every interface, so its cases run in a network namespace that has only loopback."""
    namespace = [program("unshare"), "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    with_loopback = ["sh", "-c", '"$0" link set lo up && exec "$@"', program("ip")]
    cases = [sys.executable, "-m", "pytest", "tests/service/home_assistant/cases.py", f"--basetemp={tmp_path / 'in'}"]
    env = {**os.environ, "LOGNAME": "root"}
    done = subprocess.run([*namespace, *with_loopback, *cases], cwd=REPOSITORY, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout
