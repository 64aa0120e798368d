"""Reads a camera's description of its tracks (SDP), for what FFmpeg does not tell."""

import re
from typing import NamedTuple

# As ONVIF has it, the directions are the client's: a microphone is recvonly, and a loudspeaker sendonly.
_LISTENING_ORDER = ("recvonly", "sendrecv", "sendonly", "inactive")
_DIRECTION = re.compile(rf"^a=({'|'.join(_LISTENING_ORDER)})\b", re.MULTILINE)
# RFC 3551's payload types that need no rtpmap, less G.711 and others that are always decoded.
_STATIC_CODECS = {"3": "GSM", "5": "DVI4", "6": "DVI4", "7": "LPC", "12": "QCELP", "18": "G729"}


class Description(NamedTuple):
    without_talk_back: bytes
    has_talk_back: bool
    has_microphone: bool
    codecs: list[str]  # of the audio tracks that are left


def read_description(sdp: bytes) -> Description:
    session, *tracks = re.split(r"^(?=m=)", sdp.decode("latin-1"), flags=re.MULTILINE)
    # Other servers give their own directions, as their video shows.
    is_reversed = any(_direction(track) == "sendonly" for track in tracks if track.startswith("m=video"))
    order = ("sendonly", "sendrecv", "recvonly", "inactive") if is_reversed else _LISTENING_ORDER
    ranks = {track: order.index(_direction(track) or order[0]) for track in tracks if track.startswith("m=audio")}
    best = min(ranks.values(), default=len(order))
    kept = [track for track in tracks if ranks.get(track, best) == best]
    return Description(
        "".join([session, *kept]).encode("latin-1"),
        has_talk_back=len(kept) < len(tracks),
        has_microphone=best <= order.index("sendrecv"),
        codecs=[codec for track in kept if track in ranks and (codec := _codec(track))],
    )


def _direction(track: str) -> str | None:
    return match[1] if (match := _DIRECTION.search(track)) else None


def _codec(track: str) -> str | None:
    if named := re.search(r"^a=rtpmap:\d+ +([\w.-]{1,40})", track, re.MULTILINE | re.ASCII):
        return named[1]
    kind = re.match(r"m=audio \S+ \S+ (\d{1,3})", track)
    return _STATIC_CODECS.get(kind[1], f"payload type {kind[1]}") if kind else None
