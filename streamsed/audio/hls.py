"""HLS: a playlist of segments, each of which comes all at once, seconds after the last."""

import math
import re
from collections.abc import Iterator

from streamsed.audio.blocks import Block
from streamsed.audio.media import Media

PLAYLIST_SIGNATURE = b"#EXTM3U"
# A playlist of playlists does not say how long their segments are. Few are longer than this.
USUAL_SEGMENT_SECONDS = 10
MAX_SEGMENT_SECONDS = 120
# A player starts three segments back, to be safe from pauses. Detection wants the newest.
OPTIONS = {"live_start_index": "-1"}
# FFmpeg's own connections for segments get no settings of TLS, so under TLS each is opened for it, and used once.
OPENED_FOR_IT = {"http_persistent": "0", "http_multiple": "0"}
# What a playlist names must open nothing on this machine.
PART_OPTIONS = {"protocol_whitelist": "http,https,tcp,tls,httpproxy,crypto,data"}
SEAM_SECONDS = 0.1


def longest_pause_seconds(playlist: bytes) -> float:
    """A segment takes its own length to be recorded, and may then wait nearly as long for FFmpeg to ask again."""
    stated = re.search(rb"#EXT-X-TARGETDURATION: *(\d{1,9})", playlist)
    return 2.0 * min(int(stated[1]) if stated else USUAL_SEGMENT_SECONDS, MAX_SEGMENT_SECONDS)


class LivePlaylist:
    """A playlist outlives its sender, and gives every new connection its last segments again. They count once."""

    def __init__(self) -> None:
        self._heard_until: float | None = None  # by the stream's own timestamps

    @property
    def was_heard(self) -> bool:
        return self._heard_until is not None

    def new_blocks(self, media: Media, pause_seconds: float) -> Iterator[Block]:
        # A playlist that was closed is read from its top. Any other is further back only if its clock has started anew.
        reach_seconds = math.inf if media.duration_seconds else pause_seconds
        heard_until = self._heard_until
        for block in media.blocks(0):
            start = media.first_timestamp or 0.0
            end = start + block.end_seconds
            if heard_until is None or end > heard_until + SEAM_SECONDS or start < heard_until - reach_seconds:
                self._heard_until = end
                yield block
