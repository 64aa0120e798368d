"""The history and the clips: restarts, replay, crashes, pruning and a full disk."""

import asyncio
import io
import json
import signal
import sqlite3
import threading
import time
import wave
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from websockets.asyncio.client import connect

from streamsed.errors import SettingsError
from streamsed.service.messages import utc_text
from streamsed.service.settings import HistorySettings
from streamsed.service.storage.clip_folder import LIMITS_FILE
from streamsed.service.storage.history import History
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.storage.location import Location
from streamsed.service.web.clients import Clients, Subscription
from support.service import sounds
from support.service.listener import ALWAYS, matching, receive, run
from support.service.servers import WAIT_SECONDS

SETTINGS = {**ALWAYS, "streams": {"hall": {"ingest": True}}, "history": {"path": "events.db"}}
HUM = sounds.noise(1).tobytes()


def events(listener):
    return [message for message in listener.messages if "seq" in message]


def replay_events(client, last):
    found = [receive(client)]
    while found[-1] != last:
        found.append(receive(client))
    return [message for message in found if "seq" in message]


def test_a_client_gets_what_it_missed_across_a_restart_and_a_crash(listen, tmp_path):
    first = listen(settings=SETTINGS)
    first.push("hall", HUM)
    assert "another streamsed" in run(tmp_path, "listen", "--config", "settings.yaml", "--port", "0", status=1).stderr
    first.finish(signal.SIGTERM)

    second = listen(settings=SETTINGS)
    with second.sender("hall") as sender:
        sender.send(HUM)
        left_open = second.expect(type="onset")
        time.sleep(0.2)
        second.process.kill()
        second.process.wait()
    assert left_open["seq"] == 3

    third = listen(settings=SETTINGS)
    closed = third.expect(type="offset")
    assert (closed["id"], closed["reason"]) == (left_open["id"], "crash")
    assert closed["seq"] > 3
    assert closed["offset"] >= closed["onset"]
    with third.socket("/events?since=1") as client:
        assert receive(client, type="hello")["pruned"] is False
        third.push("hall", HUM)
        assert replay_events(client, events(third)[-1]) == [events(first)[1], left_open, *events(third)]
    with closing(sqlite3.connect(tmp_path / "events.db")) as database:
        reasons = database.execute("SELECT reason FROM events WHERE stream = 'hall'").fetchall()
    assert reasons == [("stream_lost",), ("crash",), ("stream_lost",)]


def old_events(count, days_ago, first_seq=1):
    stamp = utc_text(time.time() - days_ago * 86_400)
    common = {"stream": "hall", "label": "speech", "time": stamp, "onset": 0}
    seqs = range(first_seq, first_seq + 2 * count)
    return [{"type": ("offset", "onset")[seq % 2], "seq": seq, "id": str((seq - 1) // 2), **common} for seq in seqs]


def test_a_long_replay_meets_the_live_events_with_no_gap_or_duplicate(listen, tmp_path):
    kept = old_events(3000, days_ago=1, first_seq=21)
    with closing(HistoryFile(tmp_path / "events.db")) as file:
        file.save([*old_events(10, days_ago=31), *kept], {"last_seq": kept[-1]["seq"]})
    listener = listen(settings={**SETTINGS, "history": {"path": "events.db", "keep_days": 30}})
    pushing = threading.Thread(target=lambda: [listener.push("hall", HUM) for _ in range(5)])
    pushing.start()
    listener.expect(type="onset")
    with listener.socket("/events?since=5") as client, listener.socket("/events?since=20") as other:
        assert (receive(client)["pruned"], receive(other)["pruned"]) == (True, False)
        pushing.join()
        assert replay_events(client, events(listener)[-1]) == [*kept, *events(listener)]
    with listener.socket("/events?since=999999") as from_another_history:
        assert receive(from_another_history)["pruned"] is True


def test_a_replay_with_nothing_to_send_ends_when_its_client_leaves():
    class Endless:
        pruned_through = pages = 0

        async def page(self, seq, _limit):
            self.pages += 1
            await asyncio.sleep(0.001)
            return old_events(1, 0, seq + 1)

    async def leave():
        hub = SimpleNamespace(seq=10**9, hello=lambda _: {"streams": [], "active": [], "last_seq": 10**9})
        clients = Clients(hub, history := Endless(), metrics := SimpleNamespace())
        subscription = Subscription(frozenset(["dog"]), None, frozenset())

        async def serve(request):
            await clients.serve(request, socket := web.WebSocketResponse(), subscription, since=0)
            return socket

        async with RawTestServer(serve) as server:
            async with connect(f"ws://127.0.0.1:{server.port}", proxy=None):
                while history.pages < 3:
                    await asyncio.sleep(0.01)
            while metrics.clients:
                await asyncio.sleep(0.01)
            pages = history.pages
            await asyncio.sleep(0.05)
            assert history.pages == pages

    asyncio.run(asyncio.wait_for(leave(), WAIT_SECONDS))


def test_the_events_view_begins_at_the_refined_onset(tmp_path):
    onset, offset, still_open, _ = old_events(2, days_ago=0)
    onset |= {"onset": 6.16, "time": "2027-01-02T00:00:00.080+00:00"}
    offset |= {"onset": 6.0, "offset": 6.48, "time": "2027-01-02T00:00:00.400+00:00"}
    with closing(HistoryFile(tmp_path / "events.db")) as file:
        file.save([onset, offset, still_open], {})
    with closing(sqlite3.connect(tmp_path / "events.db")) as database:
        rows = database.execute("SELECT began, ended FROM events ORDER BY id").fetchall()
    assert rows == [("2027-01-01T23:59:59.920+00:00", offset["time"]), (still_open["time"], None)]


def test_an_unwritable_folder_of_clips_is_reported_before_any_event(listen, tmp_path):
    (tmp_path / "clips").write_text("a file")
    listener = listen(settings={**SETTINGS, "clips": {"folder": "clips"}})
    assert "check clips.folder" in listener.expect(part="clips")["detail"]
    assert not events(listener)


def test_pruning_takes_whole_events_and_spares_open_ones():
    with closing(HistoryFile(None)) as file:
        messages = old_events(5, days_ago=0)
        file.save([messages[0], *messages[2:]], {})
        assert file.prune(keep_days=30, max_events=2) == (2, 6)
        assert [message["seq"] for message in file.after(0, 100)] == [1, 7, 8, 9, 10]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("CREATE TABLE recipes (name)", "other program"),
        ("PRAGMA user_version = 99", "newer streamsed"),
        ("", "no usable"),
    ],
)
def test_a_file_that_is_no_history_is_left_alone(tmp_path, script, words):
    path = tmp_path / "events.db"
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.execute(script)
    else:
        path.write_text("a letter\n" * 100)
    before = path.read_bytes()
    with pytest.raises(SettingsError, match=words):
        History(Location(path), HistorySettings(), lambda *_: None)
    assert path.read_bytes() == before


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="a limit on file size stands in for a full disk")
def test_a_full_disk_is_reported_and_detection_goes_on(listen, tmp_path):
    listener = listen(settings={**SETTINGS, "clips": {"folder": "clips"}})
    listener.until((tmp_path / "clips" / LIMITS_FILE).exists)
    process = psutil.Process(listener.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (100, psutil.RLIM_INFINITY))
    listener.push("hall", HUM)
    assert "Detection goes on" in listener.expect(part="history")["detail"]
    assert "Detection goes on" in listener.expect(part="clips")["detail"]
    assert listener.metric("problem", part="history") == 1
    with listener.socket("/events?since=0") as client:
        assert replay_events(client, events(listener)[-1]) == events(listener)
    assert [path.name for path in (tmp_path / "clips").iterdir()] == [LIMITS_FILE]

    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    listener.expect(part="history", detail=None)
    listener.finish(signal.SIGTERM)
    with closing(HistoryFile(tmp_path / "events.db")) as file:
        assert file.after(0, 100) == events(listener)


def test_clips_have_a_lead_in_honour_range_and_keep_under_their_cap(listen, tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/birthday.wav").write_bytes(bytes(500_000))
    clips = {"folder": "clips", "lead_in": 0.5, "max_seconds": 1, "max_megabytes": 0.1}
    listener = listen(settings={**SETTINGS, "threshold": 0.5, "clips": clips})
    sound = sounds.speech()
    listener.push("hall", sound.tobytes())
    first = listener.expect(type="clip")
    whole = listener.get(f"/{first['url']}").body
    with wave.open(io.BytesIO(whole)) as clip:
        saved = np.frombuffer(clip.readframes(10**6), np.int16)
    start = round((listener.expect(type="onset")["onset"] - 0.5) * sounds.RATE)
    assert start > 0
    assert len(saved) == 1.5 * sounds.RATE
    assert np.array_equal(saved, sound[start : start + len(saved)])
    for asked, part in {"0-1": slice(0, 2), "100-": slice(100, None), "-7": slice(-7, None)}.items():
        response = listener.get(f"/{first['url']}", {"Range": f"bytes={asked}"})
        assert (response.status, response.body) == (206, whole[part])
    assert response.headers["Content-Range"] == f"bytes {len(whole) - 7}-{len(whole) - 1}/{len(whole)}"
    assert listener.get(f"/{first['url']}", {"Range": "bytes=999999-"}).status == 416
    assert listener.get("/clips/birthday.wav").status == 404

    for _ in range(3):
        listener.push("hall", sound.tobytes())
    listener.until(lambda: len(matching(listener.messages, type="clip")) == 4)
    assert listener.get(f"/{first['url']}").status == 404
    assert len(json.loads(listener.get("/history").body)["clips"]) == 2
    assert 500_000 < sum(path.stat().st_size for path in (tmp_path / "clips").iterdir()) <= 600_000
