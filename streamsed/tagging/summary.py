"""Adds a run up, by status and by class."""

from collections import Counter, defaultdict

from streamsed.recordings.progress import format_duration
from streamsed.tagging.job import Outcome, Status


def _span(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else format_duration(seconds)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Summary:
    def __init__(self) -> None:
        self.read = self.bad = 0
        self.events: Counter[str] = Counter()
        self._statuses: Counter[Status] = Counter()
        self._files: Counter[str] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._audio_seconds = 0.0

    def add(self, outcome: Outcome) -> None:
        self.read += outcome.was_read
        self.bad += outcome.is_bad
        self._statuses[outcome.status] += 1
        self._audio_seconds += outcome.duration_seconds
        self._files.update({event.label for event in outcome.events})
        for event in outcome.events:
            self.events[event.label] += 1
            self._seconds[event.label] += (event.offset or event.onset) - event.onset

    def text(self, resumed: int) -> str:
        asides = [f"{self._statuses[it]:,} {it}" for it in (Status.DAMAGED, Status.FAILED) if self._statuses[it]]
        if self._statuses[Status.SKIPPED]:
            asides.append(f"{self._statuses[Status.SKIPPED]:,} skipped as not audio")
        if resumed:
            asides.append(f"{resumed:,} unchanged since the last run")
        headline = f"{_count(self.events.total(), 'event')} in {_count(self.read, 'recording')}"
        lines = ["; ".join([f"{headline} ({_span(self._audio_seconds)})", *asides])]
        if self.events:
            width = max(map(len, ["class", *self.events]))
            lines.append(f"  {'class':{width}} {'events':>9} {'files':>8} {'length':>10}")
            for label, events in self.events.most_common():
                lines.append(f"  {label:{width}} {events:9,} {self._files[label]:8,} {_span(self._seconds[label]):>10}")
        return "\n".join(lines)
