"""What a run's table and report hold: its own results, and the earlier ones of recordings that it could not read."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from streamsed.recordings.inputs import Recording, common_folder, name_below
from streamsed.tagging.job import Outcome, Status
from streamsed.tagging.ledger import Absentee, Ledger

GONE = "it is gone; its rows are from an earlier run"


class Listing:
    """`root` is the folder that the inputs are named from."""

    def __init__(self, ledger: Ledger, absentees: Sequence[Absentee], root: Path | None) -> None:
        self._ledger = ledger
        self._gone = [it for it in absentees if not it.is_input]
        self._unread = {it.path for it in absentees if it.is_input}
        # A wildcard matches less when recordings have gone. They still count, so that the others keep their names.
        self._root = root and common_folder([root, *(it.path.parent for it in self._gone)])

    def name_width(self) -> int:
        if not self._gone:
            return self._ledger.totals()[2]
        return max(len(recording.name) for recording, _ in self.for_report() if not recording.skipped)

    def for_table(self) -> Iterator[tuple[Recording, Outcome]]:
        for recording, outcome in self.for_report():
            yield recording, self._ledger.last_read(recording.path) if recording.path in self._unread else outcome

    def for_report(self) -> Iterator[tuple[Recording, Outcome]]:
        """Those that have gone stand where they stood in the last table."""
        waiting = deque(self._gone)

        def gone_before(place: float) -> Iterator[tuple[Recording, Outcome]]:
            while waiting and waiting[0].after < place:
                path = waiting.popleft().path
                earlier = replace(self._ledger.last_read(path), status=Status.WARNING, detail=GONE)
                yield Recording(path, name_below(self._root, path)), earlier

        for place, (recording, outcome) in enumerate(self._ledger.results(), 1):
            yield from gone_before(place)
            yield replace(recording, name=name_below(self._root, recording.path)) if self._gone else recording, outcome
        yield from gone_before(float("inf"))
