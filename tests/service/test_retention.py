"""What is kept changes only when a setting says so, and whatever goes is logged."""

import logging
import os
import signal
import time
from contextlib import closing

import pytest

from streamsed.errors import SettingsError
from streamsed.service.settings import HistorySettings
from streamsed.service.storage import clip_folder, history
from streamsed.service.storage.clip_folder import LIMITS_FILE, ClipFolder
from streamsed.service.storage.history import History
from streamsed.service.storage.history_file import HistoryFile
from streamsed.service.storage.location import Location
from tests.service.test_history import SETTINGS, old_events


def fill(path, count, days_ago):
    """A file that this makes has no limits in it, like one from before they were stored."""
    with closing(HistoryFile(path)) as file:
        last = int(file.facts().get("last_seq", 0))
        file.save(old_events(count, days_ago, last + 1), {"last_seq": last + 2 * count})


def events_after_a_run(path, **settings):
    History(Location(path), HistorySettings(**settings), lambda *_: None).close().result()
    with closing(HistoryFile(path)) as file:
        return file.count_events()


def add_clip(folder, number, days_ago, size=1000):
    folder.mkdir(exist_ok=True)
    (path := folder / f"{number:032x}.wav").write_bytes(bytes(size))
    os.utime(path, (time.time() - days_ago * 86_400,) * 2)


def clips_after_a_run(path, max_megabytes=None, keep_days=None):
    folder = ClipFolder(path, max_megabytes, keep_days)
    folder.prepare()
    folder.prune()
    return len(list(path.glob("*.wav")))


def test_a_history_keeps_its_limits_until_a_setting_changes_them(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(history, "DEFAULT_MAX_EVENTS", 2)
    path = tmp_path / "events.db"
    assert events_after_a_run(path, keep_days=365, max_events=8) == 0
    fill(path, 3, days_ago=100)
    fill(path, 4, days_ago=40)
    assert events_after_a_run(path) == 7
    assert "pruned" not in caplog.text
    assert events_after_a_run(path, keep_days=50) == 4
    assert "pruned 3 events, by keep_days 50 and max_events 8" in caplog.text
    fill(path, 5, days_ago=0)
    assert events_after_a_run(path) == 8


def test_a_new_history_takes_the_defaults(tmp_path):
    events_after_a_run(path := tmp_path / "events.db")
    fill(path, 3, days_ago=31)
    fill(path, 2, days_ago=29)
    assert events_after_a_run(path) == 2


def test_a_history_with_no_stored_limits_loses_nothing_and_still_has_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "DEFAULT_MAX_EVENTS", 2)
    fill(path := tmp_path / "events.db", 5, days_ago=3000)
    assert events_after_a_run(path) == events_after_a_run(path) == 5
    fill(path, 4, days_ago=0)
    assert events_after_a_run(path) == 7
    assert events_after_a_run(path, keep_days=30) == 4


def test_clips_keep_their_limits_until_a_setting_changes_them(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(clip_folder, "DEFAULT_MAX_MEGABYTES", 1)
    assert clips_after_a_run(tmp_path, max_megabytes=3, keep_days=365) == 0
    for number, days_ago in enumerate([100, 40, 1]):
        add_clip(tmp_path, number, days_ago, size=900_000)
    assert clips_after_a_run(tmp_path) == 3
    assert clips_after_a_run(tmp_path, keep_days=50) == 2
    assert "pruned 1, by keep_days 50 and max_megabytes 3" in caplog.text
    add_clip(tmp_path, 3, days_ago=60)
    assert clips_after_a_run(tmp_path) == 2


@pytest.mark.parametrize("stored", [None, "", "[]", '{"version": 1, "keep_days": 0, "max_megabytes": 1}'])
def test_clips_whose_limits_are_missing_or_damaged_all_stay(tmp_path, monkeypatch, stored):
    monkeypatch.setattr(clip_folder, "DEFAULT_MAX_MEGABYTES", 1)
    for number in range(3):
        add_clip(tmp_path, number, days_ago=3000, size=900_000)
    if stored is not None:
        (tmp_path / LIMITS_FILE).write_text(stored)
    assert clips_after_a_run(tmp_path) == clips_after_a_run(tmp_path) == 3


def test_the_clips_of_a_newer_version_are_left_alone(tmp_path):
    (tmp_path / LIMITS_FILE).write_text('{"version": 2}')
    with pytest.raises(SettingsError, match="newer streamsed"):
        clips_after_a_run(tmp_path, keep_days=1)


def test_a_new_folder_of_clips_takes_the_days_of_the_history(listen, tmp_path):
    events_after_a_run(tmp_path / "events.db", keep_days=365)
    listener = listen(settings={**SETTINGS, "clips": {"folder": "clips"}})
    listener.until((tmp_path / "clips" / LIMITS_FILE).exists)
    listener.finish(signal.SIGTERM)
    add_clip(tmp_path / "clips", 0, days_ago=400)
    add_clip(tmp_path / "clips", 1, days_ago=100)
    assert clips_after_a_run(tmp_path / "clips") == 1
