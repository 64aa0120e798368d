"""Runs `streamsed tag` as a user does."""

import csv
import io
import os
import subprocess
import sys
import time
from functools import cache

import psutil
import pytest

from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING

needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="a named pipe stands in for a file that hangs")
WAIT_SECONDS = 120


@cache
def demo_samples():
    return read_audio(DEMO_RECORDING, 16_000)


def start_tag(*arguments, cwd=None):
    command = [sys.executable, "-m", "streamsed", "tag", *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


def finish(process, status=0):
    try:
        stdout, stderr = process.communicate(timeout=WAIT_SECONDS)
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    assert process.returncode == status, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def tag(*arguments, cwd=None, status=0):
    return finish(start_tag(*arguments, cwd=cwd), status)


def rows(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def wait_for(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def held_open(pipe):
    """Waits until a worker reads the named pipe. It stays stuck there until the file that this gives is closed."""

    def attempt():
        try:
            return os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb")
        except OSError:
            return None

    return wait_for(attempt)


def workers_of(process):
    return psutil.Process(process.pid).children()
