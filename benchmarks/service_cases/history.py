"""How long a full history takes to migrate, search and count, and whether detection notices."""

import sqlite3
import threading
import time
from contextlib import closing

import numpy as np

from benchmarks.service_cases.load import file_flags, wait_until_live
from streamsed.service.messages import encode, unix_seconds, utc_text
from streamsed.service.storage.schema import MIGRATIONS
from support.service import sounds
from support.service.listener import Listener, matching

DAYS, REPEATS, STREAMS = 29, 5, 4
LABELS = ["speech"] * 8 + ["dog", "dishes", "knock", "cough", "running_water"]


def _write_version_1(path, count):
    random, first = np.random.default_rng(0), time.time() - DAYS * 86_400

    def rows():
        for number in range(count):
            start, seconds = first + number * DAYS * 86_400 / count, round(random.exponential(2) + 0.2, 2)
            label = LABELS[random.integers(len(LABELS))] if number > 10 else "glass_break"
            onset = {"id": random.bytes(16).hex(), "stream": str(number % STREAMS), "label": label, "onset": 1.0}
            onset |= {"type": "onset", "seq": 2 * number + 1, "time": utc_text(start), "score": 0.8, "level_dbfs": -30}
            ending = {"type": "offset", "seq": 2 * number + 2, "time": utc_text(start + seconds), "offset": 1 + seconds}
            for each in onset, {**onset, **ending, "reason": "ended"}:
                yield each["seq"], each["id"], each["type"], each["time"], encode({**each, "detected": each["time"]})

    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA cache_size = -200000; {MIGRATIONS[0]} PRAGMA user_version = 1")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows())
        database.execute("INSERT INTO facts VALUES ('last_seq', ?)", [2 * count])


def _onset_delay(messages):
    onsets = matching(messages, type="onset")
    return round(1e3 * np.median([unix_seconds(each["detected"]) - unix_seconds(each["time"]) for each in onsets]))


def queries(folder, count):
    """Medians in ms, over HTTP. The rare label's events are the oldest, so its search has to pass all the others."""
    _write_version_1(folder / "events.db", count)
    paths = {
        "page": "/history?latest=1&label=dog&stream=1&limit=50",
        "page_of_rare_label": "/history?latest=1&label=glass_break&limit=50",
        "messages_of_rare_label": "/history?label=glass_break",
        "page_of_verdicts": "/history?latest=1&verdict=wrong&limit=50",
        "month_by_day": "/stats?by=day&timezone=Europe/Paris",
        "month_by_hour": f"/stats?by=hour&from={utc_text(time.time() - 30 * 86_400)[:10]}",
        "month_of_a_label": "/stats?by=day&label=dog&stream=1",
    }
    began, figures = time.monotonic(), {"events": count}
    with Listener(folder, *file_flags(folder, 60, STREAMS), "--history", "events.db") as listener:
        while not listener.messages and listener.process.poll() is None:
            time.sleep(0.05)
        figures["start_with_migration_s"] = round(time.monotonic() - began, 1)
        wait_until_live(listener, STREAMS)
        time.sleep(period := len(sounds.demo()) / sounds.RATE)  # so that the same events come in both periods
        idle, end = len(listener.messages), threading.Event()
        threading.Timer(period, end.set).start()
        times = {name: [] for name in paths}
        while not end.is_set() or len(times["page"]) < REPEATS:
            for name, path in paths.items():
                began = time.perf_counter()
                listener.ask(path)
                times[name].append(time.perf_counter() - began)
        figures |= {name: round(1e3 * np.median(own)) for name, own in times.items()}
        figures["onset_delay_idle"] = _onset_delay(listener.messages[:idle])
        figures["onset_delay_under_queries"] = _onset_delay(listener.messages[idle:])
        figures["dropped_seconds"] = sum(listener.metrics("dropped_audio_seconds_total"))
    return figures
