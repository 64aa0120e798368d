"""Deals a ledger's recordings out to an executor, and gives the results back in the ledger's order."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import NamedTuple

from streamsed.recordings.inputs import Recording
from streamsed.recordings.progress import Progress
from streamsed.tagging.executors import Executor
from streamsed.tagging.job import Outcome
from streamsed.tagging.ledger import Ledger

# Short clips travel together and share the engine's steps. Batches depend on the files alone, never on the number
# of workers, so that the last digits of the scores do not either.
BATCH_FILES = 64
BATCH_BYTES = 4 * 2**20
POLL_SECONDS = 0.2


class _Batch(NamedTuple):
    first_place: int
    recordings: list[Recording]


def _batches(ledger: Ledger, progress: Progress) -> Iterator[_Batch]:
    batch, size = None, 0
    for place, recording in ledger.recordings():
        if recording.skipped:
            continue
        if recording.error or ledger.is_done(recording):
            progress.pass_over(recording)
            continue
        if batch and (len(batch.recordings) == BATCH_FILES or size + recording.size > BATCH_BYTES):
            yield batch
            batch, size = None, 0
        batch = batch or _Batch(place, [])
        batch.recordings.append(recording)
        size += recording.size
    if batch:
        yield batch


def tag_archive(ledger: Ledger, executor: Executor, progress: Progress) -> Iterator[tuple[Recording, Outcome]]:
    """Outcomes go into the ledger as they arrive, so a long file holds up neither the workers nor what is saved."""
    batches = _batches(ledger, progress)
    upcoming = next(batches, None)
    running: dict[Future[list[Outcome]], _Batch] = {}
    given = 1
    while upcoming or running:
        capacity = executor.capacity()
        while upcoming and len(running) < capacity:
            running[executor.submit(upcoming.recordings, partial(progress.advance, upcoming.first_place))] = upcoming
            upcoming = next(batches, None)
        for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
            batch = running.pop(future)
            ledger.save(batch.recordings, future.result())
            progress.finish(batch.first_place, batch.recordings)
        first_unfinished = min((it.first_place for it in (*running.values(), upcoming) if it), default=None)
        if first_unfinished is not None:
            yield from ledger.results(given, first_unfinished)
            given = first_unfinished
        progress.show()
    yield from ledger.results(given, math.inf)
