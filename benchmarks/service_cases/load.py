"""What streams cost, and whether all of their audio is heard."""

import math
import os
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
from websockets.exceptions import ConnectionClosed

from streamsed.audio.sources import BLOCK_SECONDS
from support.service import sounds
from support.service.listener import Listener, matching
from support.service.servers import Camera, RtspServer, SoundServer, program

SETTLE_SECONDS = 2
# Files and senders take turns with this many different starts, so that their events do not all come at once.
STARTS = 8


def on_cores(count):
    """A wrapper that confines a command to the last cores that we may use."""
    return [program("taskset"), "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-count:]))]


def long_sound(seconds, start=0):
    demo = np.roll(sounds.demo(), start * len(sounds.demo()) // STARTS)
    return np.tile(demo, math.ceil(seconds * sounds.RATE / len(demo)))


def file_flags(folder, seconds, count):
    paths = [sounds.write_wav(folder / f"{each}.wav", long_sound(seconds + 60, each)) for each in range(STARTS)]
    return [f"--source={paths[number % STARTS]}" for number in range(count)]


def wait_until_live(listener, count, after=0):
    listener.until(lambda: len({each["stream"] for each in matching(listener.messages[after:], state="live")}) == count)


def _cpu_seconds(processes):
    """To the nanosecond, where the usual figures come in hundredths of a second."""
    tasks = (f"/proc/{process.pid}/task/{thread.id}/schedstat" for process in processes for thread in process.threads())
    return sum(int(Path(task).read_text().split()[0]) for task in tasks) / 1e9


def _measure(listener, seconds, count):
    wait_until_live(listener, count)
    time.sleep(SETTLE_SECONDS)
    command = psutil.Process(listener.process.pid)
    processes = [command, *command.children()]
    heard_before, scraped = sum(listener.metrics("audio_seconds_total")), time.monotonic()
    began, cpu_before = time.monotonic(), _cpu_seconds(processes)
    time.sleep(seconds)
    cpu_share = (_cpu_seconds(processes) - cpu_before) / (time.monotonic() - began)
    heard = sum(listener.metrics("audio_seconds_total")) - heard_before
    return {
        "streams": count,
        "cores": len(command.cpu_affinity()),
        "heard_share": round(heard / count / (time.monotonic() - scraped), 2),
        "dropped_seconds": round(sum(listener.metrics("dropped_audio_seconds_total")), 2),
        "losses": len(matching(listener.messages, state="lost")),
        "cpu_percent": round(100 * cpu_share, 1),
        "rss_mb": round(sum(process.memory_info().rss for process in processes) / 1e6),
        "mean_step_ms": round(
            1e3 * listener.metric("inference_seconds_sum") / listener.metric("inference_seconds_count"), 2
        ),
    }


def microphone(folder, seconds, model):
    """With the server, the history and the capture process; without the sound server."""
    sound = sounds.write_wav(folder / "room.wav", long_sound(seconds + 30))
    with (
        SoundServer(folder) as server,
        server.play(sound),
        Listener(
            folder, "--device", "0", "--history", "events.db", "--model", model, env=server.client_env
        ) as listener,
    ):
        return _measure(listener, seconds, 1)


def files(folder, seconds, count, model):
    """16 kHz WAV files, which play in real time and are dropped like any live source when detection lags."""
    with Listener(folder, *file_flags(folder, seconds, count), "--model", model, wrapper=on_cores(1)) as listener:
        return _measure(listener, seconds, count)


def ingest(folder, seconds, count):
    """16 kHz PCM, pushed over a websocket each, 80 ms at a time."""
    settings = {"streams": {str(number): {"ingest": True, "timeout": 30} for number in range(count)}}
    starts, size = [long_sound(seconds + 60, each) for each in range(STARTS)], round(BLOCK_SECONDS * sounds.RATE)

    def send():
        began = time.monotonic()
        with suppress(ConnectionClosed):
            for first in range(0, len(starts[0]), size):
                time.sleep(max(0, began + first / sounds.RATE - time.monotonic()))
                for number, sender in enumerate(senders):
                    sender.send(starts[number % STARTS][first : first + size].tobytes())

    with ExitStack() as stack:
        listener = stack.enter_context(Listener(folder, settings=settings, wrapper=on_cores(1)))
        senders = [stack.enter_context(listener.sender(name)) for name in settings["streams"]]
        threading.Thread(target=send, daemon=True).start()
        figures = _measure(listener, seconds, count)
        listener.process.terminate()
        return figures


def cameras(folder, seconds, count):
    """One publisher of AAC. The RTSP server and the publisher share the machine."""
    with (
        RtspServer(folder) as server,
        Camera(server, "door", sounds.write_wav(folder / "door.wav", sounds.demo())),
        Listener(folder, *[f"--source={server.url('door')}"] * count, wrapper=on_cores(2)) as listener,
    ):
        return _measure(listener, seconds, count)


def reconnects(folder, total):
    """The camera is killed and restarted under many readers. Each pair of figures is before and after `total`."""
    count, warm_up_rounds = max(10, total // 8), 2
    readings = []
    with (
        RtspServer(folder) as server,
        Camera(server, "door", sounds.write_wav(folder / "door.wav", sounds.demo())) as camera,
        Listener(folder, *[f"--source={server.url('door')}"] * count) as listener,
    ):
        command, mark = psutil.Process(listener.process.pid), 0
        for _ in range(warm_up_rounds + math.ceil(total / count)):
            if readings:
                mark = len(listener.messages)
                camera.kill()
                camera.start()
            wait_until_live(listener, count, mark)
            time.sleep(0.5)
            readings.append((round(command.memory_info().rss / 1e6), command.num_threads(), command.num_fds()))
    rss, threads, descriptors = zip(*readings[warm_up_rounds - 1 :], strict=True)
    return {
        "reconnects": count * (len(rss) - 1),
        "streams": count,
        "rss_mb_by_round": rss,
        "threads": (threads[0], threads[-1]),
        "descriptors": (descriptors[0], descriptors[-1]),
    }
