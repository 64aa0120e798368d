"""A microphone, read through the capture program."""

import json
import logging
import subprocess
import sys
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from streamsed.audio import capture
from streamsed.audio.blocks import Block
from streamsed.audio.devices import Device, KnownDevice, choose
from streamsed.audio.sources import BLOCK_SECONDS, DEFAULT_TIMEOUT_SECONDS, Source
from streamsed.errors import AudioError
from streamsed.watchdog import Watchdog

# Sound servers offer this many channels whatever the microphone has, and would only fill a second with a copy.
SOUND_SERVER_CHANNELS = 32
# Listing takes seconds where there are Bluetooth devices.
START_TIMEOUT_SECONDS = 8.0
# How long a sound system that hangs may hold up the start of other streams.
PATIENCE_SECONDS = 1.0
log = logging.getLogger(__name__)


class _Capture:
    """One run of the capture program, which is killed if it keeps a reader waiting for `timeout_seconds`."""

    def __init__(self, timeout_seconds: float = START_TIMEOUT_SECONDS) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(capture.__file__))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA complains there of every device that it could have had
        )
        self._input, self._output = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._timeout_seconds = timeout_seconds
        self._watchdog = Watchdog(timeout_seconds, self._process.kill, tick_seconds=1)

    def ask(self, question: dict[str, int] | None = None) -> dict[str, Any]:
        if question:
            with suppress(OSError):  # it has died, as the missing answer will show
                self._input.write(json.dumps(question).encode() + b"\n")
                self._input.flush()
        answer: dict[str, Any] = json.loads(self._output.readline() or '{"error": null}')
        self._watchdog.reset(self._timeout_seconds)
        if "error" in answer:
            raise AudioError(answer["error"] or "the sound system does not answer; restart it")
        return answer

    def devices(self) -> list[Device]:
        return [Device(**device) for device in self.ask()["inputs"]]

    def set_timeout(self, seconds: float) -> None:
        self._timeout_seconds = seconds
        self._watchdog.reset(seconds)

    def read(self, size: int) -> bytes:
        data = self._output.read(size)
        self._watchdog.reset(self._timeout_seconds)
        return data

    def kill(self) -> None:
        self._watchdog.cancelled.set()
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._output.close()
        with suppress(OSError):
            self._input.close()


def list_microphones(timeout_seconds: float = START_TIMEOUT_SECONDS) -> list[Device]:
    with closing(_Capture(timeout_seconds)) as program:
        return program.devices()


class MicrophoneSource(Source):
    """With `may_come_later`, a microphone that is not there yet is waited for."""

    name = "mic"

    def __init__(
        self,
        wanted: str | None,
        least_channels: int = 1,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        may_come_later: bool = False,
    ) -> None:
        self.shown = f"microphone {wanted!r}" if wanted else "the default microphone"
        self._wanted, self._least_channels, self._timeout_seconds = wanted, least_channels, timeout_seconds
        self._may_come_later = may_come_later
        self._known: KnownDevice | None = None
        self._program: _Capture | None = None

    def check(self) -> None:
        # Settled before any microphone is opened: ALSA leaves a busy one out of its list, which shifts the numbers.
        try:
            self._find(list_microphones(PATIENCE_SECONDS if self._may_come_later else START_TIMEOUT_SECONDS))
        except AudioError as error:
            if not self._may_come_later or str(error) == capture.NO_PORTAUDIO:
                raise
            log.warning("%s", error)

    def blocks(self) -> Generator[Block, None, None]:
        with closing(_Capture()) as program:
            self._program = program
            device = self._find(program.devices())
            usual_channels = 1 if device.channels >= SOUND_SERVER_CHANNELS else 2
            channels = min(device.channels, max(usual_channels, self._least_channels, self.model_channels))
            rate = device.sample_rate  # many devices take no other
            frames = round(BLOCK_SECONDS * rate)
            program.ask({"device": device.number, "samplerate": rate, "channels": channels, "blocksize": frames})
            program.set_timeout(self._timeout_seconds)
            header = capture.BLOCK_HEADER
            size = header.size + 4 * frames * channels
            while len(data := program.read(size)) == size:
                samples = np.frombuffer(data, np.float32, offset=header.size).reshape(frames, channels)
                yield Block(samples, rate, header.unpack_from(data)[0])
        raise AudioError(f"{self.shown} stopped; check that it is plugged in and that the sound server is running")

    def close(self) -> None:
        if self._program:
            self._program.kill()

    def _find(self, devices: list[Device]) -> Device:
        if self._known is None:
            self._known = KnownDevice(choose(devices, self._wanted), devices)
            self.shown = f"microphone {self._known.device.name!r}"
        return self._known.find(devices)
