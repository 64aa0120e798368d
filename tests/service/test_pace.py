"""Sources that send at another rate than they declare, and those that only seem to."""

import threading
import time

import numpy as np
import pytest

from streamsed.audio.blocks import Block
from streamsed.service.settings import StreamSettings
from streamsed.service.streams.health import Health, HealthMonitor
from streamsed.service.streams.inbox import Inbox

RATE, STEP = 8000, 0.1
BLOCK = np.random.default_rng(0).normal(0, 0.1, (round(RATE * STEP), 1)).astype(np.float32)


@pytest.fixture
def verdicts(monkeypatch):
    def of(sent_by, seconds, is_pipe=False):
        """`sent_by` gives the seconds of audio that have come by a time."""
        now, count, found = 0.0, 0, []
        monkeypatch.setattr(time, "monotonic", lambda: now)
        inbox = Inbox(StreamSettings(ingest=True), is_pipe, threading.Event())
        monkeypatch.setattr(inbox, "_make_room", lambda: None)  # there is no other thread to wait for
        monitor = HealthMonitor(inbox)
        for now in np.arange(0, seconds, STEP).tolist():
            while count * STEP < sent_by(now):
                inbox.put(Block(BLOCK, RATE, count * STEP))
                count += 1
            if blocks := inbox.take():
                found.append(monitor.hear(blocks[-1]))
        return found

    return of


@pytest.mark.parametrize("is_pipe", [False, True])
@pytest.mark.parametrize(
    ("share", "problem", "seconds"),
    [(3, "fast", 12), (2, "fast", 12), (48 / 44.1, "fast", 33), (44.1 / 48, "slow", 33), (1 / 3, "slow", 12)],
)
def test_a_wrong_rate_is_reported_and_stays_so(verdicts, share, problem, seconds, is_pipe):
    found = verdicts(lambda now: share * now, 3 * seconds, is_pipe)
    assert {each[:2] for each in found[len(found) // 3 :]} == {("lost", problem)}
    assert int(found[-1].detail.split("%")[0].split()[-1]) == pytest.approx(100 * share, abs=2)
    assert found[-1].hears


def test_a_sender_that_is_put_right_is_live_again(verdicts):
    found = verdicts(lambda now: now + 2 * min(now, 40), 60)
    assert (found[390].problem, found[-1]) == ("fast", Health("live"))


@pytest.mark.parametrize(
    "sent_by",
    [
        lambda now: 1.001 * now,
        lambda now: now + min(20 * now, 30),
        lambda now: 3 * (now // 3),
        lambda now: now + 0.4 * np.sin(now),
        lambda now: now if now < 20 else min(now, 20 + 1.2 * max(0, now - 24)),
    ],
    ids=["drift", "a burst to a new listener", "segments", "jitter", "catching up after a stall"],
)
def test_a_true_rate_is_never_called_fast(verdicts, sent_by):
    found = verdicts(sent_by, 90)
    assert "fast" not in {each.problem for each in found}
    assert found[-1] == Health("live")


def test_a_pipe_may_carry_a_recording_as_fast_as_it_is_read(verdicts):
    assert set(verdicts(lambda now: 50 * now, 15, is_pipe=True)) == {Health("live")}
