"""Files, played in real time, and pipes, read as fast as they are filled."""

import os
import stat
import sys
import time
from collections.abc import Generator, Iterable
from functools import partial
from io import FileIO
from pathlib import Path

from streamsed.audio.blocks import Block
from streamsed.audio.pcm import PcmDecoder, PcmFormat
from streamsed.audio.sources import BLOCK_SECONDS, Source
from streamsed.errors import AudioError

READ_SECONDS = 12 * BLOCK_SECONDS


def in_real_time(blocks: Iterable[Block]) -> Generator[Block, None, None]:
    """Gives each block in short pieces, each when a microphone would have heard its end."""
    began: float | None = None
    for block in blocks:
        began = time.monotonic() - block.start_seconds if began is None else began
        samples, rate, start_seconds = block
        size = max(1, round(BLOCK_SECONDS * rate))
        for first in range(0, len(samples), size):
            piece = Block(samples[first : first + size], rate, start_seconds + first / rate)
            time.sleep(max(0.0, began + piece.end_seconds - time.monotonic()))
            yield piece


def _raw_blocks(file: FileIO, pcm: PcmFormat) -> Generator[Block, None, None]:
    decoder = PcmDecoder(pcm)
    while data := file.read(round(READ_SECONDS * pcm.sample_rate) * pcm.frame_bytes):
        yield decoder.decode(data)


class FileSource(Source):
    reconnects = False

    def __init__(self, path: Path, pcm: PcmFormat | None = None, paced: bool = True) -> None:
        self.name, self.shown = path.stem, path.name
        self.path, self._pcm, self._paced = path, pcm, paced

    def check(self) -> None:
        if next(self._unpaced(), None) is None:
            raise AudioError(f"{self.path}: it holds no samples; copy or record it again")

    def blocks(self) -> Generator[Block, None, None]:
        return in_real_time(self._unpaced()) if self._paced else self._unpaced()

    def _unpaced(self) -> Generator[Block, None, None]:
        if self._pcm:
            with FileIO(self.path) as file:
                yield from _raw_blocks(file, self._pcm)
        else:
            from streamsed.audio.media import Media

            with Media(self.path) as media:
                yield from media.blocks(READ_SECONDS)


class PipeSource(Source):
    """A named pipe or, with no path, standard input."""

    reconnects = False
    can_wait = True

    def __init__(self, path: Path | None, pcm: PcmFormat | None) -> None:
        self.name, self.shown = (path.stem, path.name) if path else ("stdin", "standard input")
        self._path, self._pcm = path, pcm

    def check(self) -> None:
        if not self._path and (sys.stdin is None or sys.stdin.isatty()):
            raise AudioError(
                "nothing is piped to standard input; try `arecord -f S16_LE -r 16000 | streamsed listen --source -`"
            )

    def blocks(self) -> Generator[Block, None, None]:
        with FileIO(self._path) if self._path else FileIO(sys.stdin.fileno(), closefd=False) as pipe:
            if self._pcm:
                yield from _raw_blocks(pipe, self._pcm)
                return
            from streamsed.audio.byte_streams import QUICK_START_OPTIONS, READ_BYTES, ByteStream
            from streamsed.audio.media import Media, MediaError

            try:
                # A file may have its index at its end. On Windows a pipe claims to be seekable too.
                if stat.S_ISREG(os.fstat(pipe.fileno()).st_mode):
                    with Media(pipe) as media:
                        yield from media.blocks(READ_SECONDS)
                else:
                    chunks = iter(partial(pipe.read, READ_BYTES), b"")
                    yield from ByteStream(chunks).blocks(self.shown, QUICK_START_OPTIONS)
            except MediaError as error:
                raise AudioError(
                    f"{self.shown}: {error.cause}; for samples with no header, give their format: --raw s16le:16000:1"
                ) from None
