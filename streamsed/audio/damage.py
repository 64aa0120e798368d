"""Tells whether a file that has been read to its end was whole. A cut file mostly decodes without an error."""

import re
from pathlib import Path

from streamsed.audio.media import Media
from streamsed.audio.wav_header import WavLength

# Encoders pad and trim the ends by up to a few packets.
SHORTFALL_SECONDS = 0.25
# Their headers state a length. For the others FFmpeg estimates one from the bit rate, or measures what is there.
STATES_LENGTH = {"aiff", "avi", "flac", "mov", "wv"}
MAX_OGG_PAGE_BYTES = 65_307
OGG_LAST_PAGE_FLAG = 4


def find_damage(media: Media, path: Path, end_seconds: float, gap_seconds: float) -> str | None:
    """What is wrong with the file, given the time that reading reached and how much was missing on the way."""
    kind = media.container.format.name.partition(",")[0]
    stated = _stated_seconds(media, kind)
    if stated is not None and end_seconds < stated - SHORTFALL_SECONDS:
        return f"cut short or damaged: only {end_seconds:.1f} s of {stated:.1f} s could be read"
    if media.wav_length is WavLength.CUT_SHORT or (kind == "ogg" and path.is_file() and not _ogg_is_finished(path)):
        return f"cut short after {end_seconds:.1f} s"
    if media.damaged_packets:
        return f"damaged: {media.damaged_packets} of its packets could not be decoded"
    if kind in ("flac", "ogg") and gap_seconds:  # they count their samples, so a gap is never meant
        return f"damaged: {gap_seconds:.1f} s could not be decoded"
    return None


def _stated_seconds(media: Media, kind: str) -> float | None:
    track = media.track
    if kind == "matroska":
        start = (media.container.start_time or 0) / 1e6
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", track.metadata.get("DURATION", "")):
            return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3]) - start
        alone = len(media.container.streams) == 1
        return media.duration_seconds - start if alone and media.duration_seconds else None
    # An MP3 states its length in the same optional header that gives it a start time.
    if (kind in STATES_LENGTH or (kind == "mp3" and track.start_time)) and track.duration and track.time_base:
        return float(track.duration * track.time_base)
    return None


def _ogg_is_finished(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - MAX_OGG_PAGE_BYTES))
            _, found, last_page = file.read().rpartition(b"OggS\0")
    except OSError:
        return False
    return bool(found and last_page and last_page[0] & OGG_LAST_PAGE_FLAG)
