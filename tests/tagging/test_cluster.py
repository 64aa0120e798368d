"""Against a real Dask scheduler and two workers, on loopback."""

import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest

from streamsed.tagging.archive import BATCH_BYTES
from tests.audio_files.forms import write_wav
from tests.tagging.commands import demo_samples, finish, start_tag, tag, wait_for, workers_of

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    processes = []

    def start(*arguments):
        common = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=where.json"
        command = [sys.executable, "-m", "dask", *arguments, *common]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    def address():
        with suppress(OSError, ValueError):
            return json.loads((folder / "where.json").read_text())["address"]

    try:
        start("scheduler", "--port=0")
        for _ in range(2):
            start("worker", "--nthreads=1", "--no-nanny")
        with distributed.Client(wait_for(address)) as client:
            client.wait_for_workers(2, timeout=60)
        yield address(), processes[0], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Several batches of recordings, and the outputs of a local run."""
    top = tmp_path_factory.mktemp("shared")
    for number in range(6):
        write_wav(top / f"in/long-{number}.wav", np.resize(np.roll(demo_samples(), number * 999), BATCH_BYTES // 3))
    for number in range(5):
        write_wav(top / f"in/short-{number}.wav", demo_samples()[number * 16_000 :][:32_000])
    (top / "in/broken.wav").write_text("not a sound")
    finish(start(top, "local", "--jobs=2"), status=1)
    return top


def start(folder, name, where):
    outputs = f"--output={name}/events.csv", f"--report={name}/report.csv", f"--scores={name}/scores"
    return start_tag("in", *outputs, where, cwd=folder)


def outputs(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.?sv")}


def test_a_cluster_gives_the_bytes_of_a_local_run(cluster, folder):
    address, _, workers = cluster
    finish(start(folder, "whole", f"--cluster={address}"), status=1)
    assert len(outputs(folder / "local")) == 13
    assert outputs(folder / "whole") == outputs(folder / "local")
    assert [workers_of(worker) for worker in workers] == [[], []]


def test_and_does_so_when_a_worker_is_killed_midway(cluster, folder):
    address, _, (victim, _) = cluster
    process = start(folder, "killed", f"--cluster={address}")

    def is_reading():
        with suppress(psutil.Error):
            return any("long-" in file.path for child in workers_of(victim) for file in child.open_files())

    wait_for(is_reading)
    victim.kill()
    finish(process, status=1)
    assert outputs(folder / "killed") == outputs(folder / "local")


def test_a_lost_scheduler_ends_the_run_with_one_line(cluster, folder):
    address, scheduler, (_, survivor) = cluster
    process = start(folder, "lost", f"--cluster={address}")
    wait_for(lambda: workers_of(survivor))
    scheduler.kill()
    assert f"the cluster at {address} failed" in finish(process, status=1).stderr.splitlines()[-1]
    assert not (folder / "lost/events.csv").exists()


def test_an_address_that_is_none_is_refused(folder):
    assert "no Dask scheduler at" in tag("in", "--cluster=carrier://pigeon", cwd=folder, status=1).stderr
