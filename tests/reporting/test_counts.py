from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamsed.errors import DataError
from streamsed.reporting.bouts import find_bout_starts
from streamsed.reporting.counts import count_events, local_edges


def at(text, zone):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/London", "2026-03-29", 23),
        ("Europe/London", "2026-10-25", 25),
        ("Asia/Kathmandu", "2026-07-06", 24),
        ("Australia/Lord_Howe", "2026-04-05", 24.5),
        ("Australia/Lord_Howe", "2026-10-04", 23.5),
        ("America/Havana", "2026-03-08", 23),  # it has no midnight
        ("America/Havana", "2026-11-01", 25),  # it has two
    ],
)
def test_a_day_is_as_long_as_its_clocks_make_it(zone, day, hours):
    noon = at(f"{day} 12:00", zone)
    days = local_edges(noon - 86_400, noon + 86_400, ZoneInfo(zone), "day")
    assert (np.diff(days) / 3600).tolist() == [24, hours, 24]
    edges = local_edges(days[1], days[2], ZoneInfo(zone), "hour")
    assert (edges[0], edges[-1], len(edges) - 1) == (days[1], days[2], np.ceil(hours))


def test_hours_begin_on_the_local_hour():
    edges = local_edges(
        at("2026-07-06 07:55", "Asia/Kolkata"), at("2026-07-06 08:01", "Asia/Kolkata"), ZoneInfo("Asia/Kolkata"), "hour"
    )
    assert edges.tolist() == [at(f"2026-07-06 0{hour}:00", "Asia/Kolkata") for hour in (7, 8, 9)]


def test_a_period_of_centuries_is_refused():
    with pytest.raises(DataError, match="shorter period"):
        local_edges(0, 1e10, ZoneInfo("UTC"), "hour")


def test_counts_agree_with_adding_up_each_bin_alone():
    random = np.random.default_rng(0)
    edges = 1.8e9 + np.array([0, 3600, 5400, 9000, 12_600.0])
    starts = np.concatenate([1.8e9 + random.uniform(-4000, 15_000, 300), edges])
    ends = starts + random.exponential(2000, len(starts))
    counts = count_events(edges, starts, ends)
    for number, (low, high) in enumerate(pairwise(edges)):
        assert counts.events[number] == sum(low <= start < high for start in starts)
        assert counts.seconds[number] == pytest.approx((ends.clip(low, high) - starts.clip(low, high)).sum(), abs=1e-3)


def test_no_events_count_as_zeros():
    counts = count_events(np.array([0.0, 1, 2]), np.zeros(0), np.zeros(0))
    assert counts.events.tolist() == counts.seconds.tolist() == [0, 0]


def test_a_bout_goes_on_while_pauses_are_no_longer_than_the_gap():
    spans = [(0, 1.1), (11.1, 12), (22.001, 100), (30, 31), (105, 106), (0, 1), (25, 26)]
    starts, ends = 1.8e9 + np.array(spans).T
    groups = np.array([0, 0, 0, 0, 0, 1, 1])
    assert find_bout_starts(groups, starts, ends, np.array([10.0, 30.0])).tolist() == [0, 2, 5]
