"""Packs the clips of the events that have a verdict as labelled recordings, which `train` and `evaluate` read."""

import csv
import io
import wave
import zipfile
from contextlib import suppress
from datetime import datetime
from typing import IO

from streamsed.label_names import as_file_name
from streamsed.service.messages import Message
from streamsed.service.storage.clip_folder import ClipFolder, write_wav
from streamsed.service.storage.reading import EventFilter, EventRow, HistoryReader
from streamsed.service.streams.recent_audio import CLIP_RATE

FOLDER = "verdicts"
# The events in a clip are looked for this far around its own, and placed by the stream's clock, which counts samples.
SEARCH_SECONDS, MAX_NEIGHBOURS = 150.0, 2000


def _bounds(event: Message, others: list[Message], start: float, stop: float) -> tuple[float, float]:
    """The clip without its other events of that label that nobody has judged, as their truth is not known."""
    for other in others:
        if other["label"] == event["label"] and "verdict" not in other:
            if other["onset"] > event["onset"]:
                stop = min(stop, other["onset"])
            else:
                start = max(start, min(other.get("offset", start), event["onset"]))
    return start, stop


def _cut_and_label(history: HistoryReader, row: EventRow, pcm: bytes, lead_in: float) -> tuple[bytes, list[list[str]]]:
    """What is kept of an event's clip, and the onset, offset and label of each right event in that."""
    around = EventFilter([row.stream], start=row.start - SEARCH_SECONDS, stop=row.start + SEARCH_SECONDS)
    others = history.latest_messages(around, None, MAX_NEIGHBOURS)
    (event,) = history.latest_messages(EventFilter(id=row.id), None, 1)
    begins = event["onset"] - (lead_in if row.clip_lead_in is None else row.clip_lead_in)
    start, stop = _bounds(event, others, begins, begins + len(pcm) / 2 / CLIP_RATE)
    labels = []
    for other in reversed(others):
        first, last = max(other["onset"], start), min(other.get("offset", stop), stop)
        if other.get("verdict") == "right" and last - first > 0.01:
            labels.append([f"{first - start:.3f}", f"{last - start:.3f}", other["label"]])
    return pcm[2 * round((start - begins) * CLIP_RATE) : 2 * round((stop - begins) * CLIP_RATE)], labels


def export_verdicts(history: HistoryReader, clips: ClipFolder, lead_in: float, file: IO[bytes]) -> int:
    """Writes a zip file, and returns how many clips it has. `lead_in` stands in where the history does not have it."""
    table, count = io.StringIO(), 0
    rows = csv.writer(table, delimiter="\t", lineterminator="\n")
    rows.writerow(["filename", "onset", "offset", "event_label"])
    with zipfile.ZipFile(file, "w") as archive:
        for row in map(EventRow._make, list(history.events(EventFilter(verdicts=["right", "wrong"])))):
            pcm, labels = b"", list[list[str]]()
            with suppress(OSError, EOFError, wave.Error), wave.open(str(clips.path_of(row.id))) as clip:
                pcm, labels = _cut_and_label(history, row, clip.readframes(clip.getnframes()), lead_in)
            if pcm:
                when = datetime.fromtimestamp(row.start).strftime("%Y-%m-%d_%H-%M-%S")
                name = f"{when}_{as_file_name(row.label)}_{row.verdict}_{row.id[:8]}.wav"
                with archive.open(f"{FOLDER}/{name}", "w") as member:
                    write_wav(member, pcm)
                rows.writerows([name, *each] for each in labels or [["", "", ""]])
                count += 1
        archive.writestr(f"{FOLDER}/labels.tsv", table.getvalue())
    return count
