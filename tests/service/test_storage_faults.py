"""A history that is full, locked or damaged says which, and never gives one `seq` twice."""

import asyncio
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest
import yaml

from streamsed.service.settings import HistorySettings
from streamsed.service.storage import history as history_module
from streamsed.service.storage.history import History
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.storage.location import Location
from support.service.listener import receive, run
from support.service.servers import program
from tests.service.test_history import HUM, SETTINGS, events, old_events
from tests.service.test_retention import fill


class Run:
    """A history with no service around it."""

    def __init__(self, path):
        self.problems = []
        self.history = History(Location(path), HistorySettings(), lambda _, detail: self.problems.append(detail))

    def send(self, count):
        first = self.history.last_seq + 1
        self.history.add(messages := old_events(count, 0, first))
        asyncio.run(self.history.page(0, 1))  # which waits its turn behind the saving
        return [message["seq"] for message in messages]

    def stop(self):
        self.history.close().result()


@contextmanager
def locked(path, how):
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.executescript(how)
        yield


@pytest.mark.parametrize("crashed", [False, True])
def test_seq_rises_through_restarts_on_a_full_disk(listen, crashed):
    full = (program("prlimit"), "--fsize=0")
    numbers = []
    for wrapper in ((), full, full, (), ()):
        listener = listen(settings=SETTINGS, wrapper=wrapper)
        listener.push("hall", HUM)
        if wrapper:
            assert "Detection goes on" in listener.expect(part="history")["detail"]
        numbers += [message["seq"] for message in events(listener)]
        listener.process.send_signal(signal.SIGKILL if crashed else signal.SIGTERM)
        listener.process.wait()
    assert len(numbers) >= 10
    assert numbers == sorted(set(numbers))
    assert numbers[-1] < 2**53


def test_seq_rises_after_a_run_that_sent_more_than_the_leap_and_saved_none(tmp_path, monkeypatch):
    def refuse(*_):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    monkeypatch.setattr(history_module, "SEQ_LEAP", 4)
    first = Run(tmp_path / "events.db")
    with monkeypatch.context() as patch:
        patch.setattr(HistoryFile, "save", refuse)
        sent = first.send(5)
        first.stop()
    assert "free some space" in first.problems[-1]
    second = Run(tmp_path / "events.db")
    assert second.send(1)[0] > sent[-1]
    assert second.history.pruned_through >= sent[-1]


@pytest.mark.parametrize("how", ["BEGIN IMMEDIATE", "PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE"])
def test_a_locked_history_says_so_and_loses_nothing(tmp_path, how):
    fill(path := tmp_path / "events.db", 3, days_ago=100)
    with locked(path, how):
        later = Run(path)
    assert "another program has locked it" in later.problems[0]
    assert "space" not in later.problems[0]
    sent = later.send(1)
    later.stop()
    assert later.problems[-1] is None
    with closing(HistoryFile(path)) as file:
        assert [message["seq"] for message in file.after(0, 100)] == [1, 2, 3, 4, 5, 6, *sent]


@pytest.mark.parametrize("damage", ["page", "text"])
def test_damage_is_named_and_clients_still_get_what_is_live(listen, tmp_path, damage):
    Run(path := tmp_path / "events.db").stop()
    fill(path, 1000, days_ago=1)
    data = bytearray(path.read_bytes())
    at = data.rindex(b'"seq": 1500')
    start, length = (at // 4096 * 4096, 4096) if damage == "page" else (at, 4)
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    listener = listen(settings=SETTINGS)
    answer = listener.get("/history?limit=1000")
    assert (answer.status, b"it is damaged" in answer.body) == (503, True)
    with listener.socket("/events?since=0") as client:
        assert "it is damaged" in receive(client)["problems"]["history"]
        listener.push("hall", HUM)
        receive(client, **events(listener)[-1])
    assert listener.metric("problem", part="history") == 1
    listener.finish(signal.SIGTERM)
    assert "space" not in listener.log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"clips": {"folder": "letter"}}, "check clips.folder"),
        ({"clips": {"folder": "letter/clips"}}, "check clips.folder"),
        ({"history": {"path": "letter/events.db"}}, "cannot keep the history"),
        ({"history": {"path": "letter"}}, "no usable history"),
        ({"history": {"path": "."}}, "cannot keep the history"),
    ],
)
def test_the_check_tries_where_it_would_write(tmp_path, settings, words):
    (tmp_path / "letter").write_text("a letter\n" * 100)
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump({**SETTINGS, **settings}))
    (line,) = run(tmp_path, "listen", "--config", "settings.yaml", "--check", status=1).stderr.splitlines()
    assert words in line


def test_the_check_makes_nothing_and_works_beside_the_service(listen, tmp_path):
    assert listen(settings=SETTINGS).port
    (tmp_path / "new.yaml").write_text(yaml.safe_dump({**SETTINGS, "clips": {"folder": "new/clips"}}))
    before = set(tmp_path.rglob("*"))
    run(tmp_path, "listen", "--config", "new.yaml", "--check")
    assert set(tmp_path.rglob("*")) == before
