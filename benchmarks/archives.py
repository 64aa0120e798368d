"""Times `streamsed tag`, as a whole command, on long files and on many files.

    python benchmarks/archives.py [--quick] [start] [long] [clips] [jobs] [cores] [formats] [many]

With no names it runs all but `many`, which takes over a minute. Memory is the peak resident size, sampled ten times a
second. `formats` needs the ffmpeg program.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING

RATE = 16_000
DISTINCT_CLIPS = 100
SHORT_CLIP_SECONDS = 0.25
FORMATS = {
    "48k-stereo.wav": "-ar 48000 -ac 2",
    "48k-24-bit.wav": "-ar 48000 -c:a pcm_s24le",
    "48k.flac": "-ar 48000",
    "44k-stereo.mp3": "-ar 44100 -ac 2 -compression_level 9",
    "48k-stereo.m4a": "-ar 48000 -ac 2 -aac_coder fast",
    "48k.opus": "-compression_level 0",
}


class Cost(NamedTuple):
    seconds: float
    command_mb: float
    worker_mb: float

    def __str__(self) -> str:
        workers = f", largest worker {self.worker_mb:.0f} MB" if self.worker_mb else ""
        return f"{self.seconds:.2f} s, {self.command_mb:.0f} MB{workers}"


def tag(*arguments: object) -> Cost:
    command = [sys.executable, "-m", "streamsed", "tag", "--format=csv", "--provider=cpu", *map(str, arguments)]
    peaks: dict[int, float] = {}
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for member in process, *process.children():
                    peaks[member.pid] = max(peaks.get(member.pid, 0), member.memory_info().rss / 1e6)
            deadline = time.perf_counter() + 0.1
            while process.poll() is None and time.perf_counter() < deadline:
                time.sleep(0.01)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return Cost(seconds, peaks.pop(process.pid), max(peaks.values(), default=0))


@cache
def demo_samples() -> np.ndarray:
    return (read_audio(DEMO_RECORDING, RATE).clip(-1, 1) * 32_767).astype("<i2")


def write_recording(path: Path, seconds: float, skip_samples: int = 0) -> Path:
    """The demo recording, over and over."""
    loop = np.roll(demo_samples(), -skip_samples)
    repeats, rest = divmod(round(seconds * RATE), len(loop))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for piece in [loop] * repeats + [loop[:rest]]:
            file.writeframes(piece.tobytes())
    return path


def link_copies(folder: Path, sources: list[Path], count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        os.link(sources[number % len(sources)], folder / f"{number:06}.wav")
    return folder


def tag_clips(folder: Path, count: int, seconds: float, *flags: str) -> tuple[Cost, int]:
    """The cost, and the number of events."""
    folder = folder / str(count)
    folder.mkdir()
    sources = [write_recording(folder / f"{number}.wav", seconds, number * 3001) for number in range(DISTINCT_CLIPS)]
    cost = tag(link_copies(folder / "clips", sources, count), "--jobs=2", f"--output={folder / 'events.csv'}", *flags)
    return cost, len((folder / "events.csv").read_bytes().splitlines()) - 1


def start(folder: Path, sizes: argparse.Namespace) -> None:
    """A ten-second file."""
    path = write_recording(folder / "short.wav", 10)
    print(f"10 s file, median of 5: {statistics.median(tag(path).seconds for _ in range(5)):.2f} s")


def long(folder: Path, sizes: argparse.Namespace) -> None:
    """One file, and one ten times as long."""
    costs = []
    for hours in sizes.hours, 10 * sizes.hours:
        costs.append(cost := tag(write_recording(folder / "long.wav", 3600 * hours), "--jobs=1"))
        print(f"{hours:g} h, 16 kHz WAV, one core: {cost}; {3600 * hours / cost.seconds:.0f}x real time")
    print(f"ten times the length: {costs[1].seconds / costs[0].seconds:.1f} times the time")


def clips(folder: Path, sizes: argparse.Namespace) -> None:
    print(f"{sizes.clips:,} one-second clips, 2 jobs: {tag_clips(folder, sizes.clips, 1)[0]}")


def many(folder: Path, sizes: argparse.Namespace) -> None:
    """Clips, and ten times as many. What could pile up is files and events, so each clip is short and has an event."""
    costs = []
    for count in sizes.clips, 10 * sizes.clips:
        flags = "--labels=speech", "--threshold=0", f"--report={folder / 'report.csv'}"
        cost, events = tag_clips(folder, count, SHORT_CLIP_SECONDS, *flags)
        if events != count:
            sys.exit(f"{count:,} clips gave {events:,} events, not one each")
        costs.append(cost)
        print(f"{count:,} clips of {SHORT_CLIP_SECONDS:g} s with an event each, 2 jobs: {cost}")
    command_mb, worker_mb = costs[1].command_mb - costs[0].command_mb, costs[1].worker_mb - costs[0].worker_mb
    print(f"ten times the clips: {command_mb:+.0f} MB in the command, {worker_mb:+.0f} MB in a worker")


def jobs(folder: Path, sizes: argparse.Namespace) -> None:
    archive = link_copies(folder / "archive", [write_recording(folder / "take.wav", 300)], sizes.files)
    one, two = (tag(archive, f"--jobs={count}") for count in (1, 2))
    print(f"{sizes.files} five-minute files: 1 job {one}; 2 jobs {two}; {one.seconds / two.seconds:.2f}x as fast")


def cores(folder: Path, sizes: argparse.Namespace) -> None:
    """One file, with one job and with two. They take turns, and the best of three counts."""
    path = write_recording(folder / "long.wav", 3600 * sizes.hours)
    for flag in "--model=home", "--model=home-10s":
        one, two = np.min([[tag(path, flag, f"--jobs={count}").seconds for count in (1, 2)] for _ in range(3)], 0)
        print(f"{sizes.hours:g} h, {flag}: 1 job {one:.2f} s; 2 jobs {two:.2f} s; {one / two:.2f}x as fast")


def formats(folder: Path, sizes: argparse.Namespace) -> None:
    seconds = 600 * sizes.hours
    source = write_recording(folder / "source.wav", seconds / 10)
    for name, options in FORMATS.items():
        # Encoding is slower than tagging, so a tenth is encoded and then repeated.
        tenth, whole = folder / f"tenth-{name}", folder / name
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options.split(), tenth], check=True)
        copy = [] if name.endswith(".flac") else ["-c", "copy"]  # copied FLAC frames would repeat their numbers
        subprocess.run(["ffmpeg", "-v", "error", "-stream_loop", "9", "-i", tenth, *copy, whole], check=True)
        cost = tag(whole, "--jobs=1")
        print(f"{seconds:g} s, {name}: {cost}; {seconds / cost.seconds:.0f}x real time")


def main() -> None:
    parts = {part.__name__: part for part in (start, long, clips, jobs, cores, formats, many)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="a tenth of each default size")
    parser.add_argument("--hours", type=float, default=1.0, help="of the shorter file in `long` (default: 1)")
    parser.add_argument(
        "--clips", type=int, default=10_000, help="in `clips`, and the fewer in `many` (default: 10000)"
    )
    parser.add_argument("--files", type=int, default=48, help="in `jobs` (default: 48)")
    if parser.parse_args().quick:
        parser.set_defaults(hours=0.1, clips=1000, files=4)
    sizes = parser.parse_args()
    if unknown := set(sizes.names) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in sizes.names or [name for name in parts if name != "many"]:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), sizes)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
