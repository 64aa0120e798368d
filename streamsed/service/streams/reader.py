"""The thread that reads one source, and connects it again for ever."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from traceback import extract_tb

from streamsed.audio.sources import Source
from streamsed.errors import StreamsedError
from streamsed.service.streams.stream import LiveStream

# From the start of one attempt to the start of the next.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 4.0
CROWD = 16


class Reader:
    def __init__(self, stream: LiveStream, source: Source, core: int | None) -> None:
        self.failure: str | None = None  # of a file or pipe, for which there is no second try
        self.stream, self.source, self._core = stream, source, core
        self._stopping = self._left_for_pause = False

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"reader {self.stream.name}", daemon=True).start()

    def stop(self) -> None:
        self._stopping = True
        self.source.close()
        self.stream.enabled.set()  # or a paused one would wait for ever

    def _run(self) -> None:
        if self._core is not None:
            _pin_this_thread(self._core)
        if not self.source.reconnects:
            self.failure = self._read()
            self.stream.inbox.interrupt("ended", self.failure or "the audio has ended", is_fault=bool(self.failure))
            return
        pause = FIRST_RETRY_SECONDS
        # A paused microphone or camera is let go of, not just ignored.
        while self.stream.enabled.wait() and not self._stopping:
            began = time.monotonic()
            failure = self._read()
            if self._left_for_pause:
                self.stream.inbox.interrupt("connecting", "resumed")
                continue
            self.stream.inbox.interrupt("lost", failure or f"{self.source.shown}: the stream stopped")
            self.stream.reconnects += 1
            lasted = time.monotonic() - began
            time.sleep(max(0.0, pause - lasted))
            pause = FIRST_RETRY_SECONDS if lasted > 2 * LAST_RETRY_SECONDS else min(2 * pause, LAST_RETRY_SECONDS)

    def _read(self) -> str | None:
        """Returns the cause, if it failed."""
        self._left_for_pause = False
        inbox, enabled = self.stream.inbox, self.stream.enabled
        try:
            with closing(self.source.blocks()) as blocks:
                for block in blocks:
                    if self._stopping:
                        break
                    if self.source.reconnects and not enabled.is_set():
                        self._left_for_pause = True
                        break
                    inbox.expect_pauses(self.source.pause_seconds)
                    inbox.put(block)
        except StreamsedError as error:
            return str(error)
        except Exception as error:
            # Its text may hold the URL, so only its kind and place are told.
            place = extract_tb(error.__traceback__)[-1]
            return f"{self.source.shown}: {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        return None


def make_readers(streams: Sequence[LiveStream]) -> list[Reader]:
    """Readers take turns at the interpreter's lock. A crowd of them passes it on far more cheaply within one core."""
    sourced = [(stream, stream.source) for stream in streams if stream.source]
    core = None
    if len(sourced) >= CROWD and hasattr(os, "sched_getaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        core = cores[os.getpid() % len(cores)]
    return [Reader(stream, source, core) for stream, source in sourced]


def _pin_this_thread(core: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, {core})
