"""Raw PCM: samples with no header, in a declared format."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamsed.arrays import Floats
from streamsed.audio.blocks import Block
from streamsed.detection.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from streamsed.errors import SettingsError

# By FFmpeg's names: bytes per sample, and numpy's type. 24 bits are widened to 32.
ENCODINGS = {
    "u8": (1, "u1"),
    "s16le": (2, "<i2"),
    "s16be": (2, ">i2"),
    "s24le": (3, "<i4"),
    "s32le": (4, "<i4"),
    "f32le": (4, "<f4"),
}


def as_int16(samples: Floats) -> NDArray[np.int16]:
    scaled = np.nan_to_num(samples, posinf=0, neginf=0).clip(-1, 1) * 32_768
    return np.ascontiguousarray(scaled.round().clip(max=32_767), np.int16)


@dataclass(frozen=True)
class PcmFormat:
    encoding: str
    sample_rate: int
    channels: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\w+):([0-9]{1,9}):([0-9]{1,9})", text.strip().lower())
        if not match or match[1] not in ENCODINGS:
            raise SettingsError(
                f"write a raw format as ENCODING:RATE:CHANNELS, as in s16le:16000:1, with one of {', '.join(ENCODINGS)}"
            )
        parsed = cls(match[1], int(match[2]), int(match[3]))
        if not (MIN_SAMPLE_RATE <= parsed.sample_rate <= MAX_SAMPLE_RATE and 1 <= parsed.channels <= MAX_CHANNELS):
            raise SettingsError(
                f"a raw format takes {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz and 1 to {MAX_CHANNELS} channels"
            )
        return parsed

    @property
    def frame_bytes(self) -> int:
        return ENCODINGS[self.encoding][0] * self.channels


class PcmDecoder:
    """Turns bytes into blocks, wherever they were cut."""

    def __init__(self, pcm: PcmFormat) -> None:
        self._pcm = pcm
        self._rest = b""
        self._frames = 0

    def decode(self, data: bytes) -> Block:
        data = self._rest + data
        whole = len(data) - len(data) % self._pcm.frame_bytes
        data, self._rest = data[:whole], data[whole:]
        width, dtype = ENCODINGS[self._pcm.encoding]
        if width == 3:
            data = np.pad(np.frombuffer(data, np.uint8).reshape(-1, 3), [(0, 0), (1, 0)]).tobytes()
        raw = np.frombuffer(data, dtype).reshape(-1, self._pcm.channels)
        samples = raw.astype(np.float32)
        if raw.dtype.kind != "f":
            samples *= 2.0 ** (1 - 8 * raw.itemsize)
        if raw.dtype.kind == "u":
            samples -= 1
        start_seconds = self._frames / self._pcm.sample_rate
        self._frames += len(samples)
        return Block(samples, self._pcm.sample_rate, start_seconds)
