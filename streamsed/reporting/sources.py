"""Tells which recordings came from one microphone, so that a bout can go on from one file to the next."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from streamsed.reporting.observations import Origin

# Names that give the time to the minute make one file seem to begin before the last has ended.
OVERLAP_SECONDS = 90
_DATES_AND_COUNTERS = re.compile(
    r"(?<![a-z\d])\d{2,}(?:[-_.:/ T]\d{2,})*Z?(?![a-z\d])|\d{4,}(?![a-z\d])", re.IGNORECASE
)


def _without_dates(text: str) -> str:
    return "/".join(filter(None, (part.strip("-_. ") for part in _DATES_AND_COUNTERS.sub("", text).split("/"))))


def _folder(recording: Origin) -> str:
    return _without_dates(recording.name.rpartition("/")[0])


def _table(recording: Origin) -> str:
    return str(recording.table)


def _stem(recording: Origin) -> str:
    return _without_dates(PurePosixPath(recording.name).stem)


def _exact_folder(recording: Origin) -> str:
    return recording.name.rpartition("/")[0]


def _grouped(recordings: Iterable[Origin], key: Callable[[Origin], str]) -> dict[str, list[Origin]]:
    groups = defaultdict(list)
    for recording in recordings:
        groups[key(recording)].append(recording)
    return groups


def _overlap(recordings: Sequence[Origin]) -> bool:
    latest = float("-inf")
    for start, end in sorted((each.spans[0][0], each.spans[-1][1]) for each in recordings):
        if min(latest, end) - start > min(OVERLAP_SECONDS, (end - start) / 2):
            return True
        latest = max(latest, end)
    return False


def name_sources(recordings: Sequence[Origin]) -> None:
    """A folder is one source, and so are folders that differ only by a date.

    Recordings that overlap in time cannot be from one microphone, and are parted by what else sets them apart.
    """
    sources = _grouped((each for each in recordings if each.spans), _folder)
    for key in _table, _exact_folder, _stem:
        parted: dict[str, list[Origin]] = defaultdict(list)
        for name, own in sources.items():
            groups = _grouped(own, key) if _overlap(own) else {}
            for part, members in groups.items() if len(groups) > 1 else [("", own)]:
                parted[": ".join(filter(None, (name, part)))] += members
        sources = parted
    for name, own in sources.items():
        for recording in own:
            recording.source = name or "recordings"
