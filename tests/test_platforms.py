import os
import runpy
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
CHECK = runpy.run_path(str(SCRIPTS / "check_platform.py"))


@pytest.mark.parametrize(
    ("python", "target", "system", "cause"),
    [
        ((3, 14), "linux-x86_64", (2, 28), None),
        ((3, 14), "linux-aarch64", (2, 36), None),
        ((3, 14), "macos-arm64", (14, 0), None),
        ((3, 14), "win-amd64", (), None),
        ((3, 13), "linux-x86_64", (2, 36), "Python 3.13"),
        ((3, 15), "linux-x86_64", (2, 36), "Python 3.15"),
        ((3, 14), "linux-x86_64", (), "glibc"),
        ((3, 14), "linux-aarch64 with 32-bit programs", (2, 36), "64-bit Raspberry Pi OS"),
        ((3, 14), "macos-arm64", (13, 6), "upgrade macOS"),
        ((3, 14), "macos-x86_64", (15, 0), "Intel Mac"),
        ((3, 14), "win-arm64", (), "x86-64"),
    ],
)
def test_the_scripts_name_what_has_no_wheels(python, target, system, cause):
    said = CHECK["lack"](python, target, system)
    assert cause in said if cause else said is None


def test_the_machine_that_runs_the_tests_passes():
    assert CHECK["lack"]((3, 14), *CHECK["this_machine"]()) is None


def test_a_missing_python_is_named(tmp_path):
    command, environment = [SCRIPTS / "make-venv", tmp_path / "venv"], os.environ | {"PYTHON": "python-absent"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "python-absent was not found. streamsed needs Python 3.14" in done.stderr
