"""Times `streamsed report` on a week and on a year of events, from each kind of input to each kind of output."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import psutil
from harness import show

from streamsed.detection.events import Event
from streamsed.recordings.inputs import Recording
from streamsed.recordings.manifest import Entry, Method, manifest_path, write_manifest
from streamsed.service.storage.history_file import HistoryFile
from streamsed.tagging.job import Outcome, Status
from streamsed.tagging.tables import TABLES, TableLayout

START, ZONE = 1_767_225_600, ZoneInfo("Europe/London")
LABELS = "dog", "speech", "car_horn", "siren", "knock", "cat", "dishes", "cough", "music", "door", "alarm", "snore"
METHOD = Method("home", dict.fromkeys(LABELS, 0.5))


def draw_hours(days, count):
    """Each hour's start and events. They come at random, so nearly each is a bout of its own: the slowest case."""
    random = np.random.default_rng(0)
    for hour, own in enumerate(random.multinomial(count, np.full(24 * days, 1 / (24 * days)))):
        onsets, levels = np.sort(random.uniform(0, 3597, own)), random.normal(-40, 8, own)
        columns = random.choice(LABELS, own), onsets, onsets + random.uniform(0.2, 3, own), random.uniform(0.5, 1, own)
        rows = zip(*(each.tolist() for each in (*columns, levels)), strict=True)
        yield START + 3600 * hour, [Event(*row, False, row[4] - 6, row[4] - 3, row[4] - 20) for row in rows]


def write_table(path, days, count):
    entries = []
    with path.open("w", newline="") as file:
        table = TABLES[path.suffix[1:]](file, TableLayout(0, 0, 16_000, None, ZONE))
        for start, events in draw_hours(days, count):
            name = time.strftime("%Y%m%d_%H%M%S.wav", time.gmtime(start))
            table.add(Recording(path.with_name(name), name), Outcome(Status.OK, "", events, 3600, 16_000, start))
            entries.append(Entry(name, path.with_name(name), start, 3600, [], len(events), METHOD))
    with manifest_path(path).open("w") as file:
        write_manifest(file, path.parent, str(ZONE), entries)


def write_history(path, days, count):
    """Only the rows that a report reads."""
    HistoryFile(path).close()
    rows = (
        (it.label, start + it.onset, start + it.offset, it.score, it.level_dbfs, it.laeq, it.lafmax, it.la90)
        for start, events in draw_hours(days, count)
        for it in events
    )
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            "INSERT INTO event_rows (id, stream, level_unit, label, start, stop, score, level_dbfs, laeq, lafmax, la90)"
            " VALUES (hex(randomblob(16)), 'garden', 'dBFS', ?, ?, ?, ?, ?, ?, ?, ?)",
            rows,
        )


def time_report(source, out):
    began, peak, cpu = time.perf_counter(), 0, 0.0
    command = [sys.executable, "-m", "streamsed", "report", source, "--out", out, "--timezone", str(ZONE)]
    process = psutil.Popen(command, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return {"seconds": time.perf_counter() - began, "cpu_seconds": cpu, "peak_mb": peak / 1e6}


def main():
    for period, days, count in ("week", 7, 400), ("year", 365, 1_000_000):
        for kind, write in ("csv", write_table), ("jsonl", write_table), ("db", write_history):
            with tempfile.TemporaryDirectory() as scratch:
                write(source := Path(scratch, f"events.{kind}"), days, count)
                for out in Path(scratch, "diary.html"), Path(scratch, "bouts.csv"):
                    show(
                        f"a {period}, {kind} to {out.suffix[1:]}",
                        **time_report(source, out),
                        out_mb=out.stat().st_size / 1e6,
                    )


if __name__ == "__main__":
    main()
