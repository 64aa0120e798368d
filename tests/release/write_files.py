"""Writes the files in v1/, and what the release then made of them. Run it with the release installed, on Linux:

python tests/release/write_files.py EMPTY_FOLDER
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from inputs import TAG_ARGUMENTS, write_archive, write_bank, write_scene

KEPT = Path(__file__).resolve().parent / "v1"
STREAMSED = [sys.executable, "-m", "streamsed"]


def run(*arguments):
    return subprocess.run([*STREAMSED, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def interrupt(arguments, is_due):
    """`is_due` is given what the command has logged so far."""
    log = Path("log.txt")
    with log.open("w") as file, subprocess.Popen([*STREAMSED, *arguments], stderr=file) as process:
        while not is_due(log.read_text()):
            assert process.poll() is None, "it ended too soon"
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)


def write_models():
    write_bank(Path("bank"))
    train = ["train", KEPT / "recipe.yaml", "--data=bank", "--cache=cache"]
    interrupt([*train, "--out=run"], lambda log: "step 100" in log)
    shutil.copy("run/checkpoint.pt", KEPT)
    run("export", "run/checkpoint.pt", "--out=exported.onnx")
    run(*train, "--out=run")
    run(*train, "--out=other", "--seed=1")
    labelled = "--truth=bank/dev_scenes/labels.tsv", "--audio=bank/dev_scenes/audio"
    run("tune", "--model=run/model.onnx", *labelled, "--threshold=beep=0.7", "--out=tuned.onnx")
    run("fuse", "run/model.onnx", "other/model.onnx", *labelled, "--out=fused.onnx")
    clips = [write_scene(Path(f"clips/{seed}.wav"), seed, ["chord"]) for seed in range(3)]
    run("teach", "chord", *clips, "--model=run/model.onnx", "--out=taught.onnx")
    for name in ("tuned", "fused", "taught"):
        shutil.copy(f"{name}.onnx", KEPT)
    scene, names = write_scene(Path("scene.wav"), 99), ("exported", "tuned", "fused", "taught")
    return {name: parse_lines(run("tag", scene, f"--model={name}.onnx", "--format=jsonl")) for name in names}


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_history():
    flags = "--source=hall=scene.wav", "--model=tuned.onnx", "--history=history.sqlite3", "--no-server"
    messages = parse_lines(run("listen", *flags, "--format=jsonl"))
    shutil.copy("history.sqlite3", KEPT)
    return [message for message in messages if "seq" in message]


def write_ledger():
    write_archive(Path())
    os.mkfifo("in/last.wav")  # on which the run gets stuck
    saved = Path(".events.csv.streamsed-resume-wal")
    interrupt(["tag", *TAG_ARGUMENTS], lambda _: saved.exists() and b"00.wav" in saved.read_bytes())
    shutil.copy(".events.csv.streamsed-resume", KEPT / "ledger.sqlite3")
    Path("in/last.wav").unlink()
    write_scene(Path("in/last.wav"), 99)
    run("tag", *TAG_ARGUMENTS)
    shutil.copy("events.csv", KEPT)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    expected = {"events": write_models(), "history": write_history()}
    write_ledger()
    (KEPT / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
