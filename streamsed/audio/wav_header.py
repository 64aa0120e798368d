"""Reads a WAV header, and compares the length that it gives with the file's: FFmpeg believes it, and says nothing."""

import re
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import BinaryIO

# What sox, arecord, FFmpeg and others write for a length that they do not know yet.
PLACEHOLDER_SIZES = {0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF}
WAV_SIGNATURE = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 2**20
CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
APPENDED_TAGS = (b"ID3", b"TAG", b"APETAGEX")


class WavLength(Enum):
    RIGHT = auto()
    UNFINISHED = auto()  # the samples go on to the end of the file, whatever the header says
    CUT_SHORT = auto()


def walk_chunks(read_at: Callable[[int, int], bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and the start and size of its body. `read_at` takes a start and a size."""
    position = 12
    for _ in range(MAX_CHUNKS):
        if len(head := read_at(position, 8)) < 8:
            return
        name, size = struct.unpack("<4sI", head)
        yield name, position + 8, size
        position += 8 + size + size % 2


def _read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def read_chunks(path: Path, wanted: Collection[bytes]) -> dict[bytes, bytes]:
    """The bodies of those chunks of metadata that it has. A file of another kind has none."""
    if not path.is_file():  # a pipe can be read only once
        return {}
    with suppress(OSError), path.open("rb") as file:
        chunks = walk_chunks(partial(_read_at, file)) if WAV_SIGNATURE.match(file.read(12)) else ()
        return {
            name: _read_at(file, start, min(size, MAX_METADATA_BYTES)) for name, start, size in chunks if name in wanted
        }
    return {}


def check_wav_length(path: Path) -> WavLength | None:
    """None for a file of another kind."""
    file_size, long_size = path.stat().st_size, None
    with path.open("rb") as file:
        read_at = partial(_read_at, file)
        if not WAV_SIGNATURE.match(file.read(12)):
            return None
        for name, start, size in walk_chunks(read_at):
            if name == b"ds64":
                long_size = int.from_bytes(read_at(start + 8, 8), "little")
            elif name == b"data":
                size = size if long_size is None else long_size
                if start + size > file_size:
                    return WavLength.UNFINISHED if size in PLACEHOLDER_SIZES or size >> 62 else WavLength.CUT_SHORT
                tail, bytes_left = read_at(start + size, 9), file_size - start - size
                # Not every writer pads an odd length, as it should.
                ends_here = _is_metadata(tail, bytes_left) or (size % 2 and _is_metadata(tail[1:], bytes_left))
                return WavLength.RIGHT if ends_here else WavLength.UNFINISHED
    return WavLength.RIGHT


def wav_options(path: Path, length: WavLength) -> dict[str, str]:
    """FFmpeg's options for reading all of the file, and quickly."""
    return {
        "ignore_length": "1" if length is WavLength.UNFINISHED else "0",
        # Each packet costs a trip through Python, so a long file takes large ones. But FFmpeg searches the first 32
        # for compressed sound in disguise, which costs more than decoding: it gets one, small if the file is.
        "max_size": str(min(max(path.stat().st_size // 256, 2**12), 2**18)),
        "max_probe_packets": "0",
    }


def _is_metadata(tail: bytes, bytes_left: int) -> bool:
    if len(tail) < 8 or tail.startswith(APPENDED_TAGS):
        return True
    return bool(CHUNK_NAME.match(tail)) and int.from_bytes(tail[4:8], "little") <= bytes_left
