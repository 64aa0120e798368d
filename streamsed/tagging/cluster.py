"""Runs batches on a Dask cluster. Each of its threads supervises a worker process, just as a local job does."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import distributed

from streamsed.errors import StreamsedError
from streamsed.recordings.inputs import Recording
from streamsed.tagging.executors import OnProgress
from streamsed.tagging.job import Job, Outcome, Status
from streamsed.tagging.supervisor import Supervisor

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 5
# More batches than threads, since a cluster that scales itself grows with the queue that it sees.
SPARE_BATCHES = 64

log = logging.getLogger(__name__)
_supervisors: dict[str, Supervisor] = {}  # on a Dask worker, by job


def tag_on_worker(job: Job, recordings: Sequence[Recording]) -> list[Outcome]:
    return _supervisors.setdefault(job.id, Supervisor(job)).run(recordings)


def release_workers(job_id: str) -> None:
    if supervisor := _supervisors.pop(job_id, None):
        supervisor.close()


class Cluster:
    def __init__(self, job: Job, address: str) -> None:
        self._job, self._address = job, address
        for name in "distributed", "distributed.client", "tornado.application", "asyncio":
            logging.getLogger(name).setLevel(logging.CRITICAL)  # their errors are reported from here, in one line
        dask: Any = distributed
        try:
            dask.comm.resolve_address(address)  # a Client that fails on this takes 20 s to be collected
            self._client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise StreamsedError(f"no Dask scheduler at {address} ({cause}); start one with `dask scheduler`") from None
        self._executor = self._client.get_executor(pure=False)
        self._threads: int | None = None
        self._counted_at = -float("inf")

    def capacity(self) -> int:
        if time.monotonic() > self._counted_at + RECOUNT_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise self._lost(error) from None
            if threads == 0 and self._threads != 0:
                log.info("waiting for workers to join %s", self._address)
            self._threads, self._counted_at = threads, time.monotonic()
        return SPARE_BATCHES + 2 * (self._threads or 0)

    def submit(self, recordings: Sequence[Recording], on_progress: OnProgress) -> Future[list[Outcome]]:
        outcomes: Future[list[Outcome]] = Future()

        def settle(task: Future[list[Outcome]]) -> None:
            try:
                outcomes.set_result(task.result())
            except distributed.KilledWorker:
                failed = Outcome(Status.FAILED, "every Dask worker that took it was lost; run the command again")
                outcomes.set_result([failed] * len(recordings))
            except (StreamsedError, OSError, ImportError) as error:
                outcomes.set_exception(error)
            except Exception as error:
                outcomes.set_exception(self._lost(error))

        try:
            self._executor.submit(tag_on_worker, self._job, recordings).add_done_callback(settle)
        except Exception as error:
            raise self._lost(error) from None
        return outcomes

    def _lost(self, error: Exception) -> StreamsedError:
        cause = str(error).partition("\n")[0] or "the connection was lost"
        return StreamsedError(
            f"the cluster at {self._address} failed ({cause}); check that it is up, "
            "and that its scheduler and workers have this version of streamsed"
        )

    def close(self) -> None:
        with suppress(Exception):  # a worker that is missed ends by itself when it has been idle for a while
            self._executor.shutdown(wait=False)
            if self._client.status == "running":
                self._client.run(release_workers, self._job.id, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        with suppress(Exception):
            self._client.close()
