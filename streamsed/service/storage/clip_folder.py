"""The folder of clips, under its limits. Its methods wait for the disk."""

import json
import logging
import math
import re
import time
import wave
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from streamsed.atomic import text_written_whole, written_whole
from streamsed.audio.blocks import Block
from streamsed.errors import SettingsError
from streamsed.service.storage.location import try_folder
from streamsed.service.storage.retention import DAY_SECONDS, DEFAULT_KEEP_DAYS, Limits, first_limits, limits_in_force
from streamsed.service.streams.recent_audio import CLIP_RATE, as_pcm

WAV_HEADER_BYTES = 44
DEFAULT_MAX_MEGABYTES = 500
LIMITS_FILE, LIMITS_VERSION = ".streamsed-retention.json", 1
log = logging.getLogger(__name__)


def write_wav(file: IO[bytes], pcm: bytes) -> None:
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, CLIP_RATE, len(pcm) // 2, "NONE", ""))
        wav.writeframes(pcm)


class ClipFolder:
    """It only ever deletes files that are named as it names them."""

    def __init__(self, folder: Path, max_megabytes: float | None, keep_days: float | None) -> None:
        self.path, self._settings = folder, {"keep_days": keep_days, "max_megabytes": max_megabytes}
        self.first_keep_days: float = DEFAULT_KEEP_DAYS  # of a folder that is new
        self._limits: Limits = {}
        self._clips: dict[str, tuple[float, int]] = {}  # when each was saved, and its size; oldest first
        self._bytes = 0
        self._is_stored = False

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._clips

    def check(self) -> None:
        """Raises OSError or SettingsError as `prepare` would, but changes nothing."""
        try_folder(self.path)
        self._stored_limits()

    def prepare(self) -> None:
        """Makes the folder, and stores its limits. Raises OSError if no file can be made in it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        stored = self._stored_limits()
        if not self._limits:
            ours = [path for path in self.path.glob("*.wav") if re.fullmatch("[0-9a-f]{32}", path.stem)]
            found = sorted((path.stat().st_mtime, path.stat().st_size, path.stem) for path in ours)
            self._clips = {event_id: (saved, size) for saved, size, event_id in found}
            self._bytes = sum(size for _, size in self._clips.values())
            used = math.ceil(self._bytes / 1e6)
            first = first_limits("max_megabytes", used, DEFAULT_MAX_MEGABYTES, self.first_keep_days)
            self._limits = limits_in_force("clips", stored or first, self._settings)
            self._is_stored = stored == self._limits
        try_folder(self.path)
        if not (stored and self._is_stored):
            with text_written_whole(self.path / LIMITS_FILE) as file:
                json.dump({"version": LIMITS_VERSION, **self._limits}, file)
            self._is_stored = True

    def write(self, event_id: str, blocks: Sequence[Block]) -> bool:
        """False if this clip alone is over the cap."""
        data = as_pcm(blocks)
        size = WAV_HEADER_BYTES + len(data)
        if not self._limits:
            self.prepare()
        if size > self._limits["max_megabytes"] * 1e6:
            return False
        self.prune(room_for=size)
        self.prepare()
        with written_whole(self.path_of(event_id)) as partial, partial.open("wb") as file:
            partial.chmod(0o600)
            write_wav(file, data)
        self._clips[event_id] = time.time(), size
        self._bytes += size
        return True

    def prune(self, room_for: int = 0) -> None:
        count, limits = 0, self._limits
        while self._clips:
            event_id, (saved, size) = next(iter(self._clips.items()))
            fits = self._bytes + room_for <= limits["max_megabytes"] * 1e6
            if fits and time.time() - saved < limits["keep_days"] * DAY_SECONDS:
                break
            self.path_of(event_id).unlink(missing_ok=True)
            del self._clips[event_id]
            self._bytes -= size
            count += 1
        if count:
            log.info("clips: pruned %d, by keep_days %g and max_megabytes %g", count, *limits.values())

    def _stored_limits(self) -> Limits | None:
        """A damaged file counts as none, which deletes nothing."""
        try:
            stored = json.loads((self.path / LIMITS_FILE).read_bytes())
            if stored["version"] > LIMITS_VERSION:
                raise SettingsError(f"{self.path} was written by a newer streamsed; upgrade, or change clips.folder")
            limits = {name: float(stored[name]) for name in self._settings}
        except (FileNotFoundError, LookupError, TypeError, ValueError):
            return None
        return limits if all(value > 0 for value in limits.values()) else None

    def path_of(self, event_id: str) -> Path:
        return self.path / f"{event_id}.wav"
