"""What must hold whenever a source goes away and comes back."""

import time
from contextlib import contextmanager

from streamsed.service.messages import unix_seconds
from support.service.listener import matching

PROMISED_SECONDS = 10


@contextmanager
def outage(listener, stream, cut):
    """`stream` has an event open. `cut` takes its source away, and the body of the `with` brings it back."""
    listener.until(lambda: listener.metric("event_active", stream=stream, label="speech"))
    onset = listener.until(lambda: matching(listener.messages, type="onset", stream=stream))[-1]
    mark, cut_at = len(listener.messages), time.time()
    cut()
    status = listener.expect(mark, stream=stream, state="lost", problem=None)
    assert unix_seconds(status["time"]) - cut_at < PROMISED_SECONDS
    offset = listener.expect(mark, type="offset", id=onset["id"])
    assert offset["reason"] == "stream_lost"
    assert listener.get("/healthz").status == 503
    assert listener.get("/livez").status == 200
    assert listener.metric("stream_up", stream=stream) == 0
    assert f"{stream}: lost" in listener.log
    mark = len(listener.messages)
    yield mark
    again = listener.expect(mark, type="onset", stream=stream)
    # The stream's clock has run on through the outage, in step with the real one.
    assert again["onset"] > offset["offset"]
    assert abs(again["onset"] - offset["offset"] - (unix_seconds(again["time"]) - unix_seconds(offset["time"]))) < 2
