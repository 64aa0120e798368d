"""Finding and counting events in a history, and opening one that the release wrote."""

import signal
import sqlite3
import time
from contextlib import closing
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsed.reporting.counts import count_events, local_edges
from streamsed.service.messages import encode, utc_text
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.storage.reading import EventFilter, EventRow, open_history
from streamsed.service.storage.schema import MIGRATIONS
from support.service import sounds
from support.service.listener import ALWAYS, receive

NOON = 1_793_534_400.0  # of 1 November 2026 in UTC, the day on which New York's clocks went back


def messages_of(events):
    """From (stream, label, start, seconds, any further fields)."""
    messages = []
    for number, (stream, label, start, seconds, *more) in enumerate(events):
        common = {"id": f"{number:032x}", "stream": stream, "label": label, "onset": 1, "score": 0.8, "level_dbfs": -30}
        common.update(*more)
        messages.append({"type": "onset", **common, "time": utc_text(start)})
        ending = {"offset": 1 + seconds, "time": utc_text(start + seconds), "reason": "ended"}
        messages.append({"type": "offset", **common, **ending})
    return [{**each, "seq": seq} for seq, each in enumerate(sorted(messages, key=lambda each: each["time"]), 1)]


def write_history(path, events):
    with closing(HistoryFile(path)) as file:
        file.save(messages := messages_of(events), {"last_seq": len(messages)})
    return messages


def test_filters_pages_and_counts(listen, tmp_path):
    events = [("hall", "dog", NOON + 600 * at, 4) for at in range(12)]
    events += [("shed", "dog", NOON + 10, 4000), ("hall", "cat", NOON + 20, 1, {"held_back": "muted"})]
    messages = write_history(tmp_path / "db", events)
    listener = listen(settings={"streams": {"hall": {"ingest": True}}, "history": {"path": "db"}})
    listener.send("PUT", f"/history/{1:032x}/verdict", {"verdict": "wrong"})

    def found(query):
        pages = [listener.ask(f"/history?limit=5&{query}")]
        while pages[-1]["more"]:
            last = pages[-1]["messages"][-1]
            pages.append(listener.ask(f"/history?limit=5&{query}&before={last.get('onset_seq', last['seq'])}"))
        return [each for page in pages for each in page["messages"]]

    assert [each["seq"] for each in found("label=dog")] == [
        each["seq"] for each in messages[::-1] if each["label"] == "dog"
    ]
    for query, numbers in {
        "stream=shed": [12],
        "label=cat,cow": [13],
        "verdict=wrong": [1],
        "held_back=1": [13],
        "stream=hall&held_back=0&verdict=none&to=2026-11-01T12:30Z": [2, 0],
        "from=2026-11-01T14:30+01:00&to=2026-11-01T08:50&timezone=America/New_York": [10, 9],
        "": [*range(11, 0, -1), 13, 12, 0],
    }.items():
        assert [(int(each["id"], 16), each["type"]) for each in found(f"latest=1&{query}")] == [
            (number, "offset") for number in numbers
        ]
    hours = listener.ask("/stats?by=hour&from=2026-11-01T12:00Z&to=2026-11-01T14:00Z")["bins"]
    assert [(each["count"], each["seconds"]) for each in hours] == [(6, 20 + 3590), (6, 24 + 410)]
    assert listener.ask("/stats?by=day&held_back=1&from=2026-11-01&to=2026-11-02&timezone=America/New_York")[
        "bins"
    ] == [{"start": "2026-11-01T00:00:00.000-04:00", "end": "2026-11-02T00:00:00.000-05:00", "count": 1, "seconds": 1}]
    assert len(listener.ask("/stats?by=day")["bins"]) == 30
    for query in (
        "by=week",
        "from=yesterday",
        "from=1990-01-01",
        "timezone=Mars",
        "verdict=maybe",
        "to=0001-01-01&from=9999-01-01",
    ):
        assert listener.get(f"/stats?{query}").status == 400


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 200_000), st.sampled_from([1, 30, 2000, 90_000])), max_size=30),
    st.sampled_from(["America/New_York", "Asia/Kathmandu"]),
    st.sampled_from(["hour", "day"]),
)
def test_the_charts_count_as_the_report_does(spans, zone, by):
    starts, seconds = np.reshape(spans, (-1, 2)).T + np.array([[NOON - 100_000], [0]])
    edges = local_edges(NOON - 100_000, NOON + 100_001, ZoneInfo(zone), by)
    with closing(HistoryFile(None)) as file:
        file.save(messages_of([("hall", "dog", *span) for span in zip(starts, seconds, strict=True)]), {})
        counts = file.reader.counts(EventFilter(), edges)
    np.testing.assert_allclose(counts, count_events(edges, starts, starts + seconds), atol=0.01)


def test_a_history_of_version_1_is_read_as_it_is_and_migrated_whole(listen, tmp_path):
    messages = messages_of([("hall", "dog", round(time.time()) - 100 * at, 2.5) for at in (2, 1)])
    with closing(sqlite3.connect(path := tmp_path / "db")) as database, database:
        database.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1")
        rows = [(each["seq"], each["id"], each["type"], each["time"], encode(each)) for each in messages]
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows)
        database.execute("INSERT INTO facts VALUES ('last_seq', 4)")
    written = path.read_bytes()
    with open_history(path) as history:
        before = list(history.events())
        assert ([each[4] - each[3] for each in before], history.listening()) == ([2.5, 2.5], [])
    assert path.read_bytes() == written

    listener = listen(settings={"streams": {"hall": {"ingest": True, **ALWAYS}}, "history": {"path": "db"}})
    with listener.socket("/events?since=0") as client:
        assert [receive(client, seq=each["seq"]) for each in messages] == messages
    answer = listener.send("PUT", f"/history/{messages[0]['id']}/verdict", {"verdict": "wrong"})
    assert (answer["verdict"], answer["applies"]) == ("wrong", False)
    for _ in range(2):
        listener.push("hall", sounds.noise(1).tobytes())
    listener.finish(signal.SIGTERM)
    with open_history(path) as history:
        events, spans = list(map(EventRow._make, history.events())), history.listening()
    assert events[:2] == [EventRow._make(before[0])._replace(verdict="wrong"), before[1]]
    assert [each.stop - each.start for each in spans] == pytest.approx([1, 1], abs=0.1)
    assert (spans[0].model, spans[0].thresholds, events[2].level_unit) == ("home", {"speech": 0}, "dBFS")
    assert events[2].laeq < events[2].lafmax < 0
