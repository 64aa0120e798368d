"""Sound in bytes that come once and in order, as from a pipe or a socket.

FFmpeg reads 64 kB of a WAV stream in search of compressed sound before it gives a sample: 2 s at 16 kHz, and 8 s at
8 kHz and 8 bits. No option stops that, so plain PCM is decoded here, and FFmpeg gets all else.
"""

import struct
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import IO, cast

from streamsed.audio.blocks import Block
from streamsed.audio.media import Media, MediaError
from streamsed.audio.pcm import PcmDecoder, PcmFormat
from streamsed.audio.wav_header import PLACEHOLDER_SIZES, WAV_SIGNATURE, walk_chunks

# By default FFmpeg reads seconds of a stream before it gives the first sample.
QUICK_START_OPTIONS = {"analyzeduration": "200000", "max_size": "640"}
MAX_HEADER_BYTES = 2**16
READ_BYTES = 2**15
# By a WAV header's format tag and the bytes of a sample.
ENCODINGS = {(1, 1): "u8", (1, 2): "s16le", (1, 3): "s24le", (1, 4): "s32le", (3, 4): "f32le"}
EXTENSIBLE_TAG = 0xFFFE


class ByteStream:
    """A file that can be looked into before it is read, and whose `read` gives what has arrived."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.failure: MediaError | None = None  # kept, since an exception cannot pass through FFmpeg
        self._chunks = iter(chunks)
        self._ahead = bytearray()

    def peek(self, size: int) -> bytes:
        """Waits for that many bytes, or for the end."""
        try:
            while len(self._ahead) < size and (chunk := next(self._chunks, None)) is not None:
                self._ahead += chunk
        except MediaError as error:
            self.failure = error
        return bytes(self._ahead[:size])

    def read(self, size: int) -> bytes:
        self.peek(1)
        data = bytes(self._ahead[:size])
        del self._ahead[:size]
        return data

    def close(self) -> None:
        if isinstance(self._chunks, Generator):
            self._chunks.close()

    @property
    def is_wav(self) -> bool:
        return bool(WAV_SIGNATURE.match(self.peek(12)))

    def blocks(self, name: str, options: Mapping[str, str]) -> Iterator[Block]:
        """The sound, as it arrives. `options` are FFmpeg's."""
        try:
            if self.is_wav and (header := self._take_pcm_header()):
                yield from self._pcm_blocks(*header)
            else:
                with Media(cast(IO[bytes], self), name=name, options=options) as media:
                    yield from media.blocks(0)
        except MediaError as error:
            raise self.failure or error from None
        if self.failure:
            raise self.failure

    def _peek_header(self, start: int, size: int) -> bytes:
        return self.peek(start + size)[start:] if start < MAX_HEADER_BYTES else b""

    def _take_pcm_header(self) -> tuple[PcmFormat, int | None] | None:
        """The samples' format and, if it is known, their length in bytes. Takes nothing from any other WAV."""
        pcm = None
        for name, start, size in walk_chunks(self._peek_header):
            if name == b"fmt ":
                pcm = _pcm_format(self._peek_header(start, min(size, 26)))
            elif name == b"data":
                if pcm is None:
                    break
                self.read(start)
                return pcm, size if 0 < size < min(PLACEHOLDER_SIZES) else None
        return None

    def _pcm_blocks(self, pcm: PcmFormat, length: int | None) -> Iterator[Block]:
        decoder = PcmDecoder(pcm)
        while length != 0 and (data := self.read(min(length or READ_BYTES, READ_BYTES))):
            length = length and length - len(data)
            yield decoder.decode(data)


def _pcm_format(chunk: bytes) -> PcmFormat | None:
    tag, channels, rate, _, _, bits, real_tag = struct.unpack("<HHIIHH8xH", chunk.ljust(26, b"\0"))
    encoding = ENCODINGS.get((real_tag if tag == EXTENSIBLE_TAG else tag, -(-bits // 8)))
    return PcmFormat(encoding, rate, channels) if encoding and rate and channels else None
