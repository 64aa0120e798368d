"""Runs batches in worker processes, so that a file that crashes or hangs a decoder costs that file alone."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from streamsed.recordings.inputs import Recording
from streamsed.tagging.job import Job, Outcome, Status
from streamsed.watchdog import Watchdog

TICK_SECONDS = 0.25
STARTUP_SECONDS = 120.0


class _WorkerFailedError(Exception):
    pass


class _Worker:
    """A process and its watchdog, which ends it after a long silence: when it hangs, and also when it is not needed.

    It is no multiprocessing.Process, because Dask's workers may not have those as children.
    """

    def __init__(self, timeout_seconds: float) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "streamsed.tagging.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self._timeout_seconds = timeout_seconds
        self._watchdog = Watchdog(max(timeout_seconds, STARTUP_SECONDS), self.stop, TICK_SECONDS)

    def wake(self) -> bool:
        """Whether it is still there to take a batch."""
        self._watchdog.reset(self._timeout_seconds)
        return not self._watchdog.cancelled.is_set() and self._process.poll() is None

    def run(self, job: Job, recordings: Sequence[Recording], on_progress: Callable[[int], None]) -> list[Outcome]:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            pickle.dump((job, recordings), self._process.stdin)
            self._process.stdin.flush()
            while isinstance(answer := pickle.load(self._process.stdout), int):
                self._watchdog.reset(self._timeout_seconds)
                on_progress(answer)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            answer = None
            self.stop()
        if self._watchdog.timed_out:  # whatever it said as it was being stopped
            raise _WorkerFailedError(f"its worker hung for {self._timeout_seconds:g} s; for slow disks raise --timeout")
        if answer is None:
            status = self._process.returncode
            raise _WorkerFailedError(f"its worker crashed (status {status}); run it again, or convert it to FLAC")
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, str):
            raise _WorkerFailedError(f"{answer}; convert it to FLAC, and please report this")
        outcomes: list[Outcome] = answer
        return outcomes

    def stop(self) -> None:
        self._watchdog.cancelled.set()
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self._process.kill()
        self._process.wait()
        for pipe in self._process.stdin, self._process.stdout:
            with suppress(OSError):
                assert pipe is not None
                pipe.close()


class Supervisor:
    """One job's workers on this machine: one for each thread that calls `run`."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def run(
        self, recordings: Sequence[Recording], on_progress: Callable[[int], None] = lambda _: None
    ) -> list[Outcome]:
        try:
            return self._worker().run(self._job, recordings, on_progress)
        except _WorkerFailedError as error:
            if len(recordings) == 1:
                return [Outcome(Status.FAILED, str(error))]
        return [self.run([recording])[0] for recording in recordings]  # to find the one at fault

    def _worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise RuntimeError("the run has ended")
            worker = self._workers.get(threading.get_ident())
            if worker is None or not worker.wake():
                worker = self._workers[threading.get_ident()] = _Worker(self._job.timeout_seconds)
            return worker

    def close(self) -> None:
        with self._lock:
            self._closed = True
        stopping = [threading.Thread(target=worker.stop) for worker in self._workers.values()]
        for thread in stopping:
            thread.start()
        for thread in stopping:
            thread.join()
