"""A thread for work that may block for ever, as on a dead disk."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Worker:
    """Does jobs in order. Unlike ThreadPoolExecutor, it bounds its queue and does not hold up the process's exit."""

    def __init__(self, name: str, backlog: int) -> None:
        self._jobs: queue.Queue[tuple[Callable[[], Any], Future[Any]]] = queue.Queue(backlog)
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        """Never waits: with too much to do already, the future fails with queue.Full."""
        future: Future[Result] = Future()
        try:
            self._jobs.put_nowait((job, future))
        except queue.Full as error:
            future.set_exception(error)
        return future

    def _run(self) -> None:
        while True:
            job, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
            del job, future
