"""Packs the clips of the events that have a verdict as labelled recordings, which `train` and `evaluate` read."""

import csv
import io
import wave
import zipfile
from contextlib import suppress
from datetime import datetime
from typing import IO

from streamsed.label_names import as_file_name
from streamsed.service.storage.clip_folder import ClipFolder, write_wav
from streamsed.service.storage.reading import EventFilter, EventRow, HistoryReader
from streamsed.service.streams.recent_audio import CLIP_RATE

FOLDER = "verdicts"
SEARCH_SECONDS = 300.0  # how long before a clip an event that reaches into it is looked for


def _bounds(event: EventRow, others: list[EventRow], start: float, stop: float) -> tuple[float, float]:
    """The clip without its other events of that label that nobody has judged, as their truth is not known."""
    for other in others:
        if other.label == event.label and not other.verdict:
            if other.start > event.start:
                stop = min(stop, other.start)
            else:
                start = max(start, min(other.stop or event.start, event.start))
    return start, stop


def export_verdicts(history: HistoryReader, clips: ClipFolder, lead_in: float, file: IO[bytes]) -> int:
    """Writes a zip file, and returns how many clips it has. `lead_in` stands in where the history does not have it."""
    table, count = io.StringIO(), 0
    rows = csv.writer(table, delimiter="\t", lineterminator="\n")
    rows.writerow(["filename", "onset", "offset", "event_label"])
    with zipfile.ZipFile(file, "w") as archive:
        for event in map(EventRow._make, list(history.events(EventFilter(verdicts=["right", "wrong"])))):
            pcm = b""
            with suppress(OSError, EOFError, wave.Error), wave.open(str(clips.path_of(event.id))) as clip:
                pcm = clip.readframes(clip.getnframes())
            begins = event.start - (lead_in if event.clip_lead_in is None else event.clip_lead_in)
            ends = begins + len(pcm) / 2 / CLIP_RATE
            around = EventFilter([event.stream], start=begins - SEARCH_SECONDS, stop=ends)
            others = list(map(EventRow._make, history.events(around)))
            start, stop = _bounds(event, others, begins, ends)
            if not (pcm := pcm[2 * round((start - begins) * CLIP_RATE) : 2 * round((stop - begins) * CLIP_RATE)]):
                continue
            when = datetime.fromtimestamp(event.start).strftime("%Y-%m-%d_%H-%M-%S")
            name = f"{when}_{as_file_name(event.label)}_{event.verdict}_{event.id[:8]}.wav"
            with archive.open(f"{FOLDER}/{name}", "w") as member:
                write_wav(member, pcm)
            spans = [(max(each.start, start), min(each.stop or stop, stop), each) for each in others]
            true = [
                [name, f"{first - start:.3f}", f"{last - start:.3f}", each.label]
                for first, last, each in spans
                if each.verdict == "right" and last - first > 0.01
            ]
            rows.writerows(true or [[name, "", "", ""]])
            count += 1
        archive.writestr(f"{FOLDER}/labels.tsv", table.getvalue())
    return count
