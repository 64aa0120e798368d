"""The signals that ask a command to stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

# A closed terminal sends SIGHUP, which Windows does not have, and which nohup has a command ignore.
_HANGUP = getattr(signal, "SIGHUP", None)
_TERMINATING = (signal.SIGTERM, *([_HANGUP] if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN else []))
STOP_SIGNALS = (signal.SIGINT, *_TERMINATING)


class Terminated(KeyboardInterrupt):
    """What Ctrl-C raises, for the other signals."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.exit_status = 128 + number


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def on_stop(handler: Callable[[int], None]) -> AbstractContextManager[None]:
    """Within the block, each of the signals calls `handler` with its number, and does nothing else."""
    return _handled(STOP_SIGNALS, handler)


def unwinding_on_termination() -> AbstractContextManager[None]:
    """Within the block SIGTERM and SIGHUP raise, so that workers are stopped and half-written files removed."""

    def terminate(number: int) -> None:
        # A closed terminal and its shell each send SIGHUP. The second must not cut the clearing up short.
        if not isinstance(sys.exception(), KeyboardInterrupt):
            raise Terminated(number)

    return _handled(_TERMINATING, terminate)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Within the block the signals only set the event, for work that must not be cut at just any point."""
    requested = threading.Event()
    with on_stop(lambda _: requested.set()):
        yield requested
