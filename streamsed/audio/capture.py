"""The program that owns PortAudio for one microphone. It is run as a script, and stays small: no numpy.

PortAudio lists devices only once, stops every microphone to list them again, and may hang or abort when a device or
sound server goes away. In a process of its own, all of that is mended by killing it and starting another.

It writes a line of JSON that lists the inputs, reads a line that chooses one, answers with a line, and then writes
blocks: the float64 time of the first sample, then float32 samples. A line with "error" ends it.
"""

import json
import signal
import struct
import sys
import time
from typing import Any

from streamsed.signals import STOP_SIGNALS

BLOCK_HEADER = struct.Struct("<d")
BUFFER_SECONDS = 0.32
NO_PORTAUDIO = "PortAudio is not installed; on Debian or Ubuntu, run `sudo apt install libportaudio2`"
NO_SOUND_SERVER = (
    "PortAudio cannot reach a PulseAudio or PipeWire sound server, and this build of it lists no microphone "
    "without one; start one for this user (for a service, `loginctl enable-linger` and set XDG_RUNTIME_DIR or "
    "PULSE_SERVER), or pipe from ALSA: `arecord -f S16_LE -r 16000 | streamsed listen --source -`"
)


def _say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _inputs(sounddevice: Any) -> list[dict[str, Any]]:
    systems = sounddevice.query_hostapis()
    return [
        {
            "number": device["index"],
            "name": device["name"],
            "system": systems[device["hostapi"]]["name"],
            "channels": device["max_input_channels"],
            "sample_rate": round(device["default_samplerate"]),
            "is_default": device["index"] == sounddevice.default.device[0],
        }
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]


def _why_not_started(error: Exception) -> str:
    cause = " ".join(str(error).split())
    if isinstance(error, OSError) and "not found" in cause:
        return NO_PORTAUDIO
    if "PulseAudio" in cause:
        return NO_SOUND_SERVER
    return f"PortAudio cannot start ({cause}); check the sound system, or pipe audio in with --source -"


def _copy_blocks(stream: Any) -> None:
    block_seconds = stream.blocksize / stream.samplerate
    position, last_read = 0.0, time.monotonic()
    while True:
        data, overflowed = stream.read(stream.blocksize)
        now = time.monotonic()
        if overflowed:
            position += max(0.0, now - last_read - block_seconds)
        sys.stdout.buffer.write(BLOCK_HEADER.pack(position) + data[:])
        sys.stdout.buffer.flush()
        position, last_read = position + block_seconds, now


def main() -> None:
    # Terminals and service managers signal every process. The parent ends this one once it has closed its events.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    try:
        import sounddevice

        inputs = _inputs(sounddevice)
    except Exception as error:  # importing starts PortAudio, so its own class of error may not be there yet
        return _say(error=_why_not_started(error))
    _say(inputs=inputs)
    if not (choice := sys.stdin.readline()):
        return None
    try:
        stream = sounddevice.RawInputStream(**json.loads(choice), dtype="float32", latency=BUFFER_SECONDS)
        stream.start()
    except sounddevice.PortAudioError as error:
        return _say(error=f"{error.args[0]}; check that no other program holds it, and that this user may record")
    _say()
    return _copy_blocks(stream)


if __name__ == "__main__":
    main()
