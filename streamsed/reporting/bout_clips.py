"""Writes a clip for each bout: cut from the recordings, or joined from a history's clips of its events."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from streamsed.audio.blocks import Block
from streamsed.audio.media import Media, MediaError
from streamsed.label_names import LONGEST_LABEL, as_file_name
from streamsed.recordings.clips import Cut, write_clips
from streamsed.recordings.output_folder import OutputFolder, kept_warning
from streamsed.recordings.scan import checked_blocks
from streamsed.reporting.diary import Diary
from streamsed.reporting.observations import EventClip, Origin
from streamsed.reporting.wording import format_count

MARGIN_SECONDS = 2.0
log = logging.getLogger(__name__)


def _name_clips(diary: Diary) -> dict[int, str]:
    """By the bout's number."""
    names, taken = {}, set()
    for number, series, start in diary.bouts[["number", "series", "start"]].tolist():
        own = diary.series[series]
        words = [own.label, own.source] if len(diary.origins_by_source) > 1 else [own.label]
        what = as_file_name("_".join(words))[:LONGEST_LABEL]
        stem = f"{datetime.fromtimestamp(start, diary.zone):%Y-%m-%d_%H-%M-%S}_{what}"
        names[number] = f"{stem}_{number}.wav" if stem.casefold() in taken else f"{stem}.wav"
        taken.add(stem.casefold())
    return names


def _read_on_the_clock(recordings: Sequence[Origin], cuts: Sequence[Cut], audio: Path | None) -> Iterator[Block]:
    """The sound of the recordings that the cuts lie in, with times in seconds since 1970."""
    starts, ends = np.array([(cut.start, cut.end) for cut in cuts]).T
    for recording in recordings:
        assert recording.start is not None
        if not (is_needed := (starts < recording.spans[-1][1]) & (ends > recording.start)).any():
            continue
        last_end, channel = ends[is_needed].max(), recording.method.channel if recording.method else None
        beside_table = recording.table.parent if recording.table else Path()
        try:
            with Media(audio / recording.name if audio else recording.path or beside_table / recording.name) as media:
                for block in checked_blocks(media, channel):
                    if recording.start + block.start_seconds >= last_end:
                        break
                    yield block._replace(start_seconds=recording.start + block.start_seconds)
        except MediaError as error:
            log.warning("streamsed: %s", error)


def _join_event_clips(clips: Sequence[EventClip]) -> Iterator[Block]:
    """Their sound on one clock: what two of them share comes once, and what none has is silence."""
    last: Block | None = None
    for clip in clips:
        # `listen` may have pruned it meanwhile.
        with suppress(MediaError), Media(clip.path) as media:
            for samples, rate, start in checked_blocks(media, None):
                start += clip.start
                while last and (missing := round((start - last.end_seconds) * last.sample_rate)) > 0:
                    silence = np.zeros((min(missing, last.sample_rate), last.samples.shape[1]), np.float32)
                    yield (last := Block(silence, last.sample_rate, last.end_seconds))
                shared = max(0, round((last.end_seconds - start) * rate)) if last else 0
                if shared < len(samples):
                    yield (last := Block(samples[shared:], rate, start + shared / rate))


def _list_work(
    diary: Diary, names: Mapping[int, str], audio: Path | None
) -> Iterator[tuple[Iterator[Block], list[Cut]]]:
    """Sound, with the clips to cut from it. A source's recordings are read once for all of its bouts."""
    cuts: dict[str, list[Cut]] = defaultdict(list)
    for series in diary.series:
        places = series.bouts["events"].cumsum().tolist()
        for stop, (number, origin, events, start, end) in zip(
            places, series.bouts[["number", "origin", "events", "start", "end"]].tolist(), strict=True
        ):
            if diary.found.origins[origin].table:
                cuts[series.source].append(Cut(start - MARGIN_SECONDS, end + MARGIN_SECONDS, names[number]))
            elif clips := [diary.found.clips[at] for at in series.events["clip"][stop - events : stop] if at >= 0]:
                yield _join_event_clips(clips), [Cut(clips[0].start, end + MARGIN_SECONDS, names[number])]
    for source, own in cuts.items():
        recordings = [each for each in diary.origins_by_source[source] if each.table and each.spans]
        yield _read_on_the_clock(sorted(recordings, key=lambda each: each.spans[0]), own, audio), sorted(own)


def write_bout_clips(diary: Diary, folder: Path, audio: Path | None) -> dict[int, Path]:
    """Gives the clips by the bout's number. `audio` is the folder of the recordings, if they have moved."""
    names, output, written = _name_clips(diary), OutputFolder(folder), set()
    for blocks, cuts in _list_work(diary, names, audio):
        written.update(write_clips(blocks, cuts, lambda name: output.written(folder / name)))
    for name in output.kept:
        log.warning("streamsed: %s", kept_warning("--clips", name))
    if missing := len(names) - len(written):
        remedy = "`listen` keeps sound only with its clips setting"
        if any(origin.table for origin in diary.found.origins):
            remedy = "if the recordings have moved, name their folder with --audio"
        log.warning("streamsed: no clip for %s: %s", format_count(missing, "bout"), remedy)
    return {number: folder / name for number, name in names.items() if name in written}
