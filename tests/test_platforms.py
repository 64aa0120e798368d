import runpy
from pathlib import Path

import pytest

CHECK = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "check_platform.py"))


@pytest.mark.parametrize(
    ("python", "target", "system", "train", "cause"),
    [
        ((3, 11), "linux-x86_64", (2, 28), True, None),
        ((3, 14), "linux-aarch64", (2, 36), True, None),
        ((3, 14), "macos-arm64", (14, 0), True, None),
        ((3, 13), "macos-x86_64", (13, 0), False, None),
        ((3, 12), "win-amd64", (), True, None),
        ((3, 10), "linux-x86_64", (2, 36), False, "Python 3.10"),
        ((3, 15), "linux-x86_64", (2, 36), False, "Python 3.15"),
        ((3, 11), "linux-x86_64", (), False, "glibc"),
        ((3, 11), "linux-aarch64 with 32-bit programs", (2, 36), False, "64-bit Raspberry Pi OS"),
        ((3, 11), "macos-arm64", (13, 6), False, "upgrade macOS"),
        ((3, 14), "macos-x86_64", (15, 0), False, "3.11 to 3.13"),
        ((3, 13), "macos-x86_64", (15, 0), True, "torch"),
        ((3, 13), "win-arm64", (), False, "x86-64"),
    ],
)
def test_the_scripts_name_what_has_no_wheels(python, target, system, train, cause):
    said = CHECK["lack"](python, target, system, train)
    assert cause in said if cause else said is None


def test_the_machine_that_runs_the_tests_passes():
    assert CHECK["lack"]((3, 11), *CHECK["this_machine"](), train=False) is None
