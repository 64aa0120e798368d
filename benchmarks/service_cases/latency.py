"""How long an event takes to reach a client."""

import json
import selectors
import socket
import time
from contextlib import ExitStack

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

import streamsed
from benchmarks.service_cases.load import STARTS, file_flags, long_sound, wait_until_live
from streamsed.audio.sources import BLOCK_SECONDS
from streamsed.service.messages import unix_seconds
from support.service import sounds
from support.service.listener import Listener, matching


def _percentiles(seconds):
    median, worst = np.percentile(seconds, [50, 99]) * 1e3
    return {"deliveries": len(seconds), "median_ms": round(float(median), 1), "p99_ms": round(float(worst), 1)}


class Audience:
    """Websocket clients that note when bytes arrive and parse them afterwards, so that they hardly delay each other."""

    def __init__(self, stack, port, count):
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._arrivals = []
        for _ in range(count):
            protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}/events"))
            protocol.send_request(protocol.connect())
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.sendall(b"".join(protocol.data_to_send()))
            self._selector.register(connection, selectors.EVENT_READ, protocol)

    def wait(self, until):
        while (left := until - time.time()) > 0:
            for key, _ in self._selector.select(left):
                data = key.fileobj.recv(2**16)
                assert data, "a client was dropped"
                self._arrivals.append((key.data, data, time.time()))
                if data.startswith(b"\x89\x04"):  # a ping, which wants its four bytes back, under an empty mask
                    key.fileobj.sendall(b"\x8a\x84\0\0\0\0" + data[2:6])

    def events(self):
        """Each with the time of its arrival."""
        for protocol, data, arrival in self._arrivals:
            protocol.receive_data(data)
            texts = [
                each.data
                for each in protocol.events_received()
                if isinstance(each, Frame) and each.opcode is Opcode.TEXT
            ]
            yield from ((message, arrival) for message in map(json.loads, map(bytes, texts)) if "seq" in message)


def to_clients(folder, seconds, count):
    """From the model's verdict, through the history on disk, to every client. Times are cut to whole milliseconds."""
    with ExitStack() as stack:
        listener = stack.enter_context(Listener(folder, *file_flags(folder, seconds, STARTS), "--history", "events.db"))
        wait_until_live(listener, STARTS)
        audience = Audience(stack, listener.port, count)
        listener.until(lambda: listener.metric("clients") == count)
        audience.wait((began := time.time() + 0.2) + seconds)
        times = [(unix_seconds(event["detected"]), arrival) for event, arrival in audience.events()]
    return {"clients": count, **_percentiles([arrival - detected for detected, arrival in times if detected > began])}


def added_delay(folder, seconds):
    """From sending the block that makes `Detector.feed` return an event, until a client has that event."""
    size = round(BLOCK_SECONDS * sounds.RATE)
    blocks = long_sound(seconds + 4)[: size * round((seconds + 4) / BLOCK_SECONDS)].reshape(-1, size)
    detector = streamsed.Detector(sounds.RATE)
    deciding_blocks = [number for number, block in enumerate(blocks) for _ in detector.feed(block)]
    with ExitStack() as stack:
        listener = stack.enter_context(
            Listener(folder, "--history", "events.db", settings={"streams": {"a": {"ingest": True}}})
        )
        audience, sender = Audience(stack, listener.port, 1), stack.enter_context(listener.sender("a"))
        began, sent = time.time(), []
        for number, block in enumerate(blocks):
            sent.append(time.time())
            sender.send(block.tobytes())
            audience.wait(began + (number + 1) * BLOCK_SECONDS)
        audience.wait(time.time() + 0.3)
        assert not matching(listener.messages, state="lost")
        arrivals = [arrival for _, arrival in audience.events()]
    return _percentiles([arrival - sent[number] for number, arrival in zip(deciding_blocks, arrivals, strict=True)])
