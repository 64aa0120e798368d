"""The package as users get it: in an environment of its own, outside the checkout, without torch."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


def run(*command, cwd, check=True):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=check, capture_output=True, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are checked."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, REPOSITORY, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_models_their_credits_and_the_recipes(wheel):
    names = {name.removeprefix("streamsed/") for name in zipfile.ZipFile(wheel).namelist()}
    bundled = [
        "models/home.onnx",
        "models/home.md",
        "models/home-10s.onnx",
        "models/yamnet/head.onnx",
        "models/CREDITS.md",
        "training/desed/tfd.yaml",
    ]
    assert {"py.typed", "service/web/page/index.html", *(f"bundled_files/{name}" for name in bundled)} <= names
    assert wheel.stat().st_size < 30e6


def test_the_installed_command_runs_and_says_what_is_missing(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    programs = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    install = [sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", "--quiet", "--no-compile"]
    tag = [programs / "streamsed", "tag", REPOSITORY / "models" / "demo.flac", "--format", "tsv"]

    run(*install, wheel, cwd=tmp_path)
    without_runtime = run(*tag, cwd=tmp_path, check=False)
    assert (without_runtime.returncode, without_runtime.stderr.count("\n")) == (1, 1)
    assert "[cpu]" in without_runtime.stderr

    run(*install, f"{wheel}[cpu]", cwd=tmp_path)
    for model in ("home", "home-10s", "home-fused"):
        assert "\tspeech\n" in run(*tag, "--model", model, cwd=tmp_path).stdout
    without_torch = run(programs / "streamsed", "train", "desed/tfd", "--describe", cwd=tmp_path, check=False)
    assert (without_torch.returncode, without_torch.stderr.count("\n")) == (1, 1)
    assert "needs torch" in without_torch.stderr
