"""What a worker is asked to do, and what it answers."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import Self

from streamsed.detection.events import Event
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.recordings.inputs import Recording
from streamsed.tagging.start_times import TimeOptions

# What a ledger keeps of an event: its first fields, in their order.
_event_values = attrgetter(
    "label", "onset", "offset", "score", "level_dbfs", "early_only", "laeq", "lafmax", "la90", "level_unit"
)


@dataclass(frozen=True)
class Job:
    """The settings of one run. Paths are absolute, since a worker may be in another folder."""

    model: str | None
    model_digest: str
    run: RunOptions
    stream: StreamOptions
    channel: int | None = None
    times: TimeOptions = field(default_factory=TimeOptions)
    scores: Path | None = None
    embeddings: Path | None = None
    plots: Path | None = None
    clips: Path | None = None
    clip_margin_seconds: float = 0.0
    timeout_seconds: float = 120.0
    id: str = field(default_factory=lambda: os.urandom(8).hex())

    def scores_path(self, recording: Recording) -> Path | None:
        return self.scores and self.scores / f"{recording.stem}.tsv"

    def embeddings_path(self, recording: Recording) -> Path | None:
        return self.embeddings and self.embeddings / f"{recording.stem}.npz"

    def plot_path(self, recording: Recording) -> Path | None:
        return self.plots and self.plots / f"{recording.stem}.png"

    def clips_folder(self, recording: Recording) -> Path | None:
        return self.clips and self.clips / recording.stem

    def fingerprint(self) -> str:
        """Stands for all that bears on a file's outcome, but for the file."""
        from importlib.metadata import version

        stream = (
            self.stream.labels,
            self.stream.threshold,
            sorted(self.stream.thresholds.items()),
            self.stream.calibration_db,
        )
        outputs = self.scores, self.embeddings, self.plots, self.clips, self.clip_margin_seconds
        settings = version("streamsed"), self.model_digest, self.run.hop_seconds, self.channel, self.times
        return hashlib.sha256(repr((settings, stream, outputs)).encode()).hexdigest()[:32]


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"  # read in full, with something that the user should know
    DAMAGED = "damaged"  # read in part
    FAILED = "failed"  # never read
    SKIPPED = "skipped"  # no recording


@dataclass(frozen=True)
class Outcome:
    status: Status
    detail: str = ""
    events: list[Event] = field(default_factory=list)
    duration_seconds: float = 0.0
    sample_rate: int = 0
    start_time: float | None = None  # seconds since 1970
    gaps: list[tuple[float, float]] = field(default_factory=list)  # in its sound
    method_key: str = ""  # under which the ledger keeps how it was tagged

    @property
    def was_read(self) -> bool:
        return self.status not in (Status.FAILED, Status.SKIPPED)

    @property
    def is_bad(self) -> bool:
        return self.status in (Status.FAILED, Status.DAMAGED)

    def to_json(self) -> str:
        events = list(map(_event_values, self.events))
        return json.dumps({**vars(self), "events": events}, default=float)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        events = [Event(*event) for event in fields["events"]]
        return cls(
            **{
                **fields,
                "status": Status(fields["status"]),
                "events": events,
                "gaps": list(map(tuple, fields.get("gaps", []))),
            }
        )
