"""Where batches run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol

from streamsed.detection.engine import Engine
from streamsed.detection.options import MOST_CUDA_JOBS
from streamsed.recordings.inputs import Recording
from streamsed.tagging.job import Job, Outcome

OnProgress = Callable[[int], None]


class Executor(Protocol):
    def capacity(self) -> int:
        """How many batches should be submitted and unfinished at a time."""

    def submit(self, recordings: Sequence[Recording], on_progress: OnProgress) -> Future[list[Outcome]]:
        """`on_progress` may be told, from any thread, how many of the batch's bytes are done."""

    def close(self) -> None:
        """Drops whatever is unfinished."""


class InProcess:
    """For a single file, which has no others to be kept apart from, and should not wait for a process to start."""

    def __init__(self, job: Job, engine: Engine) -> None:
        self._job, self._engine = job, engine

    def capacity(self) -> int:
        return 1

    def submit(self, recordings: Sequence[Recording], on_progress: OnProgress) -> Future[list[Outcome]]:
        from streamsed.tagging.work import tag_batch

        future: Future[list[Outcome]] = Future()
        future.set_result(tag_batch(self._engine, self._job, recordings, on_progress))
        return future

    def close(self) -> None:
        pass


class LocalWorkers:
    """A process for each of the run's jobs. With fewer files than jobs, or on a GPU, each process has several."""

    def __init__(self, job: Job, files: int) -> None:
        from streamsed.tagging.supervisor import Supervisor

        self._count = min(job.run.jobs, files, MOST_CUDA_JOBS if job.run.provider == "cuda" else files)
        self._supervisor = Supervisor(replace(job, run=replace(job.run, jobs=job.run.jobs // self._count)))
        self._threads = ThreadPoolExecutor(self._count)

    def capacity(self) -> int:
        return 2 * self._count

    def submit(self, recordings: Sequence[Recording], on_progress: OnProgress) -> Future[list[Outcome]]:
        return self._threads.submit(self._supervisor.run, recordings, on_progress)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._supervisor.close()


def usable_cores() -> int:
    """Those that this process may run on, which under SLURM or taskset are fewer than the machine has."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
