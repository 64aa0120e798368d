"""Weeks of drift, steps of the system clock, lost packets and an overloaded machine, on a clock that the test turns."""

import asyncio
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from streamsed.audio.blocks import Block
from streamsed.detection.options import RunOptions
from streamsed.service import supervisor
from streamsed.service.assembly import ModelCache, Plan, assemble
from streamsed.service.hub import Hub
from streamsed.service.inputs import Input
from streamsed.service.messages import INTERNAL_TYPES, unix_seconds
from streamsed.service.settings import Settings, StreamSettings
from streamsed.service.streams import inbox
from streamsed.service.streams.clock import StreamClock
from streamsed.service.streams.detection import Detection
from streamsed.service.streams.stream import LiveStream
from support.service import sounds
from support.service.listener import ALWAYS, matching

EPOCH = 1_800_000_000.0


@pytest.mark.parametrize("drift", [-200e-6, 200e-6])
def test_time_stays_true_over_two_weeks_of_drift(drift):
    clock, samples = StreamClock(5, trusts_timestamps=False), np.zeros((4, 1), np.float32)
    delays = np.random.default_rng(0).exponential(0.02, 14 * 86_400 // 4)
    for number, delay in enumerate(delays.tolist()):
        heard = 1000 + 4 * (number + 1) * (1 + drift)
        clock.place(Block(samples, 1, 4.0 * number), heard + delay)
    assert abs(clock.position - (heard - 1000)) > 200
    assert clock.instant(clock.position) == pytest.approx(heard, abs=0.1)


def test_a_leap_in_a_cameras_timestamps_is_not_lost_audio():
    clock, samples = StreamClock(5, trusts_timestamps=False), np.zeros((1, 1), np.float32)
    skipped = [clock.place(Block(samples, 1, stamp), arrival)[1] for stamp, arrival in [(0, 1), (900, 2), (904, 6)]]
    assert (skipped, clock.position) == ([0, 0, 3], 6)


def live_stream(wake, **settings):
    given = Input("hall", StreamSettings(ingest=True, **settings), None)
    assembly = assemble(Plan(Settings(), None, [given], RunOptions()), ModelCache())
    return LiveStream(given, assembly.setups["hall"], wake)


class Bench:
    """One real stream and engine, with no thread."""

    def __init__(self, monkeypatch):
        self.now, self.step, self.messages = 0.0, 0.0, []
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(time, "time", lambda: EPOCH + self.now + self.step)
        monkeypatch.setattr(inbox, "MAX_WAIT_SECONDS", 0)
        self.stream = live_stream(wake := threading.Event(), **ALWAYS)
        self.detection = Detection(
            [self.stream], wake, lambda messages, _: self.messages.extend(messages), lambda _: None
        )

    def hear(self, seconds, detecting=True):
        for _ in range(round(seconds * 4)):
            samples = (sounds.noise(0.25)[:, None] / 32_768).astype(np.float32)
            self.now += 0.25
            self.stream.inbox.put(Block(samples, sounds.RATE, self.now - 0.25))
            if detecting:
                self.detection.tick()


@pytest.fixture
def bench(monkeypatch):
    return Bench(monkeypatch)


def test_when_detection_falls_behind_audio_is_dropped_and_times_stay_right(bench):
    bench.hear(2)
    bench.hear(9, detecting=False)
    bench.step = 3600
    bench.hear(2)
    assert (bench.stream.inbox.overflowed_seconds, bench.stream.audio_seconds) == (8, 5)
    (offset,) = matching(bench.messages, type="offset")
    assert (offset["offset"], offset["reason"]) == (2, "stream_lost")
    again = matching(bench.messages, type="onset")[-1]
    assert (again["onset"], unix_seconds(again["time"])) == (10, EPOCH + 3610)
    assert "dropped 8.0 s" in matching(bench.messages, state="lost", problem="overloaded")[0]["detail"]
    bench.hear(11)
    assert [status["state"] for status in matching(bench.messages, type="status")] == ["live", "lost", "live"]


def test_a_lost_packet_is_counted_but_does_not_cut_an_event(bench):
    bench.hear(2)
    bench.now += 0.25
    bench.hear(2)
    assert (bench.stream.inbox.skipped_seconds, bench.stream.audio_seconds) == (0.25, 4.25)
    assert matching(bench.messages, state="live", problem="gaps")
    assert not matching(bench.messages, type="offset")


def test_a_pipe_that_stalls_is_reported(bench):
    bench.hear(2)
    for _ in range(12):
        bench.now += 0.5
        bench.detection.tick()
    public = [each for each in bench.messages if each["type"] not in INTERNAL_TYPES]
    assert [each.get("reason") or each["state"] for each in public[-2:]] == ["stream_lost", "lost"]


def test_stuck_detection_makes_every_stream_lost_until_it_moves_again(monkeypatch):
    monkeypatch.setattr(supervisor, "CHECK_SECONDS", 0.01)
    monkeypatch.setattr(supervisor, "STUCK_SECONDS", 0.05)
    hub, detection, seen = Hub([live_stream(threading.Event())]), SimpleNamespace(ticks=0), []

    def watch(messages):
        seen.extend((each["state"], set(hub.problems)) for each in matching(messages, type="status"))
        detection.ticks += 1

    async def supervise():
        task = asyncio.create_task(supervisor.supervise(detection, hub))
        while len(seen) < 2 and not task.done():
            await asyncio.sleep(0.01)

    hub.sinks.append(watch)
    asyncio.run(asyncio.wait_for(supervise(), 30))
    assert seen[:2] == [("lost", {"detection"}), ("connecting", set())]
