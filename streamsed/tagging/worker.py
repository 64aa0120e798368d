"""A worker process. It reads (job, recordings) from stdin, and answers on stdout with heartbeats and outcomes."""

import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import BinaryIO

from streamsed.signals import Terminated, unwinding_on_termination


def _serve(requests: BinaryIO, answers: BinaryIO) -> None:
    from streamsed.detection.engine import Engine
    from streamsed.detection.model import load_model
    from streamsed.errors import ModelError, StreamsedError
    from streamsed.tagging.work import tag_batch

    def send(message: object) -> None:
        pickle.dump(message, answers)
        answers.flush()

    engine = None
    while True:
        job, recordings = pickle.load(requests)
        try:
            if engine is None:
                model = load_model(job.model)
                if model.digest != job.model_digest:
                    raise ModelError(f"a worker found another model at {model.path}; give all of them the same file")
                engine = Engine(model, job.run, embed=job.embeddings is not None)
            send(0)
            send(tag_batch(engine, job, recordings, send))
        except (StreamsedError, OSError, ImportError) as error:  # no fault of one recording, so they end the run
            send(error)
        except Exception as error:
            send(f"{type(error).__name__}: {' '.join(str(error).split())}")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    # Whatever a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    parent_gone = EOFError, pickle.UnpicklingError, OSError
    with suppress(Terminated, *parent_gone), unwinding_on_termination(), answers:
        _serve(sys.stdin.buffer, answers)


if __name__ == "__main__":
    main()
