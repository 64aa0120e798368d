"""The forms that one recording comes in, made with ffmpeg."""

import shutil
import struct
import subprocess
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from streamsed.bundled import DEMO_RECORDING

needs_ffmpeg = pytest.mark.skipif(shutil.which("ffmpeg") is None, reason="ffmpeg is not installed")
PICTURE = "-f lavfi -i color=size=32x32:rate=2"
SPLIT_SECONDS = 4
# These forms hold another sound than the clean copy: a codec's noise, half the band, or a fresh start midway.
LOSSY, NARROW, RESTARTED = 0.8, 0.6, 0.7


@dataclass(frozen=True)
class Form:
    name: str
    make: Callable[[Path], None]
    agreement: float = 0.9  # the least share of the time in events that must match the clean copy's
    delay_seconds: float = 0.0
    gap_seconds: float = 0.0  # at SPLIT_SECONDS

    def clean_time(self, seconds):
        """Where a moment of this form is in the clean copy."""
        seconds -= self.delay_seconds
        return seconds if seconds <= SPLIT_SECONDS else max(SPLIT_SECONDS, seconds - self.gap_seconds)


def ffmpeg(path, options="", before=""):
    options = options.split() if isinstance(options, str) else options
    command = ["ffmpeg", "-v", "error", "-y", *before.split(), "-i", DEMO_RECORDING, *options, f"file:{path}"]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return path


def write_wav(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32_767).astype("<i2").tobytes())
    return path


def converted(name, options="", before="", **traits):
    return Form(name, lambda path: ffmpeg(path, options, before), **traits)


def video(name, codecs, before="", **traits):
    return converted(name, f"-shortest {codecs}", f"{PICTURE} {before}", **traits)


def patched(name, options, patch):
    return Form(name, lambda path: path.write_bytes(patch(ffmpeg(path, options).read_bytes())))


def with_data_size(size):
    def patch(wav):
        at = wav.index(b"data") + 4
        return (
            wav[:4]
            + struct.pack("<I", min(size + at - 4, 2**32 - 1))
            + wav[8:at]
            + struct.pack("<I", size)
            + wav[at + 4 :]
        )

    return patch


def without_long_sizes(rf64):
    at = rf64.index(b"ds64") + 8
    return rf64[:at] + bytes(24) + rf64[at + 24 :]


def with_nans(wav):
    at = wav.index(b"data") + 8 + 4 * 1000
    return wav[:at] + struct.pack("<3f", float("nan"), float("inf"), -float("inf")) * 10 + wav[at + 120 :]


def joined(first, second):
    def make(path):
        start = ffmpeg(path, f"-t {SPLIT_SECONDS} {first}").read_bytes()
        path.write_bytes(start + ffmpeg(path, f"-ss {SPLIT_SECONDS} {second}").read_bytes())

    return make


def amr(path):
    """Most builds of ffmpeg cannot encode AMR."""
    if shutil.which("sox") is None:
        pytest.skip("sox is not installed")
    narrow = ffmpeg(path.with_name("for-amr.wav"), "-ar 8000 -ac 1")
    if subprocess.run(["sox", narrow, "-t", "amr-nb", "-C", "7", path], check=False).returncode:
        pytest.skip("this sox cannot encode AMR")


RAW_MP3 = "-b:a 128k -write_xing 0 -id3v2_version 0"
FORMS = [
    converted("8-bit.wav", "-c:a pcm_u8", agreement=LOSSY),
    converted("16-bit.wav"),
    converted("24-bit.wav", "-c:a pcm_s24le"),
    converted("32-bit.wav", "-c:a pcm_s32le"),
    converted("64-bit.wav", "-c:a pcm_s64le"),
    converted("float.wav", "-c:a pcm_f32le"),
    converted("double.wav", "-c:a pcm_f64le"),
    converted("mu-law.wav", "-c:a pcm_mulaw", agreement=LOSSY),
    converted("adpcm.wav", "-c:a adpcm_ima_wav", agreement=LOSSY),
    converted("rf64.wav", "-rf64 always"),
    patched("header-never-finished.wav", "", with_data_size(0)),
    patched("header-out-of-date.wav", "", with_data_size(32_000)),
    patched("header-from-a-pipe.wav", "", with_data_size(0xFFFFFFFF)),
    patched("header-from-arecord.wav", "", with_data_size(0x80000000)),
    patched("rf64-never-finished.wav", "-rf64 always", without_long_sizes),
    patched("metadata-at-the-end.wav", "", lambda wav: wav + b"guan" + struct.pack("<I", 40_000) + b"x " * 20_000),
    patched("latin-1-tag.wav", "-metadata comment=cafe", lambda wav: wav.replace(b"cafe", b"caf\xe9", 1)),
    patched("nan.wav", "-c:a pcm_f32le", with_nans),
    converted("plain.flac"),
    converted("plain.aiff"),
    converted("plain.mp3", "-b:a 128k", agreement=LOSSY),
    converted("variable-rate-without-header.mp3", "-ar 44100 -q:a 2 -write_xing 0", agreement=LOSSY),
    converted("plain.aac", "-ar 44100 -b:a 128k", agreement=LOSSY),
    converted("plain.m4a", "-b:a 96k", agreement=LOSSY),
    converted("plain.ogg", "-c:a libvorbis -q:a 6", agreement=LOSSY),
    converted("plain.opus", "-b:a 96k", agreement=LOSSY),
    Form("plain.amr", amr, agreement=NARROW),
    video("video.mp4", "-c:v mpeg4 -b:a 96k", agreement=LOSSY),
    video("video.mov", "-c:v mpeg4 -c:a pcm_s16le"),
    video("video.mkv", "-c:v mpeg4 -c:a flac"),
    video("video.webm", "-c:v libvpx -c:a libopus -b:a 96k", agreement=LOSSY),
    converted("8-kHz.wav", "-ar 8000", agreement=NARROW),
    converted("44-kHz.wav", "-ar 44100"),
    converted("96-kHz.flac", "-ar 96000"),
    converted("384-kHz.wav", "-ar 384000"),
    converted("very-quiet.wav", "-af volume=-50dB -c:a pcm_f32le"),
    converted("dc-offset.wav", "-af aeval=val(0)/2+0.3 -c:a pcm_f32le"),
    converted("right-only.wav", "-af pan=stereo|c1=c0"),
    converted("opposite-polarity.wav", "-af pan=stereo|c0=c0|c1=-1*c0"),
    converted("surround.flac", "-af pan=5.1|BL=c0"),
    Form("rate-changes.mp3", joined(f"-ar 48000 {RAW_MP3}", f"-ar 32000 -ac 2 {RAW_MP3}"), agreement=RESTARTED),
    converted(
        "gap.mka",
        f"-af asetnsamples=800:p=0,asetpts=PTS+gte(T\\,{SPLIT_SECONDS})*3/TB -c:a pcm_s16le",
        agreement=RESTARTED,
        gap_seconds=3,
    ),
    converted("clock-starts-late.mka", "-output_ts_offset 100 -c:a flac"),
    video("sound-starts-late.mkv", "-c:v mpeg4 -c:a flac", "-itsoffset 2", delay_seconds=2),
    converted("Café à 12 h.WAV"),
    converted("%03d [1].wav"),
    converted("wrong-ending.mp3", "-f wav"),
]
